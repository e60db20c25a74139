#include "test/support/judge.h"

#include "core/base/alloc.h"

/* A link is numbered by the switch that it leaves and the port. */
struct dependencies {
    const struct map *map;
    uint32_t *first_link; /* by node id */
    unsigned width;       /* more than any port number */
    bool *waits;          /* by link, and then by the port of the switch at its far end */
    uint8_t *colours;
};

static const struct node *next_node(const struct map *map, const struct node *node, unsigned port)
{
    if (!port || port > node->port_count || node->ports[port].state != PORT_ACTIVE)
        return NULL;
    return map_node(map, node->ports[port].peer.node);
}

static const struct node *next_switch(const struct map *map, const struct node *node, unsigned port)
{
    const struct node *next = next_node(map, node, port);
    return next && next->type == NODE_SWITCH ? next : NULL;
}

bool judge_delivers(const struct map *map, const struct node *from, unsigned lid)
{
    struct port_ref owner = map_find_lid(map, lid);
    for (uint32_t hops = 0; owner.node && hops < map->node_limit; hops++) {
        unsigned port = node_out_port(from, lid);
        const struct node *next = next_node(map, from, port);
        if (!next)
            return !port && owner.node == from->id;
        if (next->type != NODE_SWITCH)
            return port_ref_equal(from->ports[port].peer, owner);
        from = next;
    }
    return false;
}

static bool has_cycle(struct dependencies *all, const struct node *node, unsigned port)
{
    enum { WHITE, GREY, BLACK };
    const struct node *next = next_switch(all->map, node, port);
    if (!next)
        return false;
    size_t link = all->first_link[node->id] + port;
    if (all->colours[link] != WHITE)
        return all->colours[link] == GREY;
    all->colours[link] = GREY;
    FOR_EACH_PORT(onward, next)
        if (all->waits[link * all->width + onward] && has_cycle(all, next, onward))
            return true;
    all->colours[link] = BLACK;
    return false;
}

bool judge_finds_loop(const struct map *map,
                      bool (*floods)(const void *context, const struct node *node, unsigned port),
                      const void *context)
{
    struct dependencies all = {.map = map, .first_link = NEW_ARRAY(uint32_t, map->node_limit)};
    uint32_t links = 0;
    FOR_EACH_SWITCH(node, map) {
        all.first_link[node->id] = links;
        links += node->port_count + 1;
        if (all.width <= node->port_count)
            all.width = node->port_count + 1;
    }
    all.waits = NEW_ARRAY(bool, (size_t)links *all.width);
    all.colours = NEW_ARRAY(uint8_t, links);
    FOR_EACH_SWITCH(node, map) {
        bool *waits = &all.waits[(size_t)all.first_link[node->id] * all.width];
        const struct node *nexts[NO_ROUTE + 1] = {0};
        size_t sizes[NO_ROUTE + 1];
        FOR_EACH_PORT(port, node) {
            const struct node *next = nexts[port] = next_switch(map, node, port);
            sizes[port] = next ? shared_size(next->lft) : 0;
            if (next && floods(context, node, port))
                FOR_EACH_PORT(onward, next)
                    if (onward != node->ports[port].peer.port && floods(context, next, onward))
                        waits[port * all.width + onward] = true;
        }
        for (size_t lid = 0, size = shared_size(node->lft); lid < size; lid++) {
            unsigned port = node->lft[lid];
            if (nexts[port] && lid < sizes[port] && nexts[port]->lft[lid] < all.width)
                waits[port * all.width + nexts[port]->lft[lid]] = true;
        }
    }
    bool found = false;
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(port, node)
            found = found || has_cycle(&all, node, port);
    free(all.first_link);
    free(all.waits);
    free(all.colours);
    return found;
}
