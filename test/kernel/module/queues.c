/*
 * Queue pairs and completion queues. A send is copied into a record and completes at once. Queues
 * are lists, so none overflows, but a packet that finds no receive buffer is dropped, as on a link.
 */
#include <linux/interrupt.h>
#include <linux/version.h>

#include "adapter.h"

enum { MULTICAST_QP = 0xffffff, GROUP_LIMIT = 64, IP_VERSION = 6, NEXT_HEADER_IS_BTH = 0x1b };

/* In a work request, it stands for the Q_Key of the queue pair; see ibv_post_send(3). */
#define USE_OWN_QKEY 0x80000000

/* A posted receive buffer, and then its completion; or the completion of a send. */
struct work {
    struct list_head link;
    struct ib_wc completion;
    int entry_count;
    struct ib_sge entries[SGE_LIMIT];
};

struct completion_queue {
    struct ib_cq queue;
    struct list_head completions;
    bool is_armed;
    struct tasklet_struct interrupt;
};

struct queue_pair {
    struct ib_qp pair;
    struct list_head link, receives;
    enum ib_qp_state state;
    u32 qkey;
    u16 pkey_index;
    bool signals_all;
    union ib_gid groups[GROUP_LIMIT]; /* zeros where free */
};

static struct completion_queue *queue_of(struct ib_cq *queue)
{
    return container_of(queue, struct completion_queue, queue);
}

static struct queue_pair *pair_of(struct ib_qp *pair)
{
    return container_of(pair, struct queue_pair, pair);
}

#define ADAPTER_LOCKED(object) guard(spinlock_irqsave)(&adapter_of((object)->device)->lock)

static void interrupt_client(struct tasklet_struct *tasklet)
{
    struct ib_cq *queue = &container_of(tasklet, struct completion_queue, interrupt)->queue;
    queue->comp_handler(queue, queue->cq_context);
}

static void finish(struct ib_cq *base, struct work *work, enum ib_wc_status status)
{
    struct completion_queue *queue = queue_of(base);
    work->completion.status = status;
    list_move_tail(&work->link, &queue->completions);
    if (queue->is_armed)
        tasklet_schedule(&queue->interrupt);
    queue->is_armed = false;
}

static void discard_works(struct list_head *works, const struct ib_qp *pair)
{
    struct work *work, *next;
    list_for_each_entry_safe(work, next, works, link)
    {
        if (work->completion.qp == pair) {
            list_del(&work->link);
            kfree(work);
        }
    }
}

#if LINUX_VERSION_CODE < KERNEL_VERSION(6, 11, 0)
typedef struct ib_udata user_request;
#else
typedef struct uverbs_attr_bundle user_request;
#endif

static int create_queue(struct ib_cq *base, const struct ib_cq_init_attr *settings,
                        user_request *user)
{
    struct completion_queue *queue = queue_of(base);
    base->cqe = settings->cqe;
    INIT_LIST_HEAD(&queue->completions);
    tasklet_setup(&queue->interrupt, interrupt_client);
    return 0;
}

static int destroy_queue(struct ib_cq *queue, struct ib_udata *user)
{
    tasklet_kill(&queue_of(queue)->interrupt);
    return 0;
}

static int poll_queue(struct ib_cq *queue, int room, struct ib_wc *completions)
{
    ADAPTER_LOCKED(queue);
    struct list_head *works = &queue_of(queue)->completions;
    int count = 0;
    for (; count < room && !list_empty(works); count++) {
        struct work *work = list_first_entry(works, struct work, link);
        completions[count] = work->completion;
        list_del(&work->link);
        kfree(work);
    }
    return count;
}

static int arm_queue(struct ib_cq *base, enum ib_cq_notify_flags flags)
{
    ADAPTER_LOCKED(base);
    struct completion_queue *queue = queue_of(base);
    queue->is_armed = true;
    return flags & IB_CQ_REPORT_MISSED_EVENTS && !list_empty(&queue->completions);
}

static int create_pair(struct ib_qp *base, struct ib_qp_init_attr *settings, struct ib_udata *user)
{
    struct adapter *adapter = adapter_of(base->device);
    struct queue_pair *pair = pair_of(base);
    enum ib_qp_type type = settings->qp_type;
    if ((type != IB_QPT_SMI && type != IB_QPT_GSI && type != IB_QPT_UD) || settings->create_flags)
        return -EOPNOTSUPP;
    if (settings->cap.max_send_sge > SGE_LIMIT || settings->cap.max_recv_sge > SGE_LIMIT)
        return -EINVAL;
    settings->cap.max_inline_data = 0;
    pair->signals_all = settings->sq_sig_type == IB_SIGNAL_ALL_WR;
    INIT_LIST_HEAD(&pair->receives);
    ADAPTER_LOCKED(base);
    base->qp_num = type == IB_QPT_UD ? ++adapter->last_qp_number : type == IB_QPT_GSI;
    list_add_tail(&pair->link, &adapter->queue_pairs);
    return 0;
}

static void reset_pair(struct queue_pair *pair)
{
    discard_works(&pair->receives, &pair->pair);
    discard_works(&queue_of(pair->pair.recv_cq)->completions, &pair->pair);
    discard_works(&queue_of(pair->pair.send_cq)->completions, &pair->pair);
}

static void flush_receives(struct queue_pair *pair)
{
    struct work *work, *next;
    list_for_each_entry_safe(work, next, &pair->receives, link)
        finish(pair->pair.recv_cq, work, IB_WC_WR_FLUSH_ERR);
}

static int modify_pair(struct ib_qp *base, struct ib_qp_attr *change, int mask,
                       struct ib_udata *user)
{
    struct queue_pair *pair = pair_of(base);
    if (mask & IB_QP_PKEY_INDEX && change->pkey_index >= WIRE_PKEYS)
        return -EINVAL;
    ADAPTER_LOCKED(base);
    if (mask & IB_QP_PKEY_INDEX)
        pair->pkey_index = change->pkey_index;
    if (mask & IB_QP_QKEY)
        pair->qkey = change->qkey;
    if (mask & IB_QP_STATE)
        pair->state = change->qp_state;
    if (pair->state == IB_QPS_ERR)
        flush_receives(pair);
    if (pair->state == IB_QPS_RESET)
        reset_pair(pair);
    return 0;
}

static int query_pair(struct ib_qp *base, struct ib_qp_attr *values, int mask,
                      struct ib_qp_init_attr *settings)
{
    ADAPTER_LOCKED(base);
    const struct queue_pair *pair = pair_of(base);
    *values = (struct ib_qp_attr){.qp_state = pair->state,
                                  .qkey = pair->qkey,
                                  .pkey_index = pair->pkey_index,
                                  .port_num = ONLY_PORT};
    return 0;
}

static int destroy_pair(struct ib_qp *base, struct ib_udata *user)
{
    ADAPTER_LOCKED(base);
    list_del(&pair_of(base)->link);
    reset_pair(pair_of(base));
    return 0;
}

static union ib_gid *find_group(struct queue_pair *pair, const void *gid)
{
    for (size_t i = 0; i < GROUP_LIMIT; i++)
        if (memcmp(&pair->groups[i], gid, sizeof pair->groups[i]) == 0)
            return &pair->groups[i];
    return NULL;
}

static int replace_group(struct ib_qp *pair, const union ib_gid *old, const union ib_gid *new)
{
    union ib_gid *group = find_group(pair_of(pair), old);
    if (group)
        *group = *new;
    return group ? 0 : -EINVAL;
}

static int attach_group(struct ib_qp *pair, union ib_gid *gid, u16 mlid)
{
    ADAPTER_LOCKED(pair);
    return find_group(pair_of(pair), gid) ? 0 : replace_group(pair, &zgid, gid);
}

static int detach_group(struct ib_qp *pair, union ib_gid *gid, u16 mlid)
{
    ADAPTER_LOCKED(pair);
    return replace_group(pair, gid, &zgid);
}

static struct work *work_new(struct ib_qp *pair, u64 id, enum ib_wc_opcode opcode)
{
    struct work *work = kzalloc(sizeof *work, GFP_ATOMIC);
    if (!work)
        return NULL;
    INIT_LIST_HEAD(&work->link);
    work->completion =
        (struct ib_wc){.wr_id = id, .opcode = opcode, .qp = pair, .port_num = ONLY_PORT};
    return work;
}

static int post_receive(struct queue_pair *pair, const struct ib_recv_wr *request)
{
    if (pair->state == IB_QPS_RESET || request->num_sge > SGE_LIMIT)
        return -EINVAL;
    struct work *work = work_new(&pair->pair, request->wr_id, IB_WC_RECV);
    if (!work)
        return -ENOMEM;
    work->entry_count = request->num_sge;
    memcpy(work->entries, request->sg_list, request->num_sge * sizeof *work->entries);
    list_add_tail(&work->link, &pair->receives);
    if (pair->state == IB_QPS_ERR)
        flush_receives(pair);
    return 0;
}

static int post_receives(struct ib_qp *pair, const struct ib_recv_wr *request,
                         const struct ib_recv_wr **refused)
{
    ADAPTER_LOCKED(pair);
    int code = 0;
    for (; request && !code; request = request->next) {
        code = post_receive(pair_of(pair), request);
        *refused = request;
    }
    return code;
}

static struct wire_packet header_for(const struct queue_pair *pair, const struct ib_ud_wr *request)
{
    const struct rdma_ah_attr *to = address_of(request->ah);
    struct wire_packet packet = {
        .source_qp = pair->pair.qp_num,
        .destination_qp = request->remote_qpn,
        .qkey = request->remote_qkey & USE_OWN_QKEY ? pair->qkey : request->remote_qkey,
        .pkey_index = pair->pair.qp_type == IB_QPT_GSI ? request->pkey_index : pair->pkey_index,
        .has_immediate = request->wr.opcode == IB_WR_SEND_WITH_IMM,
        .immediate = request->wr.ex.imm_data,
        .lid = rdma_ah_get_dlid(to),
        .sl = rdma_ah_get_sl(to),
        .path_bits = rdma_ah_get_path_bits(to),
        .has_grh = !!(rdma_ah_get_ah_flags(to) & IB_AH_GRH),
        .gid_index = to->grh.sgid_index,
        .hop_limit = to->grh.hop_limit,
        .traffic_class = to->grh.traffic_class,
        .flow_label = to->grh.flow_label,
    };
    memcpy(packet.destination_gid, &to->grh.dgid, WIRE_GID_SIZE);
    return packet;
}

static enum ib_wc_status transmit(struct queue_pair *pair, const struct ib_send_wr *request)
{
    if (pair->state == IB_QPS_ERR)
        return IB_WC_WR_FLUSH_ERR;
    const void *pieces[SGE_LIMIT];
    size_t length = 0;
    for (int i = 0; i < request->num_sge; i++) {
        pieces[i] = memory_of(pair->pair.pd, &request->sg_list[i]);
        if (!pieces[i])
            return IB_WC_LOC_PROT_ERR;
        length += request->sg_list[i].length;
    }
    if (length > WIRE_PAYLOAD_LIMIT)
        return IB_WC_LOC_LEN_ERR;
    struct wire_packet *packet =
        record_new(adapter_of(pair->pair.device), WIRE_PACKET, sizeof *packet + length);
    if (!packet)
        return IB_WC_GENERAL_ERR;
    *packet = header_for(pair, ud_wr(request));
    u8 *end = (u8 *)(packet + 1);
    for (int i = 0; i < request->num_sge; end += request->sg_list[i++].length)
        memcpy(end, pieces[i], request->sg_list[i].length);
    record_send(packet);
    return IB_WC_SUCCESS;
}

static int post_send(struct queue_pair *pair, const struct ib_send_wr *request)
{
    if (pair->state < IB_QPS_RTS || request->num_sge > SGE_LIMIT ||
        (request->opcode != IB_WR_SEND && request->opcode != IB_WR_SEND_WITH_IMM))
        return -EINVAL;
    struct work *work = work_new(&pair->pair, request->wr_id, IB_WC_SEND);
    if (!work)
        return -ENOMEM;
    enum ib_wc_status status = transmit(pair, request);
    if (status != IB_WC_SUCCESS || pair->signals_all || request->send_flags & IB_SEND_SIGNALED)
        finish(pair->pair.send_cq, work, status);
    else
        kfree(work);
    return 0;
}

static int post_sends(struct ib_qp *pair, const struct ib_send_wr *request,
                      const struct ib_send_wr **refused)
{
    ADAPTER_LOCKED(pair);
    int code = 0;
    for (; request && !code; request = request->next) {
        code = post_send(pair_of(pair), request);
        *refused = request;
    }
    return code;
}

/* Copies into a receive buffer, from `offset` on. */
static enum ib_wc_status scatter(const struct work *work, size_t offset, const void *bytes,
                                 size_t length)
{
    for (int i = 0; i < work->entry_count && length; i++) {
        const struct ib_sge *entry = &work->entries[i];
        u8 *memory = memory_of(work->completion.qp->pd, entry);
        if (!memory)
            return IB_WC_LOC_PROT_ERR;
        size_t skipped = min_t(size_t, offset, entry->length);
        size_t piece = min_t(size_t, length, entry->length - skipped);
        memcpy(memory + skipped, bytes, piece);
        offset -= skipped;
        bytes += piece;
        length -= piece;
    }
    return length ? IB_WC_LOC_LEN_ERR : IB_WC_SUCCESS;
}

static struct ib_grh grh_of(const struct wire_packet *packet, size_t length)
{
    struct ib_grh grh = {
        .version_tclass_flow =
            cpu_to_be32(IP_VERSION << 28 | packet->traffic_class << 20 | packet->flow_label),
        .paylen = cpu_to_be16(length),
        .next_hdr = NEXT_HEADER_IS_BTH,
        .hop_limit = packet->hop_limit,
    };
    memcpy(&grh.sgid, packet->source_gid, WIRE_GID_SIZE);
    memcpy(&grh.dgid, packet->destination_gid, WIRE_GID_SIZE);
    return grh;
}

/* A UD receive buffer always begins with room for a GRH. */
static void deliver(struct queue_pair *pair, const struct wire_packet *packet, size_t length)
{
    struct work *work = list_first_entry_or_null(&pair->receives, struct work, link);
    if (!work)
        return;
    struct ib_wc *completion = &work->completion;
    completion->byte_len = sizeof(struct ib_grh) + length;
    completion->src_qp = packet->source_qp;
    completion->slid = packet->lid;
    completion->sl = packet->sl;
    completion->dlid_path_bits = packet->path_bits;
    completion->pkey_index = packet->pkey_index;
    completion->ex.imm_data = packet->immediate;
    completion->wc_flags = packet->has_immediate ? IB_WC_WITH_IMM : 0;
    if (packet->has_grh) {
        struct ib_grh grh = grh_of(packet, length);
        completion->wc_flags |= IB_WC_GRH;
        scatter(work, 0, &grh, sizeof grh);
    }
    finish(pair->pair.recv_cq, work, scatter(work, sizeof(struct ib_grh), packet + 1, length));
}

/* The same partition, and at least one of the two a full member of it. */
static bool pkeys_match(u16 a, u16 b)
{
    enum { FULL = 0x8000 };
    return a & ~FULL && (a | FULL) == (b | FULL) && (a | b) & FULL;
}

static bool accepts(struct queue_pair *pair, const struct wire_packet *packet)
{
    bool is_addressed = packet->destination_qp == MULTICAST_QP
                            ? packet->has_grh && find_group(pair, packet->destination_gid)
                            : packet->destination_qp == pair->pair.qp_num;
    if (!is_addressed || (pair->state != IB_QPS_RTR && pair->state != IB_QPS_RTS))
        return false;
    /* For QP 0 and QP 1, whose keys are the port's, the emulator has made these checks. */
    return pair->pair.qp_type != IB_QPT_UD ||
           (packet->qkey == pair->qkey &&
            pkeys_match(packet->pkey, adapter_of(pair->pair.device)->port.pkeys[pair->pkey_index]));
}

void adapter_receive(struct adapter *adapter, const struct wire_packet *packet, size_t length)
{
    struct queue_pair *pair;
    guard(spinlock_irqsave)(&adapter->lock);
    list_for_each_entry(pair, &adapter->queue_pairs, link) if (accepts(pair, packet))
        deliver(pair, packet, length);
}

const struct ib_device_ops queue_ops = {
    .create_cq = create_queue,
    .destroy_cq = destroy_queue,
    .poll_cq = poll_queue,
    .req_notify_cq = arm_queue,
    .create_qp = create_pair,
    .modify_qp = modify_pair,
    .query_qp = query_pair,
    .destroy_qp = destroy_pair,
    .attach_mcast = attach_group,
    .detach_mcast = detach_group,
    .post_recv = post_receives,
    .post_send = post_sends,
    INIT_RDMA_OBJ_SIZE(ib_cq, completion_queue, queue),
    INIT_RDMA_OBJ_SIZE(ib_qp, queue_pair, pair),
};
