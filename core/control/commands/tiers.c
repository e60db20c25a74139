#include "core/control/commands/tiers.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/levels.h"

uint32_t *find_tiers(const struct graph *graph)
{
    uint32_t *tiers = NEW_ARRAY(uint32_t, graph->switch_count + 1);
    struct levels *levels = graph->switch_count ? levels_find(graph) : NULL;
    for (uint32_t at = 0; levels && at < graph->switch_count; at++)
        tiers[at] = MAX(levels->heights[at], 0);
    levels_free(levels);
    return tiers;
}

/* A switch lies above its lowest neighbour, unless it has hosts and only switches above it. */
static uint8_t tier_among_neighbours(const struct map *map, const struct node *node,
                                     const uint8_t *tiers)
{
    unsigned lowest = UINT8_MAX, highest = 0, hosts = 0;
    FOR_EACH_PORT(number, node) {
        const struct node *peer = map_node(map, node->ports[number].peer.node);
        hosts += peer && peer->type != NODE_SWITCH && !node_is_aggregation(peer);
        if (peer && tiers[peer->id]) {
            lowest = MIN(lowest, tiers[peer->id]);
            highest = MAX(highest, tiers[peer->id]);
        }
    }
    if (!highest)
        return 0;
    return hosts && lowest == highest && lowest > 1 ? lowest - 1 : lowest + 1;
}

uint8_t *graph_node_tiers(const struct graph *graph)
{
    const struct map *map = graph->map;
    uint8_t *tiers = NEW_ARRAY(uint8_t, map->node_limit + 1);
    uint32_t *heights = find_tiers(graph), top = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        top = MAX(top, heights[at]);
    for (uint32_t at = 0; top && at < graph->switch_count; at++)
        tiers[graph->switches[at].id] = heights[at] + 1;
    free(heights);
    FOR_EACH_SWITCH(node, map)
        if (top && !tiers[node->id])
            tiers[node->id] = tier_among_neighbours(map, node, tiers);
    return tiers;
}

uint8_t *find_node_tiers(const struct map *map)
{
    struct graph *graph = graph_build(map);
    uint8_t *tiers = graph_node_tiers(graph);
    graph_free(graph);
    return tiers;
}
