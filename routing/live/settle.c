/*
 * Settling weighs four routings, in the order of what they cost in writes: the current one; the
 * baseline, repaired for what is still missing, which undoes the repairs of faults that are over;
 * the better of those with load moved from hot links and onto idle ones; and a cold start.
 * A later one is taken only if it gains.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/update.h"
#include "routing/live/upkeep.h"
#include "routing/quality.h"

/* A cold start is worth its writes if it is better by these factors. */
static const double BANDWIDTH_GAIN = 1.008, WORST_LOAD_GAIN = 1.01;
/* Below these factors, adopted routes are not worth an administrator's attention. */
static const double CLEAR_BANDWIDTH_GAIN = 1.05, CLEAR_WORST_LOAD_GAIN = 1.5;

static struct quality measure(const struct graph *graph, const struct routes *routes)
{
    return quality_measure(&(struct quality_request){.graph = graph,
                                                     .routes = routes,
                                                     .permutations = QUALITY_PERMUTATIONS,
                                                     .count_rates = true,
                                                     .threads = upkeep_threads(graph->map)});
}

/* How many routes share a channel with each other, which any detour or imbalance raises. */
static double crowding(const struct graph *graph, const struct routes *routes)
{
    uint64_t *loads = quality_loads(graph, routes, upkeep_threads(graph->map));
    double sum = 0;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        sum += (double)loads[channel] * (double)loads[channel] / graph->channels[channel].mbps;
    free(loads);
    return sum;
}

static bool gains(struct quality from, struct quality to)
{
    return to.bandwidth > from.bandwidth * BANDWIDTH_GAIN ||
           ((double)from.worst_load > (double)to.worst_load * WORST_LOAD_GAIN &&
            to.bandwidth * BANDWIDTH_GAIN > from.bandwidth);
}

/* The baseline brought up to date, unless that moves routes for no gain; else NULL. */
static const struct routes *restore(const struct graph *graph, const struct routes *current)
{
    const struct routes *baseline = current->upkeep->baseline;
    struct change change;
    const struct routes *restored =
        baseline ? update_locally(baseline, graph->map, NULL, &change) : NULL;
    if (restored)
        change_measure(&change, CHANGE_RESTORED, current, restored);
    if (restored && (!change.entries || crowding(graph, restored) < crowding(graph, current)))
        return restored;
    shared_unref(restored);
    return NULL;
}

struct choice {
    const struct routes *routes;
    enum change_scope scope;
};

/* Takes over the better routes, if there are any. */
static void prefer(struct choice *choice, const struct routes *better, enum change_scope scope)
{
    if (!better)
        return;
    shared_unref(choice->routes);
    *choice = (struct choice){better, scope};
}

static void catch_up(const struct graph *graph, struct choice *choice, const struct routes *cold,
                     struct change *change)
{
    struct change distance;
    change_measure(&distance, CHANGE_RECOMPUTED, choice->routes, cold);
    if (!distance.entries)
        return;
    struct quality before = measure(graph, choice->routes), after = measure(graph, cold);
    const struct routes *spread = update_locally(choice->routes, graph->map, cold, &distance);
    if (spread && distance.entries) {
        struct quality better = measure(graph, spread);
        if (!gains(better, after) && !gains(better, before)) {
            prefer(choice, spread, CHANGE_SPREAD);
            return;
        }
    }
    shared_unref(spread);
    if (!gains(before, after))
        return;
    prefer(choice, shared_ref(cold), CHANGE_RECOMPUTED);
    change_explain(change,
                   "rebalancing takes bandwidth from %.3f to %.3f, and the worst link from %" PRIu64
                   " to %" PRIu64 " routes",
                   before.bandwidth, after.bandwidth, before.worst_load, after.worst_load);
}

const struct routes *routes_settle(const struct reroute_request *request, struct change *change,
                                   struct error *error)
{
    const struct map *map = request->map;
    const struct routes *current = map->routes;
    *change = (struct change){0};
    if (!current->upkeep || current->upkeep->is_settled || !routes_can_be_repaired(current))
        return shared_ref(current);
    struct graph *graph = graph_build(map);
    struct choice choice = {shared_ref(current), CHANGE_NONE};
    prefer(&choice, restore(graph, current), CHANGE_RESTORED);
    bool is_done = current->upkeep->foreign || choice.routes->upkeep->is_settled;
    const struct routes *cold = is_done ? NULL : cold_routes(request, NULL, error);
    if (cold && routes_are_signed(cold))
        catch_up(graph, &choice, cold, change);
    else if (cold) /* An engine that was asked for by name has aims of its own. */
        prefer(&choice, shared_ref(cold), CHANGE_RECOMPUTED);
    change_measure(change, choice.scope, current, choice.routes);
    shared_unref(cold);
    graph_free(graph);
    return choice.routes;
}

bool routes_are_unbalanced(const struct reroute_request *request, struct error *advice)
{
    const struct routes *cold = cold_routes(request, NULL, advice);
    if (!cold)
        return false;
    struct graph *graph = graph_build(request->map);
    struct quality now = measure(graph, request->map->routes), possible = measure(graph, cold);
    graph_free(graph);
    shared_unref(cold);
    error_set(advice, 0,
              "the routes are safe but poorly balanced: bandwidth is %.3f and the worst link has "
              "%" PRIu64 " routes, where `weftctl rebalance` would give %.3f and %" PRIu64,
              now.bandwidth, now.worst_load, possible.bandwidth, possible.worst_load);
    return possible.bandwidth > now.bandwidth * CLEAR_BANDWIDTH_GAIN ||
           (possible.bandwidth >= now.bandwidth &&
            (double)now.worst_load > (double)possible.worst_load * CLEAR_WORST_LOAD_GAIN);
}
