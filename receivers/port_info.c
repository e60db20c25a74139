/* PortInfo. An endport's leads on to its description, and on a switch to the other ports. */
#include "core/map/draft.h"
#include "core/wire/field.h"
#include "receivers/receivers.h"

static void read_external_ports(struct query *query)
{
    const struct node *node = query->visit->node;
    FOR_EACH_PORT(number, node)
        if (query->visit->depth != READ_BEYOND_INIT || node->ports[number].state != PORT_INIT)
            query_follow(query, &port_info_receiver, number, port_info_modifier(node, number));
}

static void continue_reading(struct query *query)
{
    struct visit *visit = query->visit;
    const struct node *node = visit->node;
    const struct port *port = query_port(query);
    unsigned number = query->about.port;

    if (query->smp.modifier != port_info_modifier(node, number) &&
        !(query->smp.modifier & MODIFIER_EXTENDED_SPEEDS)) {
        /* Only now is it known that the port has more to say. */
        query_follow(query, &port_info_receiver, number, port_info_modifier(node, number));
        return;
    }
    /* FDR10 passes for QDR here, and is of no use to a link that runs an extended speed. */
    if (number && port->state != PORT_DOWN && port->rate.speed < SPEED_FDR &&
        node_has_extended_port_info(node))
        query_follow(query, &extended_port_receiver, number, number);
    if (number != node_endport(node, number))
        return;

    visit->read_ports = true;
    if (visit->depth == READ_ALL)
        query_follow(query, &node_description_receiver, number, 0);
    if (node->type == NODE_SWITCH)
        read_external_ports(query);
}

/* A refused Set may have been applied in part, and a reply may lag: see what the port holds. */
static bool check_set(struct query *query)
{
    if (!query->smp.is_set)
        return false;
    struct query *check =
        query_follow(query, &port_info_receiver, query->about.port, query->smp.modifier);
    check->checks_set = true;
    memcpy(check->smp.data, query->smp.data, sizeof check->smp.data);
    return true;
}

static bool receive(struct query *query)
{
    struct node *node = query->visit->node;
    struct port *port = query_port(query);
    if (query->visit->depth != READ_NOTHING)
        port->fdr10 = 0;
    port_store_info(node, query->about.port, query->smp.reply);

    if (query->about.port == node_endport(node, query->about.port)) {
        uint64_t key =
            field_get64(query->smp.is_set ? query->smp.data : port->info, IB_PORT_MKEY_F);
        bool is_shown = key && query->visit->learns_key && query->visit->depth != READ_NOTHING;
        if ((query->smp.is_set || is_shown) && key != port->m_key)
            port->m_key = key;
    }

    unsigned wanted_state = field_get(query->smp.data, IB_PORT_STATE_F);
    /* A Set that was sent twice is refused the second time, although it took effect. */
    if (query->checks_set)
        return wanted_state >= PORT_ARMED && port->state >= wanted_state;
    if (query->smp.is_set && port->state < wanted_state)
        return check_set(query);
    if (query->visit->depth != READ_NOTHING)
        continue_reading(query);
    return true;
}

const struct receiver port_info_receiver = {.name = "PortInfo",
                                            .attribute = UMAD_SM_ATTR_PORT_INFO,
                                            .receive = receive,
                                            .refused = check_set};
