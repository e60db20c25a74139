#include "core/sweep/dry_run/moved_routes.h"

#include <string.h>

#include "core/wire/field.h"
#include "routing/graph.h"

enum fate { FATE_UNKNOWN, FATE_NO_ROUTE, FATE_STAYS, FATE_MOVES };

/* The routes to one host. */
struct walk {
    const struct dry_run *all;
    const struct map *map;
    uint8_t *fates; /* by the id of a switch */
    struct port_ref host;
    unsigned old_lid, new_lid;
};

unsigned dry_run_old_out_port(const struct dry_run *all, const struct node *node, unsigned lid)
{
    if (node->id >= all->old_tables.count || !all->old_tables.items[node->id].is_replaced)
        return node_out_port(node, lid);
    const uint8_t *lft = all->old_tables.items[node->id].lft;
    return lid < shared_size(lft) ? lft[lid] : NO_ROUTE;
}

/* NOLINTNEXTLINE(misc-no-recursion): `hops` bounds it. */
static enum fate fate_from(struct walk *walk, uint32_t id, unsigned hops)
{
    if (walk->fates[id])
        return walk->fates[id];
    /* A route that comes back here is a loop. */
    walk->fates[id] = FATE_NO_ROUTE;
    const struct node *node = map_node(walk->map, id);
    unsigned out = dry_run_old_out_port(walk->all, node, walk->old_lid);
    if (out > node->port_count || node->ports[out].state != PORT_ACTIVE || hops > 2 * MAX_HOPS)
        return FATE_NO_ROUTE;
    struct port_ref next = node->ports[out].peer;
    enum fate fate = port_ref_equal(next, walk->host)      ? FATE_STAYS
                     : map_is_switch(walk->map, next.node) ? fate_from(walk, next.node, hops + 1)
                                                           : FATE_NO_ROUTE;
    if (fate == FATE_STAYS && out != node_out_port(node, walk->new_lid))
        fate = FATE_MOVES;
    return walk->fates[id] = fate;
}

struct moved_routes dry_run_count_moved_routes(const struct dry_run *all, const struct map *map)
{
    VECTOR(struct port_ref) hosts = {0};
    VECTOR(uint32_t) leaves = {0};
    uint32_t *hosts_on = NEW_ARRAY(uint32_t, map->node_limit);
    FOR_EACH_SWITCH(node, map) {
        FOR_EACH_PORT(number, node) {
            struct port_ref peer = node->ports[number].peer;
            if (!peer.node || map_is_switch(map, peer.node) ||
                map_port(map, peer)->state != PORT_ACTIVE ||
                node_is_aggregation(map_node(map, peer.node)))
                continue;
            VECTOR_PUSH(&hosts, peer);
            if (!hosts_on[node->id]++)
                VECTOR_PUSH(&leaves, node->id);
        }
    }

    struct moved_routes routes = {0};
    struct walk walk = {all, map, .fates = xmalloc(map->node_limit)};
    VECTOR_FOR_EACH(host, &hosts) {
        const struct port *port = map_port(map, *host);
        walk.host = *host;
        walk.old_lid = field_get(port->info, IB_PORT_LID_F);
        walk.new_lid = port->lid;
        memset(walk.fates, FATE_UNKNOWN, map->node_limit);
        VECTOR_FOR_EACH(leaf, &leaves) {
            enum fate fate = fate_from(&walk, *leaf, 0);
            unsigned senders = hosts_on[*leaf] - (*leaf == port->peer.node);
            routes.total += fate != FATE_NO_ROUTE ? senders : 0;
            routes.moved += fate == FATE_MOVES ? senders : 0;
        }
    }
    free(walk.fates);
    free(hosts_on);
    VECTOR_FREE(&leaves);
    VECTOR_FREE(&hosts);
    return routes;
}
