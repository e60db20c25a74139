/* Links: agreeing on their parameters, and taking them from Init through Armed to Active. */
#include "core/sweep/reconcile/lanes.h"
#include "core/sweep/reconcile/port_settings.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/survey/survey.h"
#include "core/wire/field.h"

enum { FDR10_LEAVE, FDR10_ENABLE, FDR10_DISABLE };

bool links_isolate(struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep) {
        if (node->type != NODE_SWITCH)
            continue;
        FOR_EACH_PORT(number, node) {
            const struct port *port = &node->ports[number];
            const struct node *peer = map_node(sweep->draft, port->peer.node);
            bool is_rogue =
                peer ? exclusion_bars_writes(peer->ports[0].exclusion) : port->exclusion;
            if (is_rogue && port->state > PORT_INIT &&
                sweep_may_write(sweep, port_ref(node->id, number))) {
                port_work(sweep, port_ref(node->id, number))->was_armed = false;
                port_settings_plan_state(sweep, port_ref(node->id, number), PORT_DOWN);
            }
        }
    }
    return sweep_commit(sweep);
}

static bool end_is_ready(const struct sweep *sweep, struct port_ref end)
{
    const struct node *node = map_node(sweep->draft, end.node);
    return sweep_may_write(sweep, end) && node->ports[node_endport(node, end.port)].lid &&
           (node->type != NODE_SWITCH || node_work(sweep, end.node)->is_routed);
}

/* Whether the port should be Active. An enhanced port 0 is a link with one end. */
static bool belongs_up(const struct sweep *sweep, const struct node *node, unsigned number)
{
    struct port_ref ref = port_ref(node->id, number);
    if (number == 0)
        return node->enhanced_port0 && end_is_ready(sweep, ref);
    return map_link_is_usable(sweep->draft, ref) && end_is_ready(sweep, ref) &&
           end_is_ready(sweep, node->ports[number].peer);
}

static port_list find_ports(struct sweep *sweep)
{
    port_list ports = {0};
    FOR_EACH_TOUCHED(node, sweep) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            const struct port *port = &node->ports[number];
            if (!belongs_up(sweep, node, number))
                continue;
            VECTOR_PUSH(&ports, port_ref(node->id, number));
            if (port->peer.node && (port->state != PORT_ACTIVE ||
                                    map_port(sweep->draft, port->peer)->state != PORT_ACTIVE))
                sweep_touch(sweep, port->peer.node);
        }
    }
    return ports;
}

/* It takes effect when the link next trains. */
static void plan_fdr10(struct sweep *sweep, struct port_ref ref)
{
    const struct port *port = map_port(sweep->draft, ref);
    unsigned option = sweep_options(sweep)->fdr10;
    bool wanted = option == FDR10_ENABLE;
    if (option == FDR10_LEAVE || !(port->fdr10 & FDR10_SUPPORTED) ||
        wanted == !!(port->fdr10 & FDR10_ENABLED))
        return;
    uint8_t data[ATTRIBUTE_SIZE] = {0};
    field_set(data, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, 1);
    field_set(data, IB_MLNX_EXT_PORT_LINK_SPEED_ENABLED_F, wanted);
    sweep_set(sweep, &extended_port_receiver, ref, ref.port, data, sizeof data);
}

static bool was_resized(const struct sweep *sweep, struct port_ref ref)
{
    struct port_ref peer = map_port(sweep->draft, ref)->peer;
    return port_work(sweep, ref)->resized || (peer.node && port_work(sweep, peer)->resized);
}

/* A new MTU or number of VLs may bounce a link, so both of its ends are read again. */
static void agree(struct sweep *sweep, const port_list *ports)
{
    VECTOR_FOR_EACH(ref, ports) {
        port_settings_plan_link(sweep, *ref);
        plan_fdr10(sweep, *ref);
    }
    sweep_commit(sweep);
    VECTOR_FOR_EACH(ref, ports)
        if (was_resized(sweep, *ref) && sweep_may_write(sweep, *ref))
            sweep_get(sweep, &port_info_receiver, *ref,
                      port_info_modifier(map_node(sweep->draft, ref->node), ref->port));
    sweep_commit(sweep);
    VECTOR_FOR_EACH(ref, ports) {
        if (was_resized(sweep, *ref) && map_port(sweep->draft, *ref)->state != PORT_ACTIVE)
            port_work(sweep, *ref)->was_armed = false;
        if (map_port(sweep->draft, *ref)->state == PORT_DOWN)
            survey_doubt(sweep, *ref, READ_PORTS);
    }
    VECTOR_FOR_EACH(ref, ports)
        port_work(sweep, *ref)->resized = false;
}

/* Moves the ports that are one state short of `state`, if their far end is at least as far. */
static void advance(struct sweep *sweep, const port_list *ports, enum port_state state)
{
    VECTOR_FOR_EACH(ref, ports) {
        const struct node *node = map_node(sweep->draft, ref->node);
        const struct port *port = &node->ports[ref->port];
        const struct port *peer = map_port(sweep->draft, port->peer);
        if (port->state != state - 1 || (peer && peer->state < port->state) ||
            !belongs_up(sweep, node, ref->port))
            continue;
        if (peer && (peer->mtu != port->mtu || peer->vls != port->vls) &&
            !sweep_options(sweep)->dry_run)
            sweep_blame(sweep, *ref);
        else
            port_settings_plan_state(sweep, *ref, state);
    }
    sweep_commit(sweep);
    VECTOR_FOR_EACH(ref, ports)
        port_work(sweep, *ref)->was_armed = map_port(sweep->draft, *ref)->state >= PORT_ARMED;
}

/* A host asks the SA at the instant that it turns Active, so the way there must be open by then. */
static void activate(struct sweep *sweep, const port_list *ports)
{
    port_list backbone = {0}, hosts = {0};
    VECTOR_FOR_EACH(ref, ports) {
        bool is_host =
            !node_work(sweep, ref->node)->is_switch && !port_ref_equal(*ref, sweep->draft->local);
        VECTOR_PUSH(is_host ? &hosts : &backbone, *ref);
    }
    advance(sweep, &backbone, PORT_ACTIVE);
    advance(sweep, &hosts, PORT_ACTIVE);
    VECTOR_FREE(&backbone);
    VECTOR_FREE(&hosts);
}

static id_list switches_to_arm(const struct sweep *sweep, const port_list *ports)
{
    id_list switches = {0};
    VECTOR_FOR_EACH(ref, ports)
        if (node_work(sweep, ref->node)->is_switch &&
            map_port(sweep->draft, *ref)->state == PORT_INIT &&
            (!switches.count || switches.items[switches.count - 1] != ref->node))
            VECTOR_PUSH(&switches, ref->node);
    return switches;
}

/*
 * A device that was reset after its tables were written can be armed like any other, but its
 * switch shows a change. One that is reset later cannot be made Active. So this is when to look.
 */
static void look_for_resets(struct sweep *sweep, const id_list *switches)
{
    if (sweep_options(sweep)->dry_run)
        return;
    VECTOR_FOR_EACH(id, switches)
        if (sweep_may_write(sweep, port_ref(*id, 0)))
            sweep_get(sweep, &switch_info_receiver, port_ref(*id, 0), 0);
    sweep_commit(sweep);
    VECTOR_FOR_EACH(id, switches) {
        if (field_get(map_node(sweep->draft, *id)->switch_info, IB_SW_STATE_CHANGE_F)) {
            sweep_postpone(sweep, port_ref(*id, 0));
            survey_doubt(sweep, port_ref(*id, 0), READ_PORTS);
        }
    }
}

bool links_reconcile(struct sweep *sweep)
{
    port_list ports = find_ports(sweep);
    agree(sweep, &ports);
    lanes_reconcile(sweep);
    id_list switches = switches_to_arm(sweep, &ports);
    advance(sweep, &ports, PORT_ARMED);
    look_for_resets(sweep, &switches);
    VECTOR_FREE(&switches);
    activate(sweep, &ports);
    VECTOR_FREE(&ports);
    return sweep_commit(sweep) && !sweep->pending.count;
}
