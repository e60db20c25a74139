#include "routing/ranking.h"

#include "core/base/alloc.h"

/* Multicast runs at the pace of the slowest link of its tree, and prefers a shallow one. */
static bool is_better_parent(const struct channel *channel, const struct channel *best,
                             const uint32_t *positions)
{
    return channel->mbps != best->mbps ? channel->mbps > best->mbps
                                       : positions[channel->to] < positions[best->to];
}

struct ranking *ranking_up_down(const struct graph *graph, const uint32_t *order)
{
    uint32_t count = graph->switch_count, *positions = NEW_ARRAY(uint32_t, count);
    for (uint32_t position = 0; position < count; position++)
        positions[order[position]] = position;
    struct ranking *ranking = NEW(struct ranking);
    ranking->ranks = NEW_ARRAY(uint32_t, graph->channel_count);
    ranking->order = xmemdup(order, count * sizeof *order);
    ranking->parents = NEW_ARRAY(uint32_t, count);
    for (uint32_t at = 0; at < count; at++) {
        uint32_t parent = NO_INDEX;
        FOR_EACH_OUTPUT(index, graph, at) {
            const struct channel *channel = &graph->channels[index];
            bool leads_up = positions[channel->to] < positions[at];
            ranking->ranks[index] =
                leads_up ? count - positions[at] : count + positions[channel->to];
            if (leads_up && (parent == NO_INDEX ||
                             is_better_parent(channel, &graph->channels[parent], positions)))
                parent = index;
        }
        ranking->parents[at] = parent;
    }
    free(positions);
    return ranking;
}

void ranking_free(struct ranking *ranking)
{
    if (!ranking)
        return;
    free(ranking->ranks);
    free(ranking->parents);
    free(ranking->order);
    free(ranking);
}

void ranking_reserve_tree(const struct ranking *ranking, const struct graph *graph,
                          struct routes *routes)
{
    routes->has_tree = true;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t parent = ranking->parents[at];
        routes_at(routes, graph, at)->tree_port =
            parent == NO_INDEX ? 0 : graph->channels[parent].port;
    }
}
