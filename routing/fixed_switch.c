#include "routing/fixed_switch.h"

#include <string.h>

#include "core/wire/field.h"
#include "routing/routes.h"

bool map_has_fixed_switch(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        if (node->lft_is_fixed)
            return true;
    return false;
}

/* A map that was made from a topology file has no tops. */
unsigned fixed_switch_top(const struct node *node)
{
    unsigned top = field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
    return top ? top : MAX_UNICAST_LID;
}

bool fixed_switch_delivers(const struct node *node, const struct port *endport, unsigned port)
{
    for (unsigned lid = endport->lid; node->lft && lid < endport->lid + (1U << endport->lmc); lid++)
        if (node_out_port(node, lid) != port || lid > fixed_switch_top(node) ||
            (lid < shared_size(node->unconfirmed_lft) && node->unconfirmed_lft[lid] != port))
            return false;
    return true;
}

bool fixed_switch_floods(const struct map *map, const struct node *node, unsigned port)
{
    if (!node->mft) {
        struct port_ref peer = node->ports[port].peer;
        const struct switch_routes *near = routes_switch(map->routes, node);
        const struct switch_routes *far =
            peer.node ? routes_switch(map->routes, map_node(map, peer.node)) : NULL;
        return (near && near->tree_port == port) || (far && far->tree_port == peer.port);
    }
    size_t count = shared_size(node->mft) / sizeof *node->mft;
    for (size_t i = port / MFT_POSITION_PORTS; i < count; i += node_mft_positions(node))
        if (node->mft[i] >> port % MFT_POSITION_PORTS & 1)
            return true;
    return false;
}

bool fixed_switch_floods_switches(const struct map *map, const struct node *node)
{
    FOR_EACH_PORT(number, node) {
        const struct port *port = &node->ports[number];
        if (port->state >= PORT_ARMED && port->peer.node &&
            map->types[port->peer.node] == NODE_SWITCH && fixed_switch_floods(map, node, number))
            return true;
    }
    return false;
}

static bool has_entry_for(const uint8_t *lft, unsigned port)
{
    return lft && memchr(lft, (int)port, shared_size(lft));
}

bool fixed_switch_uses(const struct map *map, const struct node *node, unsigned port)
{
    return has_entry_for(node->lft, port) || has_entry_for(node->unconfirmed_lft, port) ||
           fixed_switch_floods(map, node, port);
}
