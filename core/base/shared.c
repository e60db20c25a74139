#include "core/base/shared.h"

#include <stdatomic.h>
#include <stdint.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"

struct header {
    atomic_uint references;
    uint32_t size;
    void (*release)(void *block);
};

static struct header *header_of(const void *block)
{
    return (struct header *)block - 1;
}

static void *allocate(size_t size, void (*release)(void *block))
{
    struct header *header = xmalloc(sizeof *header + size);
    *header = (struct header){.references = 1, .size = size, .release = release};
    return header + 1;
}

void *shared_new(size_t size, void (*release)(void *block))
{
    return memset(allocate(size, release), 0, size);
}

void *shared_copy(const void *block)
{
    if (!block)
        return NULL;
    const struct header *header = header_of(block);
    return memcpy(allocate(header->size, header->release), block, header->size);
}

void *shared_ref(const void *block)
{
    if (block)
        atomic_fetch_add_explicit(&header_of(block)->references, 1, memory_order_relaxed);
    return (void *)block;
}

void shared_unref(const void *block)
{
    if (!block)
        return;
    struct header *header = header_of(block);
    if (atomic_fetch_sub_explicit(&header->references, 1, memory_order_acq_rel) != 1)
        return;
    if (header->release)
        header->release((void *)block);
    free(header);
}

size_t shared_size(const void *block)
{
    return block ? header_of(block)->size : 0;
}

bool shared_is_private(const void *block)
{
    return block && atomic_load_explicit(&header_of(block)->references, memory_order_acquire) == 1;
}

void *shared_edit(const void *block, size_t size, int fill)
{
    if (shared_is_private(block) && shared_size(block) == size)
        return (void *)block;
    uint8_t *edited = allocate(size, NULL);
    size_t kept = MIN(size, shared_size(block));
    if (block)
        memcpy(edited, block, kept);
    memset(edited + kept, fill, size - kept);
    shared_unref(block);
    return edited;
}
