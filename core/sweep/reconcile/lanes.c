/*
 * The tables come from the QoS options, except that a routing which relies on SLs gives the SL2VL
 * tables of the switches. With neither, the tables are left as found. Those of a live port are read
 * first and only the difference is written; a port in Init is simply given all of them.
 */
#include "core/sweep/reconcile/lanes.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/wire/field.h"
#include "routing/routes.h"

/* A switch has a row for each pair of ports, so the plan is sent in parts. */
enum { PLAN_LIMIT = 1 << 15, ARBITRATION_BLOCK_ENTRIES = 32 };

static bool routes_use_sls(const struct sweep *sweep)
{
    return sweep->draft->routes && sweep->draft->routes->uses_sls;
}

/* VL counts are powers of two, but for 15, so a mask folds any VL into the port's range. */
static unsigned fold(const struct port *port, unsigned vl)
{
    return vl == DROP_VL ? vl : vl & ((1U << (MAX(port->vls, 1) - 1)) - 1);
}

void lanes_configured_row(const struct policy *policy, const struct node *node, unsigned port,
                          uint8_t *row)
{
    const struct sl2vl_list *list = &policy_port_qos(policy, node, port)->sl2vl;
    for (unsigned sl = 0; sl < SL_COUNT; sl++)
        sl2vl_put(row, sl, fold(&node->ports[port], list->vls[sl]));
}

static void wanted_row(const struct sweep *sweep, const struct node *node, unsigned in,
                       unsigned out, uint8_t *row)
{
    const uint8_t *routed = node->type == NODE_SWITCH && routes_use_sls(sweep)
                                ? routes_sl2vl(sweep->draft->routes, node, in, out)
                                : NULL;
    if (!routed) {
        lanes_configured_row(sweep->policy, node, out, row);
        return;
    }
    for (unsigned sl = 0; sl < SL_COUNT; sl++)
        sl2vl_put(row, sl, fold(&node->ports[out], sl2vl_get(routed, sl)));
}

static unsigned row_count(const struct node *node, unsigned port)
{
    if (!(node->ports[node_endport(node, port)].capabilities & CAP_SL_MAPPING))
        return 0;
    return node->type == NODE_SWITCH ? node->port_count + 1 : 1;
}

/* The entries that the port has in a block. Blocks 1 and 2 are the low table, 3 and 4 the high. */
static unsigned block_entries(const struct port *port, unsigned block)
{
    unsigned capacity = field_get(port->info, block <= 2 ? IB_PORT_VL_ARBITRATION_LOW_CAP_F
                                                         : IB_PORT_VL_ARBITRATION_HIGH_CAP_F);
    unsigned first = (block - 1) % 2 * ARBITRATION_BLOCK_ENTRIES;
    bool has_one_vl = field_get(port->info, IB_PORT_VL_CAP_F) <= 1;
    return has_one_vl || capacity <= first ? 0 : MIN(capacity - first, ARBITRATION_BLOCK_ENTRIES);
}

static void plan_reads(struct sweep *sweep, const struct node *node, struct port_ref ref)
{
    const struct port *port = &node->ports[ref.port];
    if (port->state == PORT_INIT)
        return;
    for (unsigned in = 0; !port->sl2vl && in < row_count(node, ref.port); in++)
        sweep_get(sweep, &sl2vl_receiver, ref, sl2vl_modifier(node, in, ref.port));
    for (unsigned block = 1; !port->arbitration && block <= VL_ARBITRATION_BLOCKS; block++)
        if (block_entries(port, block))
            sweep_get(sweep, &arbitration_receiver, ref,
                      arbitration_modifier(node, ref.port, block));
}

static void plan_sl2vl(struct sweep *sweep, const struct node *node, struct port_ref ref)
{
    const uint8_t *held = node->ports[ref.port].sl2vl;
    uint8_t rows[MAX_PORTS + 1][SL2VL_SIZE];
    bool differs[MAX_PORTS + 1], is_uniform = true;
    unsigned count = row_count(node, ref.port), differing = 0;
    for (unsigned in = 0; in < count; in++) {
        if (in && !routes_use_sls(sweep))
            memcpy(rows[in], rows[0], SL2VL_SIZE);
        else
            wanted_row(sweep, node, in, ref.port, rows[in]);
        is_uniform &= memcmp(rows[in], rows[0], SL2VL_SIZE) == 0;
        differs[in] = !held || memcmp(held + in * SL2VL_SIZE, rows[in], SL2VL_SIZE) != 0;
        differing += differs[in];
    }
    if (differing > 1 && is_uniform && sweep_options(sweep)->use_optimized_slvl &&
        field_get(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F)) {
        sweep_set(sweep, &sl2vl_receiver, ref, SL2VL_ALL_INPUTS | ref.port, rows[0], SL2VL_SIZE);
        return;
    }
    for (unsigned in = 0; in < count; in++)
        if (differs[in])
            sweep_set(sweep, &sl2vl_receiver, ref, sl2vl_modifier(node, in, ref.port), rows[in],
                      SL2VL_SIZE);
}

static void plan_writes(struct sweep *sweep, const struct node *node, struct port_ref ref)
{
    plan_sl2vl(sweep, node, ref);
    const struct port *port = &node->ports[ref.port];
    const struct qos_options *qos = policy_port_qos(sweep->policy, node, ref.port);
    for (unsigned block = 1; block <= VL_ARBITRATION_BLOCKS; block++) {
        const struct arbitration_list *list = block <= 2 ? &qos->vlarb_low : &qos->vlarb_high;
        const struct arbitration_entry *entries =
            list->entries + (block - 1) % 2 * ARBITRATION_BLOCK_ENTRIES;
        size_t count = block_entries(port, block);
        uint8_t data[ATTRIBUTE_SIZE];
        for (size_t i = 0; i < count; i++) {
            data[2 * i] = fold(port, entries[i].vl);
            data[2 * i + 1] = entries[i].weight;
        }
        if (count && (!port->arbitration || memcmp(port->arbitration + (block - 1) * ATTRIBUTE_SIZE,
                                                   data, 2 * count) != 0))
            sweep_set(sweep, &arbitration_receiver, ref,
                      arbitration_modifier(node, ref.port, block), data, 2 * count);
    }
}

/* Port by port across all nodes, so that the switches work side by side. */
static port_list find_ports(struct sweep *sweep)
{
    /* New routes may change the rows of any switch. */
    if (routes_use_sls(sweep) && sweep->draft->routes != sweep->lanes_routes)
        FOR_EACH_SWITCH(node, sweep->draft)
            sweep_touch(sweep, node->id);
    unsigned most_ports = 0;
    FOR_EACH_TOUCHED(node, sweep)
        most_ports = MAX(most_ports, node->port_count);

    port_list ports = {0};
    for (unsigned number = 0; number <= most_ports; number++)
        FOR_EACH_TOUCHED(node, sweep)
            if (number ? number <= node->port_count && node->ports[number].peer.node
                       : node->enhanced_port0)
                VECTOR_PUSH(&ports, port_ref(node->id, number));
    return ports;
}

static void run_pass(struct sweep *sweep, const port_list *ports,
                     void (*plan)(struct sweep *sweep, const struct node *node,
                                  struct port_ref ref))
{
    VECTOR_FOR_EACH(ref, ports) {
        const struct node *node = map_node(sweep->draft, ref->node);
        const struct port *port = &node->ports[ref->port];
        if (port->state != PORT_DOWN && !port->refuses_qos && sweep_may_write(sweep, *ref))
            plan(sweep, node, *ref);
        if (sweep->plan.count >= PLAN_LIMIT)
            sweep_commit(sweep);
    }
    sweep_commit(sweep);
}

/* A link without QoS is better than none, unless the routes need its lanes to avoid deadlock. */
static void handle_refusals(struct sweep *sweep, const port_list *ports)
{
    port_list refusing = {0};
    VECTOR_FOR_EACH(ref, ports) {
        struct port_work *work = port_work(sweep, *ref);
        bool refuses = map_port(sweep->draft, *ref)->refuses_qos;
        if (refuses && !work->lanes_refused) {
            port_forget_qos(draft_edit_port(sweep->draft, *ref));
            VECTOR_PUSH(&refusing, *ref);
        }
        work->lanes_refused = refuses;
        if (refuses && routes_use_sls(sweep) && node_work(sweep, ref->node)->is_switch)
            sweep_blame(sweep, *ref);
    }
    if (refusing.count && !sweep_options(sweep)->suppress_sl2vl_mad_status_errors)
        journal_add(LEVEL_ERROR, "qos-refused",
                    map_node(sweep->draft, refusing.items[0].node)->guid, refusing.items[0].port,
                    "%zu port%s refused an SL2VL or arbitration table, such as %s", refusing.count,
                    refusing.count == 1 ? "" : "s",
                    port_name(sweep->draft, refusing.items[0]).text);
    VECTOR_FREE(&refusing);
}

void lanes_reconcile(struct sweep *sweep)
{
    if (!sweep_options(sweep)->qos && !routes_use_sls(sweep))
        return;
    port_list ports = find_ports(sweep);
    run_pass(sweep, &ports, plan_reads);
    run_pass(sweep, &ports, plan_writes);
    handle_refusals(sweep, &ports);
    VECTOR_FREE(&ports);
    shared_unref(sweep->lanes_routes);
    sweep->lanes_routes = routes_use_sls(sweep) ? shared_ref(sweep->draft->routes) : NULL;
}
