/* SMInfo: the replies of other SMs, and their requests, which are answered in every state. */
#include "core/wire/field.h"
#include "receivers/identity.h"
#include "receivers/receivers.h"

static enum result receive(struct query *query)
{
    return result_if_valid(field_get(query->smp.reply, IB_SMINFO_STATE_F) <= SM_MASTER);
}

const struct receiver sm_info_receiver = {
    .name = "SMInfo replies", .attribute = UMAD_SM_ATTR_SM_INFO, .receive = receive};

void identity_encode(struct identity *identity, uint8_t *sm_info)
{
    memset(sm_info, 0, ATTRIBUTE_SIZE);
    field_set64(sm_info, IB_SMINFO_GUID_F, identity->port_guid);
    field_set64(sm_info, IB_SMINFO_KEY_F, identity->sm_key);
    field_set(sm_info, IB_SMINFO_ACT_F, ++identity->activity);
    field_set(sm_info, IB_SMINFO_PRIO_F, identity_priority(identity));
    enum sm_state state = identity_state(identity);
    field_set(sm_info, IB_SMINFO_STATE_F,
              state == SM_DISCOVERING && identity->is_hidden ? SM_NOT_ACTIVE : state);
}

/* A master may have given the port the configured key since it was last read. */
static bool fits_port_key(const struct identity *identity, const struct mad *request)
{
    uint64_t port_key = identity->port_key, key = be64toh(request->smp.mkey);
    return !port_key || key == port_key || (key && key == identity->m_key);
}

void sm_info_reply(struct identity *identity, const struct mad *request, bool is_accepted)
{
    uint16_t status = is_accepted ? 0 : UMAD_STATUS_INVALID_ATTR_VALUE;
    if (request->smp.mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE)
        status |= UMAD_SMP_DIRECTION;
    struct umad_smp reply = request->smp;
    reply.method = UMAD_METHOD_GET_RESP;
    reply.status = htobe16(status);
    identity_encode(identity, reply.data);
    if (!fits_port_key(identity, request) && identity->port_protection == 1)
        field_set64(reply.data, IB_SMINFO_KEY_F, 0);
    if (request->smp.method == UMAD_METHOD_GET && fits_port_key(identity, request) &&
        identity->answer_greeting)
        identity->answer_greeting(identity->greeting_context, &request->smp, reply.data);
    pipeline_reply(identity->pipeline, request, &reply, sizeof reply);
}

static void answer(void *context, const struct mad *request)
{
    struct identity *identity = context;
    bool is_set = request->smp.method == UMAD_METHOD_SET;
    if (!is_set && request->smp.method != UMAD_METHOD_GET)
        return;
    if (!fits_port_key(identity, request) && (is_set || identity->port_protection >= 2))
        return;

    uint64_t sm_key = identity->sm_key;
    bool has_sm_key = !sm_key || field_get64(request->smp.data, IB_SMINFO_KEY_F) == sm_key;
    if (is_set && has_sm_key && !identity->is_stuck)
        event_queue_post_sm_info_set(identity->events, request);
    else
        sm_info_reply(identity, request, !is_set);
}

void sm_info_serve(struct identity *identity)
{
    pipeline_handle(identity->pipeline, UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_SM_ATTR_SM_INFO,
                    "SMInfo requests", answer, identity);
}
