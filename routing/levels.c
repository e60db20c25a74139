/*
 * Leaves are the switches that are rich in hosts, and a switch's level is its distance from them.
 * That puts a leaf with few hosts or none above its own parents. It gives itself away by having
 * no more leaves under it than one of them has, and is hung below them instead.
 *
 * Routes between spines must turn at a leaf, and if all leaves allowed that there would be credit
 * loops. So the order starts at one leaf, climbs through all its ancestors, and takes the rest
 * from the top down. Up-then-down in that order allows every shortest route between leaves.
 */
#include "routing/levels.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"

enum { MOST_LEVELS = 12 };

static bool is_leaf(const struct graph *graph, uint32_t at, uint32_t usual_hosts)
{
    uint32_t hosts = graph->switches[at].host_count;
    if (!hosts || hosts * 4 < usual_hosts)
        return false;
    uint32_t hosts_around = 0;
    FOR_EACH_OUTPUT(index, graph, at)
        hosts_around += graph->switches[graph->channels[index].to].host_count;
    return hosts_around * 2 < hosts * 3 * graph->switches[at].channel_count;
}

/* The median, over all hosts, of the number of hosts on their switch. */
static uint32_t count_usual_hosts(const struct graph *graph)
{
    uint32_t totals[MAX_PORTS + 1] = {0}, usual = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        totals[graph->switches[at].host_count] += graph->switches[at].host_count;
    for (uint32_t sum = 0; sum * 2 < graph->host_count;)
        sum += totals[++usual];
    return usual;
}

static uint32_t find_leaves(const struct graph *graph, uint32_t *leaves)
{
    uint32_t usual_hosts = count_usual_hosts(graph), count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (is_leaf(graph, at, usual_hosts))
            leaves[count++] = at;
    return count;
}

static bool is_layered(const struct graph *graph, const uint32_t *order, const uint32_t *hops)
{
    uint32_t between_leaves = 0;
    for (uint32_t index = 0; index < graph->channel_count; index++)
        between_leaves += !hops[graph->channels[index].from] && !hops[graph->channels[index].to];
    return between_leaves * 16 <= graph->channel_count &&
           hops[order[graph->switch_count - 1]] < MOST_LEVELS;
}

/* For each switch, the leaves that it reaches going down. */
struct leaf_sets {
    uint64_t *bits; /* with a spare set after the last switch's */
    size_t words;
};

static void add_leaves(const struct leaf_sets *sets, uint32_t to, uint32_t from)
{
    for (size_t word = 0; word < sets->words; word++)
        sets->bits[to * sets->words + word] |= sets->bits[from * sets->words + word];
}

static uint32_t count_leaves(const struct leaf_sets *sets, uint32_t at)
{
    uint32_t count = 0;
    for (size_t word = 0; word < sets->words; word++)
        count += __builtin_popcountll(sets->bits[at * sets->words + word]);
    return count;
}

/* With the help of its peers, as where the spines of several trees are cabled together. */
static bool is_above_most_leaves(const struct graph *graph, const struct leaf_sets *sets,
                                 const uint32_t *hops, uint32_t at, uint32_t leaf_count)
{
    uint32_t spare = graph->switch_count;
    memset(&sets->bits[spare * sets->words], 0, sets->words * sizeof *sets->bits);
    FOR_EACH_OUTPUT(index, graph, at)
        if (hops[graph->channels[index].to] <= hops[at])
            add_leaves(sets, spare, graph->channels[index].to);
    return count_leaves(sets, spare) * 2 > leaf_count;
}

/* The order holds the switches by level. False if none is above most of the leaves. */
static bool find_heights(struct levels *levels, const struct graph *graph, const uint32_t *hops,
                         uint32_t leaf_count)
{
    struct leaf_sets sets = {.words = howmany(leaf_count, 64)};
    sets.bits = NEW_ARRAY(uint64_t, (graph->switch_count + 1) * sets.words);
    uint32_t *under = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t i = 0; i < leaf_count; i++)
        sets.bits[levels->order[i] * sets.words + i / 64] = UINT64_C(1) << i % 64;
    for (uint32_t i = leaf_count; i < graph->switch_count; i++) {
        uint32_t at = levels->order[i], widest = NO_INDEX;
        FOR_EACH_OUTPUT(index, graph, at) {
            uint32_t child = graph->channels[index].to;
            if (hops[child] >= hops[at])
                continue;
            add_leaves(&sets, at, child);
            if (widest == NO_INDEX || under[child] > under[widest])
                widest = child;
        }
        under[at] = count_leaves(&sets, at);
        levels->heights[at] =
            under[at] > under[widest] ? (int)hops[at] : levels->heights[widest] - 1;
        levels->top = MAX(levels->top, levels->heights[at]);
    }
    bool has_top = false;
    for (uint32_t i = graph->switch_count; i > leaf_count && !has_top; i--)
        has_top = is_above_most_leaves(graph, &sets, hops, levels->order[i - 1], leaf_count);
    free(sets.bits);
    free(under);
    return has_top;
}

/* What the switches at one height of a regular tree have in common. */
struct outline {
    uint32_t hosts, channel_count, up_count, up_mbps;
};

static bool is_regular(const struct levels *levels, const struct graph *graph)
{
    struct outline outlines[MOST_LEVELS] = {0};
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at];
        if (levels->heights[at] < 0 || (levels->heights[at] > 0 && here->host_count))
            return false;
        struct outline own = {.hosts = here->host_count, .channel_count = here->channel_count};
        FOR_EACH_OUTPUT(index, graph, at) {
            const struct channel *channel = &graph->channels[index];
            if (levels->heights[channel->to] == levels->heights[at])
                return false;
            if (!levels_lead_up(levels, channel))
                continue;
            if (own.up_count++ && own.up_mbps != channel->mbps)
                return false;
            own.up_mbps = channel->mbps;
        }
        struct outline *first = &outlines[levels->heights[at]];
        if (first->channel_count && memcmp(first, &own, sizeof own) != 0)
            return false;
        *first = own;
    }
    return true;
}

/* The leaf with the most ways to the top, since what is not above it is harder to fit in. */
static uint32_t choose_first(const struct levels *levels, const struct graph *graph)
{
    double *ways = NEW_ARRAY(double, graph->switch_count);
    uint32_t best = levels->order[0];
    for (int height = levels->top; height >= 0; height--)
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            if (levels->heights[at] != height)
                continue;
            FOR_EACH_OUTPUT(index, graph, at)
                if (levels_lead_up(levels, &graph->channels[index]))
                    ways[at] += graph->channels[index].mbps + ways[graph->channels[index].to];
            if (height == 0 && ways[at] > ways[best])
                best = at;
        }
    free(ways);
    return best;
}

struct placing {
    const struct graph *graph;
    struct levels *levels;
    uint32_t count;
    uint32_t *unplaced_parents;
    enum { OUT_OF_REACH, WITHIN_REACH, PLACED } * states;
};

static void place(struct placing *placing, uint32_t at)
{
    const struct graph *graph = placing->graph;
    const int *heights = placing->levels->heights;
    placing->levels->order[placing->count++] = at;
    placing->states[at] = PLACED;
    FOR_EACH_OUTPUT(index, graph, at) {
        uint32_t next = graph->channels[index].to;
        placing->unplaced_parents[next] -= heights[next] < heights[at];
        placing->states[next] = MAX(placing->states[next], WITHIN_REACH);
    }
}

/* Its ancestors follow at once, so that each has few children before it: no route can turn from
 * one of those to another. */
static void place_with_ancestors(struct placing *placing, uint32_t first)
{
    const struct graph *graph = placing->graph;
    uint32_t i = placing->count;
    for (place(placing, first); i < placing->count; i++)
        FOR_EACH_OUTPUT(index, graph, placing->levels->order[i]) {
            const struct channel *channel = &graph->channels[index];
            if (levels_lead_up(placing->levels, channel) && placing->states[channel->to] != PLACED)
                place(placing, channel->to);
        }
}

/* The highest switch within reach; of those, the one with the most parents yet to place. */
static uint32_t choose_next(const struct placing *placing)
{
    const int *heights = placing->levels->heights;
    uint32_t best = NO_INDEX;
    for (uint32_t at = 0; at < placing->graph->switch_count; at++)
        if (placing->states[at] == WITHIN_REACH &&
            (best == NO_INDEX || heights[at] > heights[best] ||
             (heights[at] == heights[best] &&
              placing->unplaced_parents[at] > placing->unplaced_parents[best])))
            best = at;
    return best;
}

static void find_order(struct levels *levels, const struct graph *graph)
{
    struct placing placing = {graph, levels, 0, NEW_ARRAY(uint32_t, graph->switch_count),
                              xcalloc(graph->switch_count, sizeof *placing.states)};
    for (uint32_t index = 0; index < graph->channel_count; index++)
        placing.unplaced_parents[graph->channels[index].from] +=
            levels_lead_up(levels, &graph->channels[index]);
    place_with_ancestors(&placing, choose_first(levels, graph));
    while (placing.count < graph->switch_count)
        place_with_ancestors(&placing, choose_next(&placing));
    free(placing.unplaced_parents);
    free(placing.states);
}

struct levels *levels_find(const struct graph *graph)
{
    struct levels *levels = NEW(struct levels);
    levels->heights = NEW_ARRAY(int, graph->switch_count);
    levels->order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t leaf_count = find_leaves(graph, levels->order);
    graph_search(graph, levels->order, leaf_count, hops);
    bool is_tree = leaf_count && is_layered(graph, levels->order, hops) &&
                   find_heights(levels, graph, hops, leaf_count);
    free(hops);
    if (!is_tree) {
        levels_free(levels);
        return NULL;
    }
    levels->is_regular = is_regular(levels, graph);
    find_order(levels, graph);
    return levels;
}

void levels_free(struct levels *levels)
{
    if (!levels)
        return;
    free(levels->heights);
    free(levels->order);
    free(levels);
}
