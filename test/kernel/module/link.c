/*
 * /dev/weft_adapter, whose one user copies bytes between it and the virtio port of the host.
 * Closing it removes every adapter.
 */
#include <linux/dmi.h>
#include <linux/miscdevice.h>
#include <linux/module.h>

#include "adapter.h"

/* Long enough for the busiest host; only a bridge that has died takes longer. */
#define LOCAL_SMP_TIMEOUT (20 * HZ)

struct record {
    struct list_head link;
    struct wire_header header;
    u8 body[];
};

static struct miscdevice link_device;
static struct adapter *adapters[WIRE_ADAPTERS];
/* Adding and removing wait for MADs, so neither may hold up the writer that delivers those. */
static struct workqueue_struct *hot_plug;
static atomic_t users;

static DEFINE_SPINLOCK(outgoing_lock);
static LIST_HEAD(outgoing);
static DECLARE_WAIT_QUEUE_HEAD(has_outgoing);

static struct {
    struct wire_header header;
    u8 body[WIRE_BODY_LIMIT];
} incoming __aligned(8);
static size_t incoming_size;

static DEFINE_MUTEX(local_smp_lock);
static DECLARE_COMPLETION(local_smp_done);
static struct ib_mad local_reply;
static bool has_local_reply;

void *record_new(const struct adapter *adapter, enum wire_kind kind, size_t length)
{
    struct record *record = kzalloc(sizeof *record + length, GFP_ATOMIC);
    if (!record)
        return NULL;
    record->header = (struct wire_header){kind, adapter->number, length};
    return record->body;
}

void record_send(void *body)
{
    struct record *record = body - offsetof(struct record, body);
    unsigned long flags;
    spin_lock_irqsave(&outgoing_lock, flags);
    list_add_tail(&record->link, &outgoing);
    spin_unlock_irqrestore(&outgoing_lock, flags);
    wake_up(&has_outgoing);
}

bool ask_local_agent(const struct adapter *adapter, const struct ib_mad *smp, struct ib_mad *reply)
{
    struct ib_mad *body = record_new(adapter, WIRE_LOCAL_SMP, sizeof *smp);
    if (!body)
        return false;
    *body = *smp;
    mutex_lock(&local_smp_lock);
    reinit_completion(&local_smp_done);
    record_send(body);
    bool replied =
        wait_for_completion_timeout(&local_smp_done, LOCAL_SMP_TIMEOUT) && has_local_reply;
    *reply = local_reply;
    mutex_unlock(&local_smp_lock);
    return replied;
}

static struct record *take_record(size_t room)
{
    spin_lock_irq(&outgoing_lock);
    struct record *record = list_first_entry_or_null(&outgoing, struct record, link);
    if (record && sizeof record->header + record->header.length <= room)
        list_del(&record->link);
    else
        record = NULL;
    spin_unlock_irq(&outgoing_lock);
    return record;
}

static ssize_t read_records(struct file *file, char __user *buffer, size_t room, loff_t *offset)
{
    if (wait_event_interruptible(has_outgoing, !list_empty(&outgoing)))
        return -ERESTARTSYS;
    size_t done = 0;
    for (struct record *record; (record = take_record(room - done));) {
        size_t size = sizeof record->header + record->header.length;
        bool failed = copy_to_user(buffer + done, (u8 *)record + sizeof record->link, size);
        kfree(record);
        if (failed)
            return -EFAULT;
        done += size;
    }
    return done ? done : -EINVAL;
}

static void register_later(struct work_struct *work)
{
    adapter_register(container_of(work, struct adapter, work));
}

static void free_later(struct work_struct *work)
{
    adapter_free(container_of(work, struct adapter, work));
}

static void add_adapter(unsigned number, const struct wire_port *port)
{
    struct adapter *adapter = adapter_new(number, port, link_device.this_device);
    if (!adapter)
        return;
    adapters[number] = adapter;
    INIT_WORK(&adapter->work, register_later);
    queue_work(hot_plug, &adapter->work);
}

static void remove_adapter(unsigned number)
{
    struct adapter *adapter = adapters[number];
    if (!adapter)
        return;
    adapters[number] = NULL;
    flush_work(&adapter->work);
    INIT_WORK(&adapter->work, free_later);
    queue_work(hot_plug, &adapter->work);
}

static void obey(const struct wire_header *header, const void *body)
{
    struct adapter *adapter = adapters[header->adapter];
    switch (header->kind) {
    case WIRE_PORT:
        if (adapter)
            adapter_update(adapter, body);
        else
            add_adapter(header->adapter, body);
        break;
    case WIRE_REMOVED:
        remove_adapter(header->adapter);
        break;
    case WIRE_PACKET:
        if (adapter)
            adapter_receive(adapter, body, header->length - sizeof(struct wire_packet));
        break;
    case WIRE_LOCAL_SMP:
        has_local_reply = header->length == sizeof local_reply;
        memcpy(&local_reply, body, sizeof local_reply);
        complete(&local_smp_done);
        break;
    }
}

static size_t missing_bytes(void)
{
    size_t header = sizeof incoming.header;
    return header + (incoming_size < header ? 0 : incoming.header.length) - incoming_size;
}

static ssize_t write_records(struct file *file, const char __user *bytes, size_t size,
                             loff_t *offset)
{
    for (size_t done = 0; done < size;) {
        size_t piece = min(missing_bytes(), size - done);
        if (incoming_size + piece > sizeof incoming)
            return -EPROTO;
        if (copy_from_user((u8 *)&incoming + incoming_size, bytes + done, piece))
            return -EFAULT;
        done += piece;
        incoming_size += piece;
        if (missing_bytes())
            continue;
        if (incoming.header.adapter >= WIRE_ADAPTERS)
            return -EPROTO;
        obey(&incoming.header, incoming.body);
        incoming_size = 0;
    }
    return size;
}

static int open_link(struct inode *inode, struct file *file)
{
    return atomic_cmpxchg(&users, 0, 1) ? -EBUSY : stream_open(inode, file);
}

static int close_link(struct inode *inode, struct file *file)
{
    for (unsigned number = 0; number < WIRE_ADAPTERS; number++)
        remove_adapter(number);
    flush_workqueue(hot_plug);
    for (struct record *record; (record = take_record(SIZE_MAX));)
        kfree(record);
    incoming_size = 0;
    atomic_set(&users, 0);
    return 0;
}

static const struct file_operations link_operations = {
    .owner = THIS_MODULE,
    .open = open_link,
    .release = close_link,
    .read = read_records,
    .write = write_records,
};

static struct miscdevice link_device = {
    .minor = MISC_DYNAMIC_MINOR, .name = KBUILD_MODNAME, .fops = &link_operations};

/* There is no exit function: the module stays until the guest ends. */
static int __init start(void)
{
    if (!dmi_match(DMI_PRODUCT_NAME, "weft-test-guest"))
        return -ENODEV;
    hot_plug = alloc_ordered_workqueue(KBUILD_MODNAME, 0);
    return hot_plug ? misc_register(&link_device) : -ENOMEM;
}

module_init(start);
MODULE_DESCRIPTION("A software InfiniBand adapter on Weft's emulated fabric");
MODULE_LICENSE("Dual BSD/GPL");
