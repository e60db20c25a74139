/* The adapter as the kernel sees it: its port, its events, and the way to its agent. */
#include <rdma/ib_smi.h>

#include "adapter.h"

enum { QUEUE_LIMIT = 1 << 16 };

/* The kernel's own layout, so that it and the emulator cannot share a mistake. */
static struct ib_port_info port_info_of(struct adapter *adapter)
{
    struct ib_port_info info;
    unsigned long flags;
    spin_lock_irqsave(&adapter->lock, flags);
    memcpy(&info, adapter->port.port_info, sizeof info);
    spin_unlock_irqrestore(&adapter->lock, flags);
    return info;
}

static enum ib_port_state state_in(const struct ib_port_info *info)
{
    return info->linkspeed_portstate & 15;
}

static int query_device(struct ib_device *device, struct ib_device_attr *attributes,
                        struct ib_udata *user)
{
    const struct wire_port *port = &adapter_of(device)->port;
    *attributes = (struct ib_device_attr){
        .sys_image_guid = cpu_to_be64(port->system_guid),
        .kernel_cap_flags = IBK_LOCAL_DMA_LKEY,
        .max_mr_size = U32_MAX,
        .page_size_cap = PAGE_SIZE,
        .max_qp = QUEUE_LIMIT,
        .max_qp_wr = QUEUE_LIMIT,
        .max_cq = QUEUE_LIMIT,
        .max_cqe = QUEUE_LIMIT,
        .max_send_sge = SGE_LIMIT,
        .max_recv_sge = SGE_LIMIT,
        .max_pkeys = port->pkey_count,
    };
    return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attributes)
{
    struct adapter *adapter = adapter_of(device);
    struct ib_port_info info = port_info_of(adapter);
    *attributes = (struct ib_port_attr){
        .state = state_in(&info),
        .phys_state = info.portphysstate_linkdown >> 4,
        .lid = be16_to_cpu(info.lid),
        .lmc = info.mkeyprot_resv_lmc & 7,
        .sm_lid = be16_to_cpu(info.sm_lid),
        .sm_sl = info.neighbormtu_mastersmsl & 15,
        .active_mtu = info.neighbormtu_mastersmsl >> 4,
        .max_mtu = info.inittypereply_mtucap & 15,
        .max_vl_num = info.vlcap_inittype >> 4,
        .active_width = info.link_width_active,
        .active_speed = info.linkspeedactive_enabled >> 4,
        .subnet_timeout = info.clientrereg_resv_subnetto & 31,
        .port_cap_flags = be32_to_cpu(info.cap_mask),
        .max_msg_sz = WIRE_PAYLOAD_LIMIT,
        .gid_tbl_len = adapter->port.guid_count,
        .pkey_tbl_len = adapter->port.pkey_count,
    };
    return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
                              struct ib_port_immutable *immutable)
{
    const struct wire_port *port = &adapter_of(device)->port;
    *immutable = (struct ib_port_immutable){.pkey_tbl_len = port->pkey_count,
                                            .gid_tbl_len = port->guid_count,
                                            .core_cap_flags = RDMA_CORE_PORT_IBA_IB,
                                            .max_mad_size = IB_MGMT_MAD_SIZE};
    return 0;
}

/* A table that changes under these two is read again, because an event follows. */
static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
    if (index >= WIRE_PKEYS)
        return -EINVAL;
    *pkey = adapter_of(device)->port.pkeys[index];
    return 0;
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
    struct adapter *adapter = adapter_of(device);
    if (index >= WIRE_GUIDS)
        return -EINVAL;
    gid->global.subnet_prefix = port_info_of(adapter).gid_prefix;
    gid->global.interface_id = cpu_to_be64(adapter->port.guids[index]);
    return 0;
}

static int modify_port(struct ib_device *device, u32 number, int mask,
                       struct ib_port_modify *change)
{
    if (!((change->set_port_cap_mask | change->clr_port_cap_mask) & IB_PORT_SM))
        return 0;
    u8 *is_sm = record_new(adapter_of(device), WIRE_IS_SM, sizeof *is_sm);
    if (!is_sm)
        return -ENOMEM;
    *is_sm = !!(change->set_port_cap_mask & IB_PORT_SM);
    record_send(is_sm);
    return 0;
}

/*
 * The kernel offers this every MAD that arrives, with room for a GRH, and each directed route SMP
 * that never leaves the port, with none. The agent has already declined the first kind.
 */
static int process_mad(struct ib_device *device, int flags, u32 number, const struct ib_wc *arrival,
                       const struct ib_grh *grh, const struct ib_mad *mad, struct ib_mad *reply,
                       size_t *reply_size, u16 *reply_pkey_index)
{
    const struct ib_mad_hdr *header = &mad->mad_hdr;
    if (grh || header->mgmt_class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE ||
        header->attr_id == IB_SMP_ATTR_SM_INFO ||
        (header->method != IB_MGMT_METHOD_GET && header->method != IB_MGMT_METHOD_SET))
        return IB_MAD_RESULT_SUCCESS;
    bool replied = ask_local_agent(adapter_of(device), mad, reply);
    return IB_MAD_RESULT_SUCCESS | (replied ? IB_MAD_RESULT_REPLY : IB_MAD_RESULT_CONSUMED);
}

/*
 * rdma-core's provider for QLogic's adapters passes every verb to the kernel when it sees version 1
 * of their ABI. Under that name, programs get UD verbs with no provider of ours.
 */
static const struct ib_device_ops device_ops = {
    .owner = THIS_MODULE,
    .driver_id = RDMA_DRIVER_QIB,
    .uverbs_abi_ver = 1,
    .query_device = query_device,
    .query_port = query_port,
    .get_port_immutable = get_port_immutable,
    .query_pkey = query_pkey,
    .query_gid = query_gid,
    .modify_port = modify_port,
    .process_mad = process_mad,
};

struct adapter *adapter_new(unsigned number, const struct wire_port *port, struct device *parent)
{
    struct adapter *adapter = ib_alloc_device(adapter, device);
    if (!adapter)
        return NULL;
    adapter->number = number;
    adapter->port = *port;
    adapter->last_qp_number = 0x100 * (number + 1);
    spin_lock_init(&adapter->lock);
    INIT_LIST_HEAD(&adapter->queue_pairs);
    INIT_LIST_HEAD(&adapter->regions);

    struct ib_device *device = &adapter->device;
    device->node_type = RDMA_NODE_IB_CA;
    device->node_guid = cpu_to_be64(port->node_guid);
    memcpy(device->node_desc, port->description, sizeof device->node_desc);
    device->phys_port_cnt = 1;
    device->num_comp_vectors = 1;
    device->local_dma_lkey = KERNEL_LKEY;
    device->dev.parent = parent;
    device->uverbs_cmd_mask |=
        BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) | BIT_ULL(IB_USER_VERBS_CMD_POST_RECV) |
        BIT_ULL(IB_USER_VERBS_CMD_POLL_CQ) | BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
    ib_set_device_ops(device, &device_ops);
    ib_set_device_ops(device, &memory_ops);
    ib_set_device_ops(device, &queue_ops);
    return adapter;
}

static void announce(struct adapter *adapter, enum ib_event_type type)
{
    ib_dispatch_event(&(struct ib_event){
        .device = &adapter->device, .element.port_num = ONLY_PORT, .event = type});
}

static void announce_changes(struct adapter *adapter, unsigned events, bool was_active)
{
    static const struct {
        enum wire_event bit;
        enum ib_event_type type;
    } types[] = {
        {WIRE_LID_CHANGED, IB_EVENT_LID_CHANGE},       {WIRE_SM_CHANGED, IB_EVENT_SM_CHANGE},
        {WIRE_PKEYS_CHANGED, IB_EVENT_PKEY_CHANGE},    {WIRE_GIDS_CHANGED, IB_EVENT_GID_CHANGE},
        {WIRE_REREGISTER, IB_EVENT_CLIENT_REREGISTER},
    };
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        if (events & types[i].bit)
            announce(adapter, types[i].type);
    struct ib_port_info info = port_info_of(adapter);
    if (was_active != (state_in(&info) == IB_PORT_ACTIVE))
        announce(adapter, was_active ? IB_EVENT_PORT_ERR : IB_EVENT_PORT_ACTIVE);
}

/* Whatever changed while the kernel was reading the port is announced once it listens. */
void adapter_register(struct adapter *adapter)
{
    char name[IB_DEVICE_NAME_MAX];
    snprintf(name, sizeof name, "weft%u", adapter->number);
    /* With no DMA device, a DMA address is the kernel's own address of the buffer. */
    if (WARN_ON(ib_register_device(&adapter->device, name, NULL)))
        return;
    spin_lock_irq(&adapter->lock);
    adapter->is_registered = true;
    unsigned events = adapter->port.events;
    spin_unlock_irq(&adapter->lock);
    announce_changes(adapter, events, false);
}

void adapter_update(struct adapter *adapter, const struct wire_port *port)
{
    struct ib_port_info before = port_info_of(adapter);
    spin_lock_irq(&adapter->lock);
    bool is_registered = adapter->is_registered;
    unsigned missed = adapter->port.events;
    adapter->port = *port;
    adapter->port.events |= missed;
    spin_unlock_irq(&adapter->lock);
    if (is_registered)
        announce_changes(adapter, port->events, state_in(&before) == IB_PORT_ACTIVE);
}

void adapter_free(struct adapter *adapter)
{
    if (adapter->is_registered)
        ib_unregister_device(&adapter->device);
    ib_dealloc_device(&adapter->device);
}
