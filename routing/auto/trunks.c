/*
 * Hosts take their turns from one side of the tree to the other, and each climbs by the link that
 * has the fewest trunks for its rate. Ties go by an order of the parents that is the same in every
 * branch, whatever the ports and GUIDs. On a regular tree that makes the trunks repeat with the
 * period of each level, so no two flows of a shift share a link.
 */
#include "routing/auto/trunks.h"

#include <limits.h>
#include <string.h>
#include <sys/param.h>

enum { LIDS_KEPT_APART = 8 };

/* A share that is this close under a whole number of trunks counts as that number. */
#define NEARLY_WHOLE 0.1

/* A channel, with what it is sorted by. */
struct way {
    uint32_t channel;
    uint64_t key;
};

struct planner {
    const struct graph *graph;
    const struct levels *levels;
    const struct distances *distances;
    struct trunks *trunks;
    struct way *ways;  /* for each switch from its first_channel on: up first, then the others */
    uint32_t *summits; /* by switch: the first of the switches above it that have no parent */
    uint32_t *link_trunks, *switch_trunks;
    uint32_t *quotas; /* by channel down: the most trunks that it takes */
    VECTOR(uint32_t) homes;
    uint16_t *first_parents; /* by LID: the switch above its home on its trunk */
};

static int compare_ways(const void *a, const void *b)
{
    const struct way *left = a, *right = b;
    return left->key != right->key ? COMPARE(left->key, right->key)
                                   : COMPARE(left->channel, right->channel);
}

/* One link to every parent comes before the second link to any. */
static void sort_ways(struct planner *planner, uint32_t at)
{
    const struct graph *graph = planner->graph;
    uint32_t first = graph->switches[at].first_channel, summit = NO_INDEX;
    FOR_EACH_OUTPUT(index, graph, at) {
        uint32_t next = graph->channels[index].to;
        uint64_t key = UINT64_C(1) << 48 | next;
        if (levels_lead_up(planner->levels, &graph->channels[index])) {
            uint64_t parallel = 0;
            for (uint32_t other = first; other < index; other++)
                parallel += graph->channels[other].to == next;
            key = parallel << 32 | (uint64_t)planner->summits[next] << 16 | next;
            summit = MIN(summit, planner->summits[next]);
            planner->trunks->up_counts[at]++;
        }
        planner->ways[index] = (struct way){index, key};
    }
    planner->summits[at] = summit == NO_INDEX ? at : summit;
    qsort(&planner->ways[first], graph->switches[at].channel_count, sizeof(struct way),
          compare_ways);
    FOR_EACH_OUTPUT(index, graph, at)
        planner->trunks->up_outputs[index] = planner->ways[index].channel - first;
}

static void list_homes(struct planner *planner, uint32_t at, bool *listed)
{
    const struct graph *graph = planner->graph;
    if (listed[at])
        return;
    listed[at] = true;
    VECTOR_PUSH(&planner->homes, at);
    FOR_EACH_OUTPUT(index, graph, at) {
        const struct channel *channel = &graph->channels[planner->ways[index].channel];
        if (levels_lead_up(planner->levels, &graph->channels[channel->reverse]))
            list_homes(planner, channel->to, listed);
    }
}

/* Shares a switch's trunks among its links up, in whole numbers, and passes them on. */
static void set_quotas(struct planner *planner, uint32_t at, double *arriving)
{
    const struct graph *graph = planner->graph;
    const struct way *ways = &planner->ways[graph->switches[at].first_channel];
    double trunks = arriving[at] + graph->switches[at].host_count, capacity = 0;
    for (unsigned i = 0; i < planner->trunks->up_counts[at]; i++)
        capacity += graph->channels[ways[i].channel].mbps;
    for (unsigned i = 0; i < planner->trunks->up_counts[at]; i++) {
        const struct channel *up = &graph->channels[ways[i].channel];
        double share = trunks * up->mbps / capacity;
        uint32_t quota = MAX(share + NEARLY_WHOLE, 1);
        planner->quotas[up->reverse] = planner->levels->is_regular ? UINT32_MAX : quota;
        arriving[up->to] += MIN(share, quota);
    }
}

static void number_places(struct planner *planner)
{
    uint32_t count = 0;
    for (int height = planner->levels->top; count < planner->homes.count; height--)
        VECTOR_FOR_EACH(at, &planner->homes)
            if (planner->levels->heights[*at] == height)
                planner->trunks->places[*at] = count++;
}

static void survey(struct planner *planner)
{
    const struct graph *graph = planner->graph;
    uint32_t *downward = NEW_ARRAY(uint32_t, graph->switch_count), count = 0;
    for (int height = planner->levels->top; count < graph->switch_count; height--)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (planner->levels->heights[at] == height)
                downward[count++] = at;
    bool *listed = NEW_ARRAY(bool, count);
    for (uint32_t i = 0; i < count; i++)
        sort_ways(planner, downward[i]);
    for (uint32_t i = 0; i < count; i++)
        list_homes(planner, downward[i], listed);
    number_places(planner);
    double *arriving = NEW_ARRAY(double, count);
    while (count--)
        set_quotas(planner, downward[count], arriving);
    free(arriving);
    free(listed);
    free(downward);
}

/* How many of the host's last few LIDs climb through a switch. */
static unsigned count_lower_lids(const struct planner *planner, unsigned lid, unsigned offset,
                                 uint32_t parent)
{
    unsigned count = 0;
    for (unsigned lower = lid - MIN(offset, LIDS_KEPT_APART - 1); lower < lid; lower++)
        count += planner->first_parents[lower] == parent;
    return count;
}

/* The channel by which the trunk comes down into `at`, or NO_INDEX if it starts there. */
static uint32_t choose_link(const struct planner *planner, struct trunk trunk, unsigned offset,
                            uint32_t at)
{
    const struct graph *graph = planner->graph;
    const struct way *ways = &planner->ways[graph->switches[at].first_channel];
    unsigned count = planner->trunks->up_counts[at], best_repeats = UINT_MAX;
    uint32_t best = NO_INDEX;
    for (unsigned i = 0; i < count; i++) {
        uint32_t down = graph->channels[ways[(i + offset) % count].channel].reverse;
        uint32_t parent = graph->channels[down].from;
        unsigned repeats = count_lower_lids(planner, trunk.lid, offset, parent);
        int order = COMPARE(repeats, best_repeats);
        if (!order)
            order =
                COMPARE((uint64_t)(planner->link_trunks[down] + 1) * graph->channels[best].mbps,
                        (uint64_t)(planner->link_trunks[best] + 1) * graph->channels[down].mbps);
        if (!order)
            order = COMPARE(planner->switch_trunks[parent],
                            planner->switch_trunks[graph->channels[best].from]);
        if (order < 0 && distances_allow(planner->distances, down, trunk.home)) {
            best = down;
            best_repeats = repeats;
        }
    }
    return best;
}

static void add_trunk(struct planner *planner, const struct endport *host, unsigned offset)
{
    struct trunk trunk = {host->lid + offset, host->home, host->home, false};
    planner->first_parents[trunk.lid] = host->home;
    for (uint32_t down; (down = choose_link(planner, trunk, offset, trunk.top)) != NO_INDEX;) {
        uint32_t parent = planner->graph->channels[down].from;
        trunk.is_spread = planner->link_trunks[down] >= planner->quotas[down];
        if (trunk.is_spread)
            break;
        if (trunk.top == trunk.home)
            planner->first_parents[trunk.lid] = parent;
        trunk.top = parent;
        planner->link_trunks[down]++;
        planner->switch_trunks[parent]++;
        VECTOR_PUSH(&planner->trunks->links, (struct trunk_link){down, trunk.lid});
    }
    VECTOR_PUSH(&planner->trunks->lids, trunk);
}

/* False if no host has a LID at this offset. */
static bool add_host_lids(struct planner *planner, unsigned offset)
{
    const struct graph *graph = planner->graph;
    size_t before = planner->trunks->lids.count;
    memset(planner->link_trunks, 0, graph->channel_count * sizeof *planner->link_trunks);
    memset(planner->switch_trunks, 0, graph->switch_count * sizeof *planner->switch_trunks);
    VECTOR_FOR_EACH(home, &planner->homes)
        FOR_EACH_DELIVERY(index, graph, *home) {
            const struct endport *host = &graph->endports[index];
            if (host->kind == ENDPORT_HOST && offset < host->lid_count)
                add_trunk(planner, host, offset);
        }
    return planner->trunks->lids.count > before;
}

static void add_other_lids(struct trunks *trunks, const struct graph *graph)
{
    for (uint32_t index = 0; index < graph->endport_count; index++) {
        const struct endport *endport = &graph->endports[index];
        for (unsigned i = 0; endport->kind != ENDPORT_HOST && i < endport->lid_count; i++)
            VECTOR_PUSH(&trunks->lids,
                        (struct trunk){endport->lid + i, endport->home, endport->home, false});
    }
}

struct trunks *trunks_plan(const struct levels *levels, const struct distances *distances)
{
    const struct graph *graph = distances->graph;
    struct planner planner = {
        .graph = graph,
        .levels = levels,
        .distances = distances,
        .trunks = NEW(struct trunks),
        .ways = NEW_ARRAY(struct way, graph->channel_count),
        .quotas = NEW_ARRAY(uint32_t, graph->channel_count),
        .summits = NEW_ARRAY(uint32_t, graph->switch_count),
        .link_trunks = NEW_ARRAY(uint32_t, graph->channel_count),
        .switch_trunks = NEW_ARRAY(uint32_t, graph->switch_count),
        .first_parents = NEW_ARRAY(uint16_t, graph->lid_limit),
    };
    planner.trunks->up_outputs = NEW_ARRAY(uint8_t, graph->channel_count);
    planner.trunks->up_counts = NEW_ARRAY(uint8_t, graph->switch_count);
    planner.trunks->places = NEW_ARRAY(uint32_t, graph->switch_count);
    survey(&planner);
    for (unsigned offset = 0; add_host_lids(&planner, offset);)
        offset++;
    add_other_lids(planner.trunks, graph);
    free(planner.ways);
    free(planner.quotas);
    free(planner.summits);
    free(planner.link_trunks);
    free(planner.switch_trunks);
    free(planner.first_parents);
    VECTOR_FREE(&planner.homes);
    return planner.trunks;
}

void trunks_free(struct trunks *trunks)
{
    if (!trunks)
        return;
    VECTOR_FREE(&trunks->lids);
    VECTOR_FREE(&trunks->links);
    free(trunks->up_outputs);
    free(trunks->up_counts);
    free(trunks->places);
    free(trunks);
}
