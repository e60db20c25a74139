/*
 * Settling weighs four routings, in the order of what they cost in writes: the current one; the
 * baseline, repaired for what is still missing, which undoes the repairs of faults that are over;
 * the better of those with load moved from hot links and onto idle ones; and a cold start.
 * A later one is taken only if it gains, and can be reached with no loss.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/local.h"
#include "routing/live/request.h"
#include "routing/live/steer.h"
#include "routing/live/upkeep.h"
#include "routing/quality.h"

/* A cold start is worth its writes if it is better by these factors. */
static const double BANDWIDTH_GAIN = 1.008, WORST_LOAD_GAIN = 1.01;
/* Below these factors, adopted routes are not worth an administrator's attention. */
static const double CLEAR_BANDWIDTH_GAIN = 1.05, CLEAR_WORST_LOAD_GAIN = 1.5;

static struct quality_request quality_request(const struct reroute_request *request,
                                              const struct routes *routes)
{
    return (struct quality_request){.graph = routes->upkeep->graph,
                                    .routes = routes,
                                    .permutations = QUALITY_PERMUTATIONS,
                                    .count_rates = true,
                                    .threads = request_threads(request),
                                    .cancel = request->cancel};
}

static struct quality measure(const struct reroute_request *request, const struct routes *routes)
{
    struct quality_request what = quality_request(request, routes);
    return quality_measure(&what);
}

/* How many routes share a channel with each other, which any detour or imbalance raises. */
static double crowding(const struct reroute_request *request, const struct routes *routes)
{
    struct quality_request what = quality_request(request, routes);
    uint64_t *loads = quality_measure_loads(&what);
    double sum = 0;
    for (uint32_t channel = 0; channel < what.graph->channel_count; channel++)
        sum += (double)loads[channel] * (double)loads[channel] / what.graph->channels[channel].mbps;
    free(loads);
    return sum;
}

static bool gains(struct quality from, struct quality to)
{
    return to.bandwidth > from.bandwidth * BANDWIDTH_GAIN ||
           ((double)from.worst_load > (double)to.worst_load * WORST_LOAD_GAIN &&
            to.bandwidth * BANDWIDTH_GAIN > from.bandwidth);
}

static bool differ(const struct routes *a, const struct routes *b)
{
    struct change change;
    change_measure(&change, CHANGE_LOCAL, a, b);
    return change.entries;
}

struct settling {
    struct reroute_request request; /* without force */
    const struct routes *goal;      /* the best so far */
    const struct routes *step;      /* the first on the way there, which `change` describes */
    struct change *change;
};

/* Makes routes the goal if they can be reached with no loss, and says whether they can. */
static bool aim_at(struct settling *settling, const struct routes *goal, enum change_scope scope)
{
    struct change change = {.scope = scope};
    const struct routes *step =
        request_is_cancelled(&settling->request)
            ? NULL
            : steer_toward(&settling->request, FOR_SETTLING, goal, &change, NULL);
    if (!step)
        return false;
    shared_unref(settling->goal);
    shared_unref(settling->step);
    settling->goal = shared_ref(goal);
    settling->step = step;
    *settling->change = change;
    return true;
}

static const struct routes *repair_from(const struct settling *settling, const struct routes *from,
                                        const struct routes *model)
{
    struct change change;
    return from ? local_repair_run(&(struct local_repair){&settling->request, from, .model = model},
                                   &change)
                : NULL;
}

/* The baseline brought up to date, unless that moves routes for no gain. */
static void restore(struct settling *settling)
{
    const struct reroute_request *request = &settling->request;
    const struct routes *current = request->map->routes;
    const struct routes *restored = repair_from(settling, current->upkeep->baseline, NULL);
    bool differs = restored && differ(settling->goal, restored);
    double gain = differs ? crowding(request, settling->goal) - crowding(request, restored) : 1;
    /* Steering may have brought back the routes that carry load, and left the rest. */
    if (restored && (gain > 0 || (gain == 0 && current->upkeep->is_steered)))
        aim_at(settling, restored, CHANGE_RESTORED);
    shared_unref(restored);
}

static void catch_up(struct settling *settling, const struct routes *cold)
{
    const struct reroute_request *request = &settling->request;
    if (!differ(settling->goal, cold))
        return;
    struct quality before = measure(request, settling->goal), best = measure(request, cold);
    const struct routes *spread = repair_from(settling, settling->goal, cold);
    bool is_different = spread && differ(settling->goal, spread);
    struct quality between = is_different ? measure(request, spread) : before;
    bool helps = is_different && !gains(between, before);
    bool is_done = helps && !gains(between, best) && aim_at(settling, spread, CHANGE_SPREAD);
    if (!is_done && gains(before, best)) {
        bool is_lossless = aim_at(settling, cold, CHANGE_RECOMPUTED);
        struct quality now =
            !is_lossless && helps && aim_at(settling, spread, CHANGE_SPREAD) ? between : before;
        change_explain(settling->change,
                       "%s bandwidth from %.3f to %.3f, and the worst link from %" PRIu64
                       " to %" PRIu64 " routes",
                       is_lossless
                           ? "rebalancing takes"
                           : "`weftctl rebalance --force` would interrupt traffic, and take",
                       now.bandwidth, best.bandwidth, now.worst_load, best.worst_load);
    }
    shared_unref(spread);
}

static const struct routes *settle(const struct reroute_request *request, struct change *change)
{
    const struct routes *current = request->map->routes;
    struct settling settling = {{request->map, request->cancel, .jobs = request->jobs},
                                steer_take_back(request),
                                shared_ref(current),
                                change};
    change->unreachable = current->upkeep->unreachable;
    if (!current->upkeep->is_settled && routes_can_be_repaired(current) &&
        !current->upkeep->is_stand_in) {
        restore(&settling);
        bool is_done = routes_are_foreign(current) || settling.goal->upkeep->is_settled;
        const struct routes *cold = is_done ? NULL : cold_routes(request, NULL, NULL);
        if (cold && routes_are_signed(cold))
            catch_up(&settling, cold);
        /* An engine that was asked for by name has aims of its own. */
        else if (cold && !aim_at(&settling, cold, CHANGE_RECOMPUTED))
            change_explain(change,
                           "`weftctl rebalance --force` would interrupt traffic, and bring back "
                           "the tables of %s",
                           cold->engine);
        shared_unref(cold);
    }
    shared_unref(settling.goal);
    return settling.step;
}

const struct routes *routes_settle(const struct reroute_request *request, struct change *change,
                                   struct error *error)
{
    const struct routes *routes;
    *change = (struct change){0};
    if (!schedule_has_work(
            &(struct reroute_request){request->map, request->cancel, .jobs = request->jobs},
            FOR_SETTLING, &routes, change, error))
        routes = settle(request, change);
    return request_finish(request, routes, error);
}

const struct routes *routes_rebalance(const struct reroute_request *request, struct change *change,
                                      struct error *error)
{
    const struct routes *routes;
    *change = (struct change){0};
    if (!schedule_has_work(request, FOR_REBALANCING, &routes, change, error)) {
        const struct routes *cold = cold_routes(request, &change->warnings, error);
        change->scope = CHANGE_RECOMPUTED;
        routes = cold ? steer_toward(request, FOR_REBALANCING, cold, change, error) : NULL;
        shared_unref(cold);
    }
    return request_finish(request, routes, error);
}

bool routes_are_unbalanced(const struct reroute_request *request, struct error *advice)
{
    const struct routes *cold = cold_routes(request, NULL, advice);
    if (!cold)
        return false;
    struct quality_request present = quality_request(request, cold);
    present.routes = request->map->routes;
    struct quality now = quality_measure(&present), possible = measure(request, cold);
    shared_unref(cold);
    error_set(advice, 0,
              "the routes are safe but poorly balanced: bandwidth is %.3f and the worst link has "
              "%" PRIu64 " routes, where `weftctl rebalance` would give %.3f and %" PRIu64,
              now.bandwidth, now.worst_load, possible.bandwidth, possible.worst_load);
    return !request_is_cancelled(request) &&
           (possible.bandwidth > now.bandwidth * CLEAR_BANDWIDTH_GAIN ||
            (possible.bandwidth >= now.bandwidth &&
             (double)now.worst_load > (double)possible.worst_load * CLEAR_WORST_LOAD_GAIN));
}
