/*
 * Dijkstra's search, outward from the target, with one bucket for each multiple of the least cost:
 * nothing in a bucket can improve anything else in it, so no heap is needed.
 *
 * A switch has one output port for a LID, and only channels of lower rank may turn into it. Even so
 * none is stranded: the earliest switch that has a route goes down, so its parent can go down to
 * it, and so on to the root; and any switch can go up.
 */
#include "routing/search.h"

#include <sys/param.h>

#include "core/base/vector.h"

enum { BUCKETS = SEARCH_COST_RANGE + 2 };

struct label {
    uint32_t cost; /* 0 once the switch is settled */
    uint32_t slot; /* of its best output port so far */
};

struct step {
    uint32_t to, slot;
};

struct queued {
    uint32_t at, next;
};

static int compare_arrivals(const void *a, const void *b)
{
    const struct arrival *left = a, *right = b;
    return left->rank != right->rank ? COMPARE(left->rank, right->rank)
                                     : COMPARE(left->channel, right->channel);
}

struct search *search_new(const struct graph *graph, const struct ranking *ranking)
{
    struct search *search = NEW(struct search);
    *search = (struct search){
        .graph = graph,
        .ranking = ranking,
        .arrivals = NEW_ARRAY(struct arrival, graph->channel_count),
        .slots = NEW_ARRAY(uint32_t, graph->channel_count),
        .labels = NEW_ARRAY(struct label, graph->switch_count),
        .queue = NEW_ARRAY(struct queued, graph->channel_count + 2),
        .last_target = NO_INDEX,
        .nearest_first = NEW_ARRAY(uint32_t, graph->switch_count),
        .step_ends = NEW_ARRAY(uint32_t, graph->switch_count),
        .steps = NEW_ARRAY(struct step, graph->channel_count + 1),
    };
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        FOR_EACH_OUTPUT(out, graph, at) {
            uint32_t in = graph->channels[out].reverse;
            search->arrivals[out] = (struct arrival){
                graph->channels[out].to, in, ranking ? ranking->ranks[in] : 0, SEARCH_LEAST_COST};
        }
        qsort(&search->arrivals[graph->switches[at].first_channel],
              graph->switches[at].channel_count, sizeof(struct arrival), compare_arrivals);
    }
    for (uint32_t slot = 0; slot < graph->channel_count; slot++)
        search->slots[search->arrivals[slot].channel] = slot;
    return search;
}

void search_free(struct search *search)
{
    if (!search)
        return;
    free(search->arrivals);
    free(search->slots);
    free(search->labels);
    free(search->queue);
    free(search->nearest_first);
    free(search->step_ends);
    free(search->steps);
    free(search);
}

void search_routes(struct search *search, uint32_t target, struct flow *flow)
{
    const struct graph *graph = search->graph;
    const struct arrival *arrivals = search->arrivals;
    struct label *labels = search->labels;
    struct queued *queue = search->queue;
    uint32_t heads[BUCKETS] = {1}, queued = 1, unsettled = graph->switch_count;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        labels[at].cost = UINT32_MAX;
    labels[target].cost = 1;
    queue[1] = (struct queued){target, 0};

    for (uint32_t bucket = 0; unsettled; bucket = (bucket + 1) % BUCKETS) {
        for (uint32_t entry = heads[bucket]; entry; entry = queue[entry].next) {
            uint32_t at = queue[entry].at, cost = labels[at].cost, limit = NO_INDEX;
            if (!cost)
                continue;
            labels[at].cost = 0;
            flow->order[--unsettled] = at;
            flow->outputs[at] = at == target ? NO_INDEX : arrivals[labels[at].slot].channel;
            if (at != target && search->ranking)
                limit = arrivals[labels[at].slot].rank;
            FOR_EACH_OUTPUT(slot, graph, at) {
                const struct arrival *arrival = &arrivals[slot];
                if (arrival->rank >= limit)
                    break;
                struct label *label = &labels[arrival->from];
                uint32_t offer = cost + arrival->cost;
                if (offer >= label->cost)
                    continue;
                if (offer / SEARCH_LEAST_COST != label->cost / SEARCH_LEAST_COST) {
                    uint32_t *head = &heads[offer / SEARCH_LEAST_COST % BUCKETS];
                    queue[++queued] = (struct queued){arrival->from, *head};
                    *head = queued;
                }
                label->cost = offer;
                label->slot = slot;
            }
        }
        heads[bucket] = 0;
    }
    flow->count = graph->switch_count;
}

static void list_steps(struct search *search, uint32_t target)
{
    const struct graph *graph = search->graph;
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count), count = 0;
    search->last_target = search->nearest_first[0] = target;
    graph_search(graph, search->nearest_first, 1, hops);
    for (uint32_t i = 0; i < graph->switch_count; i++) {
        uint32_t at = search->nearest_first[i];
        FOR_EACH_OUTPUT(channel, graph, at) {
            uint32_t to = graph->channels[channel].to;
            search->steps[count] = (struct step){to, search->slots[channel]};
            count += hops[to] < hops[at];
        }
        search->step_ends[i] = count;
    }
    free(hops);
}

void search_shortest(struct search *search, uint32_t target, struct flow *flow)
{
    if (target != search->last_target)
        list_steps(search, target);
    const struct arrival *arrivals = search->arrivals;
    struct label *labels = search->labels;
    const struct step *step = search->steps;
    uint32_t count = flow->count = search->graph->switch_count;
    labels[target].cost = 0;
    flow->outputs[target] = NO_INDEX;
    flow->order[count - 1] = target;
    for (uint32_t i = 1; i < count; i++) {
        uint64_t best = UINT64_MAX;
        for (const struct step *end = search->steps + search->step_ends[i]; step < end; step++)
            best = MIN(best, (uint64_t)(labels[step->to].cost + arrivals[step->slot].cost) << 32 |
                                 step->slot);
        uint32_t at = flow->order[count - 1 - i] = search->nearest_first[i];
        labels[at].cost = best >> 32;
        flow->outputs[at] = arrivals[best & UINT32_MAX].channel;
    }
}
