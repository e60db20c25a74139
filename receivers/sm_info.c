/* SMInfo: the replies of other SMs, and their requests, which are answered in every state. */
#include "core/wire/field.h"
#include "receivers/identity.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    return field_get(query->smp.reply, IB_SMINFO_STATE_F) <= SM_MASTER;
}

const struct receiver sm_info_receiver = {
    .name = "SMInfo replies", .attribute = UMAD_SM_ATTR_SM_INFO, .receive = receive};

void identity_encode(struct identity *identity, uint8_t *sm_info)
{
    memset(sm_info, 0, ATTRIBUTE_SIZE);
    field_set64(sm_info, IB_SMINFO_GUID_F, identity->port_guid);
    field_set64(sm_info, IB_SMINFO_KEY_F, identity->sm_key);
    field_set(sm_info, IB_SMINFO_ACT_F, ++identity->activity);
    field_set(sm_info, IB_SMINFO_PRIO_F, identity->priority);
    enum sm_state state = identity->state;
    field_set(sm_info, IB_SMINFO_STATE_F,
              state == SM_DISCOVERING && identity->is_hidden ? SM_NOT_ACTIVE : state);
}

static const struct transition {
    enum sm_control control;
    enum sm_state sender, from, to;
} transitions[] = {
    {CONTROL_HANDOVER, SM_MASTER, SM_STANDBY, SM_MASTER},
    {CONTROL_HANDOVER, SM_MASTER, SM_MASTER, SM_MASTER},
    {CONTROL_HANDOVER, SM_MASTER, SM_DISCOVERING, SM_DISCOVERING},
    {CONTROL_ACKNOWLEDGE, SM_STANDBY, SM_STANDBY, SM_STANDBY},
    /* The new master may well say that it is one. */
    {CONTROL_ACKNOWLEDGE, SM_MASTER, SM_STANDBY, SM_STANDBY},
    {CONTROL_DISABLE, SM_MASTER, SM_STANDBY, SM_NOT_ACTIVE},
    {CONTROL_STANDBY, SM_MASTER, SM_NOT_ACTIVE, SM_STANDBY},
    {CONTROL_DISCOVER, SM_MASTER, SM_STANDBY, SM_DISCOVERING},
};

/* The state changes before the reply leaves, so the sender never sees the old one again. */
static bool obey(struct identity *identity, const struct umad_smp *request)
{
    uint64_t key = identity->sm_key;
    if (key && field_get64(request->data, IB_SMINFO_KEY_F) != key)
        return false;
    for (const struct transition *t = transitions; t < transitions + ARRAY_SIZE(transitions); t++) {
        enum sm_state from = t->from;
        if (t->control != be32toh(request->attr_mod) ||
            t->sender != field_get(request->data, IB_SMINFO_STATE_F) ||
            !atomic_compare_exchange_strong(&identity->state, &from, t->to))
            continue;
        struct news news = {.kind =
                                t->control == CONTROL_HANDOVER ? NEWS_HANDOVER : NEWS_STATE_ORDER,
                            .guid = field_get64(request->data, IB_SMINFO_GUID_F)};
        if (t->control != CONTROL_ACKNOWLEDGE)
            inbox_post(identity->inbox, news);
        return true;
    }
    return false;
}

/* A master may have given the port the configured key since it was last read. */
static bool fits_port_key(const struct identity *identity, uint64_t key)
{
    uint64_t port_key = identity->port_key;
    return !port_key || key == port_key || (key && key == identity->m_key);
}

static void answer(void *context, const struct mad *request)
{
    struct identity *identity = context;
    bool is_set = request->smp.method == UMAD_METHOD_SET;
    if (!is_set && request->smp.method != UMAD_METHOD_GET)
        return;
    bool has_wrong_key = !fits_port_key(identity, be64toh(request->smp.mkey));
    unsigned protection = identity->port_protection;
    if (has_wrong_key && (is_set || protection >= 2))
        return;

    uint16_t status = is_set && !obey(identity, &request->smp) ? UMAD_STATUS_INVALID_ATTR_VALUE : 0;
    if (request->smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        status |= UMAD_SMP_DIRECTION;
    struct umad_smp reply = request->smp;
    reply.method = UMAD_METHOD_GET_RESP;
    reply.status = htobe16(status);
    identity_encode(identity, reply.data);
    if (has_wrong_key && protection == 1)
        field_set64(reply.data, IB_SMINFO_KEY_F, 0);
    if (!is_set && !has_wrong_key && identity->answer_greeting)
        identity->answer_greeting(identity->greeting_context, &request->smp, reply.data);
    pipeline_reply(identity->pipeline, request, &reply, sizeof reply);
}

void sm_info_serve(struct identity *identity)
{
    pipeline_handle(identity->pipeline, UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_SM_ATTR_SM_INFO,
                    "SMInfo requests", answer, identity);
}
