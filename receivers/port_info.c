/* PortInfo. When a port is being read, it leads on to the port's speeds and description. */
#include "core/map/draft.h"
#include "core/wire/field.h"
#include "receivers/receivers.h"

/* The key that the port holds, going by an answered query. */
static uint64_t key_after(const struct query *query)
{
    if (query->smp.is_set && query->is_about_endport)
        return field_get64(query->smp.data, IB_PORT_MKEY_F);
    uint64_t shown = field_get64(query->smp.reply, IB_PORT_MKEY_F);
    return shown && query->is_about_endport && query->reading.learns_key ? shown : query->smp.m_key;
}

/* FDR10 passes for QDR here, and is of no use to a link that runs an extended speed. */
static bool may_run_fdr10(const struct query *query)
{
    const uint8_t *info = query->smp.reply;
    uint32_t capabilities = query->reading.capabilities;
    uint16_t capabilities2 = query->reading.capabilities2;
    if (query->is_about_endport) {
        capabilities = field_get(info, IB_PORT_CAPMASK_F);
        capabilities2 = capabilities & CAP_MASK2 ? field_get(info, IB_PORT_CAPMASK2_F) : 0;
    }
    return query->reading.wants_fdr10 && query->about.port &&
           field_get(info, IB_PORT_STATE_F) > PORT_DOWN &&
           link_rate_active(info, capabilities, capabilities2, false).speed < SPEED_FDR;
}

static struct query *follow(struct query *query, const struct receiver *receiver, uint32_t modifier)
{
    struct query *next = query_follow(query, receiver, modifier);
    next->smp.m_key = key_after(query);
    return next;
}

static void read_on(struct query *query)
{
    bool has_more_to_say = query->is_about_endport &&
                           !(query->smp.modifier & MODIFIER_EXTENDED_SPEEDS) &&
                           field_get(query->smp.reply, IB_PORT_CAPMASK_F) & CAP_EXTENDED_SPEEDS;
    if (has_more_to_say) {
        follow(query, &port_info_receiver, query->smp.modifier | MODIFIER_EXTENDED_SPEEDS)
            ->reading = query->reading;
        return;
    }
    if (may_run_fdr10(query))
        follow(query, &extended_port_receiver, query->about.port);
    if (query->reading.wants_description)
        follow(query, &node_description_receiver, 0);
}

static enum result receive(struct query *query)
{
    unsigned state = field_get(query->smp.reply, IB_PORT_STATE_F);
    unsigned wanted_state = field_get(query->smp.data, IB_PORT_STATE_F);
    /* A Set that was sent twice is refused the second time, although it took effect. */
    if (query->checks_set)
        return wanted_state >= PORT_ARMED && state >= wanted_state ? RESULT_OK : RESULT_NOT_TAKEN;
    /* A reply may lag behind the state. */
    if (query->smp.is_set && wanted_state >= PORT_ARMED && state < wanted_state)
        query_check_set(query)->smp.m_key = key_after(query);
    if (query->reading.is_on)
        read_on(query);
    return RESULT_OK;
}

/* A refused Set may have been applied in part: see what the port holds. */
static enum result refused(struct query *query)
{
    if (!query->smp.is_set)
        return RESULT_REFUSED;
    query_check_set(query);
    return RESULT_OK;
}

static void record(struct node *node, const struct query *fact)
{
    struct port *port = &node->ports[fact->about.port];
    if (fact->reading.is_on && !may_run_fdr10(fact))
        port->fdr10 = 0;
    port_store_info(node, fact->about.port, fact->smp.reply);
    if (fact->is_about_endport && (fact->smp.is_set || key_after(fact) != fact->smp.m_key))
        port->m_key = key_after(fact);
}

const struct receiver port_info_receiver = {.name = "PortInfo",
                                            .attribute = UMAD_SM_ATTR_PORT_INFO,
                                            .receive = receive,
                                            .refused = refused,
                                            .record = record};
