#include "test/support/running.h"

#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"

struct running *running_new(struct fabric *fabric, unsigned lmc, uint64_t seed)
{
    struct running *running = NEW(struct running);
    running->built = map_from_fabric(fabric, lmc);
    fabric_free(fabric);
    uint32_t limit = running->built->node_limit;
    running->is_absent = NEW_ARRAY(bool, limit);
    running->is_cut = xcalloc(limit, sizeof *running->is_cut);
    running->multicast = xcalloc(limit, sizeof *running->multicast);
    running->random = seed;
    running->judges_writes = true;
    return running;
}

struct running *running_start(struct fabric *fabric, unsigned lmc, uint64_t seed)
{
    struct running *running = running_new(fabric, lmc, seed);
    running_update(running);
    return running;
}

void running_free(struct running *running)
{
    shared_unref(running->built);
    shared_unref(running->map);
    shared_unref(running->routes);
    shared_unref(running->jobs);
    free(running->is_absent);
    free(running->is_cut);
    free(running->multicast);
    free(running);
}

/* The ids in `built` of the nodes that the SM can reach. Returns how many. */
static uint32_t list_reachable(const struct running *running, uint32_t *ids)
{
    const struct map *built = running->built;
    bool *is_listed = NEW_ARRAY(bool, built->node_limit);
    uint32_t count = 0;
    is_listed[ids[count++] = built->local.node] = true;
    for (uint32_t i = 0; i < count; i++) {
        const struct node *node = map_node(built, ids[i]);
        FOR_EACH_PORT(port, node) {
            uint32_t peer = node->ports[port].peer.node;
            if (peer && !is_listed[peer] && !running->is_absent[peer] &&
                !running->is_cut[node->id][port] &&
                (node->type == NODE_SWITCH || (!i && port == built->local.port)))
                is_listed[ids[count++] = peer] = true;
        }
    }
    free(is_listed);
    return count;
}

/* One group that uses all the ports of the running fabric's table. */
static uint16_t *multicast_table(const struct running *running, const struct node *built)
{
    uint16_t *masks = shared_new(node_mft_positions(built) * sizeof *masks, NULL);
    FOR_EACH_PORT(port, built)
        masks[port / MFT_POSITION_PORTS] |= running->multicast[built->id][port]
                                            << port % MFT_POSITION_PORTS;
    return masks;
}

static void copy_node(const struct running *running, struct map *map, const struct node *built)
{
    const struct map *old = running->map;
    struct node *node = draft_add_node(map, built->info);
    const struct node *seen = old ? map_find_node(old, built->guid) : NULL;
    memcpy(node->raw_description, built->raw_description, sizeof node->raw_description);
    node->lft = seen ? shared_ref(seen->lft) : NULL;
    node->unconfirmed_lft = seen ? shared_ref(seen->unconfirmed_lft) : NULL;
    node->lft_is_fixed = built->lft_is_fixed;
    node->mft = built->lft_is_fixed ? multicast_table(running, built) : NULL;
    for (unsigned number = 0; number <= built->port_count; number++) {
        const struct port *port = &built->ports[number];
        memcpy(node->ports[number].info, port->info, sizeof port->info);
        node->ports[number].vls = port->vls;
        node->ports[number].rate = port->rate;
        node->ports[number].exclusion = port->exclusion;
        node->ports[number].state = number ? PORT_DOWN : PORT_ACTIVE;
        draft_set_port_guid(map, port_ref(node->id, number), port->guid);
        draft_set_lid(map, port_ref(node->id, number), port->lid, port->lmc);
    }
}

static struct port_ref same_port(const struct map *from, struct port_ref ref, const struct map *to)
{
    const struct node *node =
        ref.node && to ? map_find_node(to, map_node(from, ref.node)->guid) : NULL;
    return port_ref(node ? node->id : NO_NODE, node ? ref.port : 0);
}

static void copy_link(struct running *running, struct map *map, struct port_ref built_end)
{
    const struct map *built = running->built, *old = running->map;
    struct port_ref built_peer = map_port(built, built_end)->peer;
    struct port_ref end = same_port(built, built_end, map),
                    peer = same_port(built, built_peer, map);
    if (!peer.node || running->is_cut[built_end.node][built_end.port])
        return;
    struct port_ref old_end = same_port(built, built_end, old);
    const struct port *before = old_end.node ? map_port(old, old_end) : NULL;
    bool stayed = before && before->peer.node &&
                  port_ref_equal(before->peer, same_port(built, built_peer, old));
    draft_link(map, end, peer);
    draft_edit_port(map, end)->state = stayed ? before->state : PORT_INIT;
}

void running_discover(struct running *running)
{
    const struct map *built = running->built;
    uint32_t *ids = NEW_ARRAY(uint32_t, built->node_limit);
    uint32_t *order = NEW_ARRAY(uint32_t, built->node_limit);
    uint32_t count = list_reachable(running, ids);
    random_permutation(&running->random, order, count);

    struct map *map = draft_new();
    if (running->shuffles_ids) {
        for (uint32_t i = 0; i < count; i++)
            copy_node(running, map, map_node(built, ids[order[i]]));
    } else {
        FOR_EACH_NODE(node, built)
            copy_node(running, map, node);
        memset(order, 0, built->node_limit * sizeof *order);
        for (uint32_t i = 0; i < count; i++)
            order[ids[i]] = true;
        FOR_EACH_NODE(node, built)
            if (!order[node->id])
                draft_remove_node(map, map_find_node(map, node->guid)->id);
    }
    for (uint32_t i = 0; i < count; i++)
        FOR_EACH_PORT(port, map_node(built, ids[i]))
            copy_link(running, map, port_ref(ids[i], port));
    map->local = same_port(built, built->local, map);
    draft_set_policy(map, built->policy);
    draft_set_routes(map, running->routes);
    shared_unref(running->map);
    running->map = map;
    free(ids);
    free(order);
}

const struct routes *running_reroute(struct running *running, reroute_call *call)
{
    draft_set_routes(running->map, running->routes);
    return call(&(struct reroute_request){.map = running->map,
                                          .force = running->forces,
                                          .jobs = running->jobs},
                &running->change, &running->error);
}

void running_write_steps(struct running *running, reroute_call *call)
{
    uint64_t interrupted = 0;
    do {
        running_write(running, running_reroute(running, call), UINT64_MAX);
        interrupted += running->interrupted;
    } while (running->change.has_more);
    running->interrupted = interrupted;
}

void running_update(struct running *running)
{
    running_discover(running);
    running_write_steps(running, routes_update);
}

void running_settle(struct running *running)
{
    running_update(running);
    running_write_steps(running, routes_settle);
}

void running_adopt(struct running *running)
{
    shared_unref(running->routes);
    running->routes = NULL;
    running_discover(running);
    running_write_steps(running, routes_adopt);
}

unsigned running_rounds(unsigned usual)
{
    const char *factor = getenv("LIVE_ROUNDS");
    return usual * (factor ? strtoul(factor, NULL, 10) : 1);
}
