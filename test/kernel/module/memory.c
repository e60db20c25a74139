/* What work requests refer to: protection domains, memory regions and address handles. */
#include <linux/vmalloc.h>

#include "adapter.h"

struct context {
    struct ib_ucontext context;
};

struct domain {
    struct ib_pd domain;
};

struct handle {
    struct ib_ah handle;
    struct rdma_ah_attr address;
};

/* A program's memory, pinned and mapped into the kernel. */
struct region {
    struct ib_mr region;
    struct list_head link;
    u64 start, length;
    u8 *bytes;
    void *mapping;
    size_t page_count;
    struct page *pages[];
};

static int open_context(struct ib_ucontext *context, struct ib_udata *user)
{
    return 0;
}

static void close_context(struct ib_ucontext *context)
{
}

static int accept_domain(struct ib_pd *domain, struct ib_udata *user)
{
    return 0;
}

/* The kernel insists on this verb, but uses KERNEL_LKEY unless a client wants remote access. */
static struct ib_mr *get_dma_region(struct ib_pd *domain, int access)
{
    return ERR_PTR(-EOPNOTSUPP);
}

static void free_region(struct region *region)
{
    vunmap(region->mapping);
    unpin_user_pages(region->pages, region->page_count);
    kvfree(region);
}

static struct ib_mr *register_region(struct ib_pd *domain, u64 start, u64 length, u64 address,
                                     int access, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(domain->device);
    size_t count = DIV_ROUND_UP(offset_in_page(start) + length, PAGE_SIZE);
    struct region *region = kvzalloc(struct_size(region, pages, count), GFP_KERNEL);
    if (!region)
        return ERR_PTR(-ENOMEM);
    int pinned =
        pin_user_pages_fast(start & PAGE_MASK, count, FOLL_WRITE | FOLL_LONGTERM, region->pages);
    region->page_count = max(pinned, 0);
    if (region->page_count == count)
        region->mapping = vmap(region->pages, count, VM_MAP, PAGE_KERNEL);
    if (!region->mapping) {
        free_region(region);
        return ERR_PTR(-EFAULT);
    }
    region->bytes = region->mapping + offset_in_page(start);
    region->start = address;
    region->length = length;
    spin_lock_irq(&adapter->lock);
    region->region.lkey = region->region.rkey = ++adapter->last_key;
    list_add(&region->link, &adapter->regions);
    spin_unlock_irq(&adapter->lock);
    return &region->region;
}

static int deregister_region(struct ib_mr *base, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(base->device);
    struct region *region = container_of(base, struct region, region);
    spin_lock_irq(&adapter->lock);
    list_del(&region->link);
    spin_unlock_irq(&adapter->lock);
    free_region(region);
    return 0;
}

void *memory_of(struct ib_pd *domain, const struct ib_sge *entry)
{
    if (!domain->uobject)
        return entry->lkey == KERNEL_LKEY ? (void *)(uintptr_t)entry->addr : NULL;
    struct region *region;
    list_for_each_entry(region, &adapter_of(domain->device)->regions, link)
    {
        u64 offset = entry->addr - region->start;
        if (region->region.lkey == entry->lkey && offset <= region->length &&
            entry->length <= region->length - offset)
            return region->bytes + offset;
    }
    return NULL;
}

const struct rdma_ah_attr *address_of(struct ib_ah *handle)
{
    return &container_of(handle, struct handle, handle)->address;
}

static int create_handle(struct ib_ah *base, struct rdma_ah_init_attr *settings,
                         struct ib_udata *user)
{
    struct handle *handle = container_of(base, struct handle, handle);
    handle->address = *settings->ah_attr;
    handle->address.grh.sgid_attr = NULL;
    return 0;
}

/* The MAD layer uses it to check that a reply comes from the port that was asked. */
static int query_handle(struct ib_ah *handle, struct rdma_ah_attr *address)
{
    *address = *address_of(handle);
    return 0;
}

static int destroy_handle(struct ib_ah *handle, u32 flags)
{
    return 0;
}

const struct ib_device_ops memory_ops = {
    .alloc_ucontext = open_context,
    .dealloc_ucontext = close_context,
    .alloc_pd = accept_domain,
    .dealloc_pd = accept_domain,
    .get_dma_mr = get_dma_region,
    .reg_user_mr = register_region,
    .dereg_mr = deregister_region,
    .create_ah = create_handle,
    .create_user_ah = create_handle,
    .query_ah = query_handle,
    .destroy_ah = destroy_handle,
    INIT_RDMA_OBJ_SIZE(ib_ucontext, context, context),
    INIT_RDMA_OBJ_SIZE(ib_pd, domain, domain),
    INIT_RDMA_OBJ_SIZE(ib_ah, handle, handle),
};
