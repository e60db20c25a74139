/*
 * The default engine. It puts the switches in an order, and lets routes go only up that order and
 * then down it, which rules out credit loops on any topology. What matters is the order, and the
 * choice among the routes that it leaves.
 *
 * A tree gets an order that keeps all its shortest routes, and routes built on its structure. Any
 * other fabric gets an order that forbids few turns, and routes from the balancer. Both are then
 * improved, and small fabrics tried in other orders, as far as a fixed amount of work allows, so
 * the result never depends on the clock.
 */
#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/auto/peaks.h"
#include "routing/auto/switch_orders.h"
#include "routing/auto/tree.h"
#include "routing/balance.h"
#include "routing/quality.h"

/* Work is counted in channels visited: one search visits each once. */
enum {
    BALANCE_WORK = 100 << 20, /* for the passes that gain a lot */
    POLISH_WORK = 1 << 23,    /* for those that gain a little */
    MOST_POLISH_PASSES = 4,
    TRIAL_WORK = 1 << 20, /* for one pass in each of the orders tried */
    MOST_TRIALS = 8,
    TRIAL_PERMUTATIONS = 100,
    MOST_ENTRIES_FOR_PEAKS = 1 << 23,
};

/* By how much another order must win a trial, which has some noise. */
#define CLEAR_GAIN 1.005

static uint64_t work_of_a_pass(const struct graph *graph)
{
    uint64_t lids = 0;
    for (uint32_t index = 0; index < graph->endport_count; index++)
        if (graph->endports[index].kind == ENDPORT_HOST)
            lids += graph->endports[index].lid_count;
    return lids * graph->channel_count + 1;
}

static uint64_t work_by_switch(const struct graph *graph)
{
    return (uint64_t)graph->switch_count * graph->channel_count;
}

static void polish(const struct engine_job *job, const struct ranking *ranking,
                   unsigned least_passes, bool in_batches)
{
    unsigned passes = MIN(POLISH_WORK / work_of_a_pass(job->graph), MOST_POLISH_PASSES);
    struct balance_plan plan = {ranking, MAX(passes, least_passes), .in_batches = in_batches,
                                .keep_start = true};
    if (plan.passes && !engine_is_cancelled(job))
        balance_routes(job, &plan);
}

static bool route_as_tree(const struct engine_job *job, const struct levels *levels)
{
    if (!tree_route(job, levels))
        return false;
    if (!levels->is_regular) {
        struct ranking *ranking = ranking_up_down(job->graph, levels->order);
        polish(job, ranking, 0, false);
        ranking_free(ranking);
    }
    return true;
}

static void route_in_order(const struct engine_job *job, const uint32_t *order)
{
    const struct graph *graph = job->graph;
    struct ranking *ranking = ranking_up_down(graph, order);
    bool is_huge = work_by_switch(graph) > BALANCE_WORK;
    bool is_small = work_of_a_pass(graph) <= POLISH_WORK / MOST_POLISH_PASSES;
    balance_routes(job, &(struct balance_plan){ranking, is_huge ? 1 : 2, .in_batches = !is_small,
                                               .by_switch = !is_small});
    polish(job, ranking, work_of_a_pass(graph) <= BALANCE_WORK, !is_small);
    ranking_free(ranking);
}

static double try_out(const struct engine_job *job)
{
    return quality_bandwidth(&(struct quality_request){job->graph, job->routes, TRIAL_PERMUTATIONS,
                                                       .count_rates = true});
}

/*
 * A fabric that has grown piece by piece may suit none of the rules. Returns an order whose routes
 * are clearly better than the job's, or NULL.
 */
static uint32_t *find_better_order(const struct engine_job *job, bool is_tree)
{
    const struct graph *graph = job->graph;
    uint64_t work = work_of_a_pass(graph) + work_by_switch(graph);
    uint32_t count = MIN(TRIAL_WORK / work, MIN(graph->switch_count, MOST_TRIALS));
    if (count < 2 || engine_is_cancelled(job))
        return NULL;
    struct engine_job trial = *job;
    trial.routes = routes_new(graph);
    double to_beat = try_out(job) * CLEAR_GAIN;
    uint32_t *best = NULL;
    for (uint32_t i = is_tree ? 0 : 1; i < count; i++) {
        uint32_t *order = i ? order_by_distance(graph, i * graph->switch_count / count)
                            : order_by_attachment(graph);
        route_in_order(&trial, order);
        double bandwidth = try_out(&trial);
        if (bandwidth > to_beat) {
            to_beat = bandwidth;
            free(best);
            best = order;
        } else {
            free(order);
        }
    }
    shared_unref(trial.routes);
    return best;
}

/* The first switch of the order, or with no order the top of the tree. */
static void record_roots(const struct engine_job *job, const struct levels *levels,
                         const uint32_t *order)
{
    const struct graph *graph = job->graph;
    uint64_t *roots = shared_new(graph->switch_count * sizeof *roots, NULL);
    size_t count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (order ? at == order[0] : levels->heights[at] == levels->top)
            roots[count++] = graph->switches[at].node->guid;
    job->routes->roots = shared_edit(roots, count * sizeof *roots, 0);
}

static void finish(const struct engine_job *job, const uint32_t *order, bool is_even)
{
    const struct graph *graph = job->graph;
    struct ranking *ranking = ranking_up_down(graph, order);
    if (!is_even && graph->host_count * graph->switch_count <= MOST_ENTRIES_FOR_PEAKS &&
        !engine_is_cancelled(job))
        peaks_lower(job, ranking);
    ranking_reserve_tree(ranking, graph, job->routes);
    ranking_free(ranking);
}

static int route(const struct engine_job *job, struct error *error)
{
    (void)error;
    struct levels *levels = levels_find(job->graph);
    bool is_tree = levels && route_as_tree(job, levels);
    bool is_regular = is_tree && levels->is_regular;
    uint32_t *order = NULL; /* unless the levels' order is used */
    if (!is_tree) {
        order = order_by_attachment(job->graph);
        route_in_order(job, order);
    }
    uint32_t *better = is_regular ? NULL : find_better_order(job, is_tree);
    if (better) {
        free(order);
        order = better;
        route_in_order(job, order);
    }
    finish(job, order ? order : levels->order, is_regular);
    record_roots(job, levels, order);
    free(order);
    levels_free(levels);
    return 0;
}

const struct engine auto_engine = {.name = "auto", .route = route, .rejects_credit_loops = true};
