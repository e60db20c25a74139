#include "routing/live/spanning.h"

#include <string.h>

#include "core/base/random.h"
#include "routing/live/fixed.h"
#include "routing/live/request.h"

enum {
    ROOTS_TO_TRY = 12,
    WORK_PER_ROOT = 30 * 1000 * 1000,
    SIGNATURE_LIDS = 2,
};

struct growth {
    struct repair *repair;
    uint32_t *order, count; /* the switches that are joined to the root */
    bool *is_joined, *is_region_joined;
    uint32_t *regions; /* see fixed_regions */
    unsigned variant;  /* unless 0, it picks the few links that may be added */
};

static void join(struct growth *growth, uint32_t at, uint32_t parent)
{
    growth->repair->parents[at] = parent;
    growth->is_joined[at] = true;
    if (growth->regions)
        growth->is_region_joined[growth->regions[at]] = true;
    growth->order[growth->count++] = at;
}

/* Joins a switch, and all that the forest connects it to. */
static void absorb(struct growth *growth, uint32_t at, uint32_t parent)
{
    const struct graph *graph = growth->repair->graph;
    uint32_t next = growth->count;
    for (join(growth, at, parent); next < growth->count; next++)
        FOR_EACH_OUTPUT(channel, graph, growth->order[next])
            if (growth->repair->guard->in_tree[channel] &&
                !growth->is_joined[graph->channels[channel].to])
                join(growth, graph->channels[channel].to, graph->channels[channel].reverse);
}

/* Whether a switch has a channel that is faster than this one, and leads to the same switch. */
static bool has_faster_twin(const struct graph *graph, uint32_t channel)
{
    const struct channel *link = &graph->channels[channel];
    FOR_EACH_OUTPUT(other, graph, link->from)
        if (graph->channels[other].to == link->to && graph->channels[other].mbps > link->mbps)
            return true;
    return false;
}

static bool is_passed_over(const struct growth *growth, uint32_t channel)
{
    const struct channel *link = &growth->repair->graph->channels[channel];
    bool is_fixed =
        repair_is_fixed(growth->repair, link->from) || repair_is_fixed(growth->repair, link->to);
    /* Multicast will not cross such a link, so it serves only to reach what no other can. */
    if (is_fixed && growth->is_region_joined[growth->regions[link->to]])
        return true;
    return growth->variant && hash64((uint64_t)growth->variant << 32 | channel) % 4;
}

static void branch_out(struct growth *growth, uint32_t at, bool fastest_only)
{
    const struct graph *graph = growth->repair->graph;
    FOR_EACH_OUTPUT(channel, graph, at)
        if (!growth->is_joined[graph->channels[channel].to] && !is_passed_over(growth, channel) &&
            !(fastest_only && has_faster_twin(graph, channel)) &&
            guard_add_tree_link(growth->repair->guard, channel))
            absorb(growth, graph->channels[channel].to, graph->channels[channel].reverse);
}

static bool grow(struct repair *repair, uint32_t root, unsigned variant)
{
    uint32_t count = repair->graph->switch_count;
    struct growth growth = {.repair = repair,
                            .order = NEW_ARRAY(uint32_t, count),
                            .is_joined = NEW_ARRAY(bool, count),
                            .is_region_joined = NEW_ARRAY(bool, count),
                            .regions = fixed_regions(repair),
                            .variant = variant};
    absorb(&growth, root, NO_INDEX);
    uint64_t wasted = 0;
    for (uint32_t i = 0; i < growth.count && growth.count < count && wasted < WORK_PER_ROOT &&
                         !request_is_cancelled(repair->request);
         i++) {
        uint64_t work = repair->guard->work;
        uint32_t joined = growth.count;
        branch_out(&growth, growth.order[i], true);
        branch_out(&growth, growth.order[i], false);
        if (growth.count == joined)
            wasted += repair->guard->work - work;
    }
    free(growth.order);
    free(growth.is_joined);
    free(growth.is_region_joined);
    free(growth.regions);
    return growth.count == count;
}

bool spanning_grow(struct repair *repair, uint32_t root)
{
    return fixed_pin_forest(repair) &&
           ((repair->variant && grow(repair, root, repair->variant)) || grow(repair, root, 0));
}

/* In a fat tree only a leaf will do: a tree from a spine turns upward in many leaves. */
uint32_t spanning_first_root(const struct graph *graph)
{
    uint32_t root = 0;
    for (uint32_t at = 1; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at], *best = &graph->switches[root];
        if (!best->host_count ? here->host_count
                              : here->host_count && here->channel_count > best->channel_count)
            root = at;
    }
    return root;
}

bool spanning_search(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    uint32_t first = spanning_first_root(graph);
    uint32_t tries = graph->switch_count < ROOTS_TO_TRY ? graph->switch_count : ROOTS_TO_TRY;
    for (uint32_t i = 0; i < tries; i++) {
        memset(repair->guard->in_tree, 0, graph->channel_count * sizeof(bool));
        guard_forget(repair->guard);
        if (spanning_grow(repair, (first + i * graph->switch_count / tries) % graph->switch_count))
            return true;
    }
    memset(repair->guard->in_tree, 0, graph->channel_count * sizeof(bool));
    return false;
}

void spanning_outputs(const struct repair *repair, uint32_t home, uint32_t *outputs)
{
    const struct channel *channels = repair->graph->channels;
    memcpy(outputs, repair->parents, repair->graph->switch_count * sizeof *outputs);
    outputs[home] = NO_INDEX;
    for (uint32_t up = repair->parents[home]; up != NO_INDEX; up = repair->parents[channels[up].to])
        outputs[channels[up].to] = channels[up].reverse;
}

/* Returns how many of them there are. */
static unsigned find_signature(const struct graph *graph, const struct endport **found)
{
    unsigned count = 0;
    for (uint32_t index = 0; index < graph->endport_count && count < SIGNATURE_LIDS; index++)
        if (graph->endports[index].kind == ENDPORT_SWITCH)
            found[count++] = &graph->endports[index];
    return count;
}

void spanning_sign(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    if (graph->fixed_count)
        return;
    const struct endport *signature[SIGNATURE_LIDS];
    uint32_t *outputs = NEW_ARRAY(uint32_t, graph->switch_count);
    for (unsigned i = find_signature(graph, signature); i-- > 0;) {
        spanning_outputs(repair, signature[i]->home, outputs);
        for (uint32_t at = 0; at < graph->switch_count; at++)
            repair_set(repair, at, signature[i]->lid,
                       outputs[at] == NO_INDEX ? 0 : graph->channels[outputs[at]].port);
    }
    free(outputs);
}

/* Whether routes to a LID cross a channel's link, in either direction. */
static bool crosses(const struct repair *repair, unsigned lid, uint32_t channel)
{
    const struct channel *link = &repair->graph->channels[channel];
    return repair->tables[link->from].lft[lid] == link->port ||
           repair->tables[link->to].lft[lid] == link->to_port;
}

bool spanning_recognise(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    const struct endport *signature[SIGNATURE_LIDS];
    if (find_signature(graph, signature) < SIGNATURE_LIDS)
        return graph->switch_count == 1; /* which leaves a manager no choices to respect */
    uint32_t links = 0;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        bool in_tree = crosses(repair, signature[0]->lid, channel);
        if (in_tree != crosses(repair, signature[1]->lid, channel))
            return false;
        links += in_tree;
    }
    if (links < graph->switch_count)
        return false;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t channel = table_channel(&repair->tables[at], signature[0]->lid);
        if (channel != NO_INDEX)
            guard_add_tree_link(repair->guard, channel);
    }
    return true;
}
