#include "core/sweep/ports/qos.h"

#include <string.h>
#include <sys/param.h>

#include "core/wire/field.h"
#include "routing/routes.h"

enum { ARBITRATION_BLOCK_ENTRIES = 32 };

bool qos_routes_use_sls(const struct subnet *subnet)
{
    return subnet->draft->routes && subnet->draft->routes->uses_sls;
}

/* VL counts are powers of two, but for 15, so a mask folds any VL into the port's range. */
static unsigned fold(const struct port *port, unsigned vl)
{
    return vl == DROP_VL ? vl : vl & ((1U << (MAX(port->vls, 1) - 1)) - 1);
}

void qos_configured_row(const struct map *map, const struct node *node, unsigned port, uint8_t *row)
{
    const struct sl2vl_list *list = &policy_port_qos(map, node, port)->sl2vl;
    for (unsigned sl = 0; sl < SL_COUNT; sl++)
        sl2vl_put(row, sl, fold(&node->ports[port], list->vls[sl]));
}

static void wanted_row(const struct subnet *subnet, const struct node *node, unsigned in,
                       unsigned out, uint8_t *row)
{
    const uint8_t *routed = node->type == NODE_SWITCH && qos_routes_use_sls(subnet)
                                ? routes_sl2vl(subnet->draft->routes, node, in, out)
                                : NULL;
    if (!routed) {
        qos_configured_row(subnet->draft, node, out, row);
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

static bool has_tables(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    return (subnet_options(subnet)->qos || qos_routes_use_sls(subnet)) && !port->refuses_qos &&
           port->state != PORT_DOWN && (ref.port ? port->peer.node : node->enhanced_port0);
}

void qos_read(struct subnet *subnet, struct client *client, struct port_ref ref)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    if (!has_tables(subnet, ref) || port->state == PORT_INIT)
        return;
    for (unsigned in = 0; !port->sl2vl && in < row_count(node, ref.port); in++)
        subnet_get(subnet, client, &sl2vl_receiver, ref, sl2vl_modifier(node, in, ref.port));
    for (unsigned block = 1; !port->arbitration && block <= VL_ARBITRATION_BLOCKS; block++)
        if (block_entries(port, block))
            subnet_get(subnet, client, &arbitration_receiver, ref,
                       arbitration_modifier(node, ref.port, block));
}

static void write_sl2vl(struct subnet *subnet, struct client *client, const struct node *node,
                        struct port_ref ref)
{
    const uint8_t *held = node->ports[ref.port].sl2vl;
    uint8_t rows[MAX_PORTS + 1][SL2VL_SIZE];
    bool differs[MAX_PORTS + 1], is_uniform = true;
    unsigned count = row_count(node, ref.port), differing = 0;
    for (unsigned in = 0; in < count; in++) {
        if (in && !qos_routes_use_sls(subnet))
            memcpy(rows[in], rows[0], SL2VL_SIZE);
        else
            wanted_row(subnet, node, in, ref.port, rows[in]);
        is_uniform &= memcmp(rows[in], rows[0], SL2VL_SIZE) == 0;
        differs[in] = !held || memcmp(held + in * SL2VL_SIZE, rows[in], SL2VL_SIZE) != 0;
        differing += differs[in];
    }
    if (differing > 1 && is_uniform && subnet_options(subnet)->use_optimized_slvl &&
        field_get(node->switch_info, IB_SW_OPT_SLTOVL_MAPPING_F)) {
        subnet_set(subnet, client, &sl2vl_receiver, ref, SL2VL_ALL_INPUTS | ref.port, rows[0],
                   SL2VL_SIZE);
        return;
    }
    for (unsigned in = 0; in < count; in++)
        if (differs[in])
            subnet_set(subnet, client, &sl2vl_receiver, ref, sl2vl_modifier(node, in, ref.port),
                       rows[in], SL2VL_SIZE);
}

void qos_write(struct subnet *subnet, struct client *client, struct port_ref ref)
{
    if (!has_tables(subnet, ref))
        return;
    const struct node *node = map_node(subnet->draft, ref.node);
    write_sl2vl(subnet, client, node, ref);
    const struct port *port = &node->ports[ref.port];
    const struct qos_options *qos = policy_port_qos(subnet->draft, node, ref.port);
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
            subnet_set(subnet, client, &arbitration_receiver, ref,
                       arbitration_modifier(node, ref.port, block), data, 2 * count);
    }
}
