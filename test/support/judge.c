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

static unsigned unconfirmed_port(const struct node *node, unsigned lid)
{
    if (!node->unconfirmed_lft)
        return node_out_port(node, lid);
    return lid < shared_size(node->unconfirmed_lft) ? node->unconfirmed_lft[lid] : NO_ROUTE;
}

static bool arrives(const struct map *map, const struct node *from, unsigned lid, uint32_t hops);

static bool arrives_by(const struct map *map, const struct node *from, unsigned port, unsigned lid,
                       uint32_t hops)
{
    const struct node *next = next_node(map, from, port);
    if (!next)
        return !port && map_find_lid(map, lid).node == from->id;
    if (next->type != NODE_SWITCH)
        return port_ref_equal(from->ports[port].peer, map_find_lid(map, lid));
    return hops < map->node_limit && arrives(map, next, lid, hops + 1);
}

static bool arrives(const struct map *map, const struct node *from, unsigned lid, uint32_t hops)
{
    unsigned port = node_out_port(from, lid), other = unconfirmed_port(from, lid);
    return arrives_by(map, from, port, lid, hops) &&
           (other == port || arrives_by(map, from, other, lid, hops));
}

bool judge_delivers(const struct map *map, const struct node *from, unsigned lid)
{
    return map_find_lid(map, lid).node && arrives(map, from, lid, 0);
}

/* `waits` is by a port of the switch, and then by a port of the one that it leads to. */
static void add_waits(const struct dependencies *all, const struct node *node, const uint8_t *lft,
                      bool of_unconfirmed, bool *waits)
{
    const uint8_t *nexts[NO_ROUTE + 1];
    size_t sizes[NO_ROUTE + 1] = {0};
    FOR_EACH_PORT(port, node) {
        const struct node *next = next_switch(all->map, node, port);
        nexts[port] = !next ? NULL : of_unconfirmed ? next->unconfirmed_lft : next->lft;
        sizes[port] = shared_size(nexts[port]);
    }
    for (size_t lid = 0, size = shared_size(lft); lid < size; lid++) {
        unsigned port = lft[lid];
        if (lid < sizes[port] && nexts[port][lid] < all->width)
            waits[port * all->width + nexts[port][lid]] = true;
    }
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
    bool has_unconfirmed = false;
    FOR_EACH_SWITCH(node, map) {
        has_unconfirmed |= node->unconfirmed_lft != NULL;
        all.first_link[node->id] = links;
        links += node->port_count + 1;
        if (all.width <= node->port_count)
            all.width = node->port_count + 1;
    }
    all.waits = NEW_ARRAY(bool, (size_t)links *all.width);
    all.colours = NEW_ARRAY(uint8_t, links);
    FOR_EACH_SWITCH(node, map) {
        bool *waits = &all.waits[(size_t)all.first_link[node->id] * all.width];
        FOR_EACH_PORT(port, node) {
            const struct node *next = next_switch(map, node, port);
            if (next && floods(context, node, port))
                FOR_EACH_PORT(onward, next)
                    if (onward != node->ports[port].peer.port && floods(context, next, onward))
                        waits[port * all.width + onward] = true;
        }
        for (int of_unconfirmed = 0; of_unconfirmed <= has_unconfirmed; of_unconfirmed++) {
            add_waits(&all, node, node->lft, of_unconfirmed, waits);
            if (node->unconfirmed_lft)
                add_waits(&all, node, node->unconfirmed_lft, of_unconfirmed, waits);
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
