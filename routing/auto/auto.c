/*
 * The default engine. It puts the switches in an order, and lets routes go only up that order and
 * then down it, which rules out credit loops on any topology. What matters is the order, and the
 * choice among the routes that it leaves.
 *
 * A tree gets an order that keeps all its shortest routes, and routes built on its structure. Any
 * other fabric gets an order that forbids few turns, and routes from the balancer. Both are then
 * improved as far as a fixed amount of work allows, so the result never depends on the clock.
 */
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/auto/peaks.h"
#include "routing/auto/tree.h"
#include "routing/balance.h"
#include "routing/quality.h"

/* Work is counted in channels visited: one search visits each once. */
enum {
    POLISH_WORK = 1 << 23,    /* for passes that gain a little */
    BALANCE_WORK = 100 << 20, /* for passes that gain a lot */
    SECOND_OPINION_WORK = 1 << 20,
    MOST_PASSES = 4,
    MOST_ENTRIES_FOR_PEAKS = 1 << 23,
    TRIAL_PERMUTATIONS = 50,
};

/* By how much other routes must beat a tree's in the trial, which has some noise. */
#define CLEAR_GAIN 1.01

static uint64_t work_of_a_pass(const struct graph *graph)
{
    return (uint64_t)graph->lid_limit * graph->channel_count + 1;
}

static void improve(const struct engine_job *job, const struct ranking *ranking,
                    unsigned least_passes)
{
    const struct graph *graph = job->graph;
    unsigned passes = MAX(MIN(POLISH_WORK / work_of_a_pass(graph), MOST_PASSES), least_passes);
    if (passes && !engine_is_cancelled(job))
        balance_routes(
            job, &(struct balance_plan){.ranking = ranking, .passes = passes, .keep_start = true});
    if (graph->host_count * graph->switch_count <= MOST_ENTRIES_FOR_PEAKS &&
        !engine_is_cancelled(job))
        peaks_lower(job, ranking);
}

static void set_roots(struct routes *routes, const struct graph *graph, const uint32_t *roots,
                      uint32_t count)
{
    shared_unref(routes->roots);
    routes->roots = shared_new(count * sizeof *routes->roots, NULL);
    for (uint32_t i = 0; i < count; i++)
        routes->roots[i] = graph->switches[roots[i]].node->guid;
}

static void set_tree_roots(const struct engine_job *job, const struct levels *levels)
{
    uint32_t *roots = NEW_ARRAY(uint32_t, job->graph->switch_count), count = 0;
    for (uint32_t at = 0; at < job->graph->switch_count; at++)
        if (levels->heights[at] == levels->top)
            roots[count++] = at;
    set_roots(job->routes, job->graph, roots, count);
    free(roots);
}

static bool route_as_tree(const struct engine_job *job, const struct levels *levels)
{
    if (!tree_route(job, levels))
        return false;
    struct ranking *ranking = ranking_up_down(job->graph, levels->order);
    if (!levels->is_regular)
        improve(job, ranking, 0);
    ranking_reserve_tree(ranking, job->graph, job->routes);
    ranking_free(ranking);
    set_tree_roots(job, levels);
    return true;
}

/*
 * No route can turn between two earlier neighbours of a switch, and the fewest turns are lost if
 * all switches have about as many of those. So the next is always the one with the most links to
 * those before it. Ties go to the one farthest from the first, which keeps routes from crowding
 * there.
 */
static uint32_t *order_by_attachment(const struct graph *graph)
{
    uint32_t count = graph->switch_count;
    uint32_t *order = NEW_ARRAY(uint32_t, count), *waiting = NEW_ARRAY(uint32_t, count);
    uint32_t *hops = NEW_ARRAY(uint32_t, count);
    uint64_t *attachments = NEW_ARRAY(uint64_t, count);
    for (uint32_t at = 0; at < count; at++)
        if (graph->switches[at].host_count > graph->switches[waiting[0]].host_count)
            waiting[0] = at;
    graph_search(graph, waiting, 1, hops);
    for (uint32_t placed = 0, best = 0; placed < count; placed++) {
        uint32_t left = count - placed - 1;
        order[placed] = waiting[best];
        memmove(&waiting[best], &waiting[best + 1], (left - best) * sizeof *waiting);
        FOR_EACH_EXIT(channel, graph, order[placed])
            attachments[graph->channels[channel].to] += graph->channels[channel].mbps;
        best = 0;
        for (uint32_t i = 1; i < left; i++)
            if (attachments[waiting[i]] >= attachments[waiting[best]])
                best = i;
    }
    free(waiting);
    free(hops);
    free(attachments);
    return order;
}

static void route_as_mesh(const struct engine_job *job)
{
    const struct graph *graph = job->graph;
    uint32_t *order = order_by_attachment(graph);
    struct ranking *ranking = ranking_up_down(graph, order);
    bool is_huge = (uint64_t)graph->switch_count * graph->channel_count > BALANCE_WORK;
    balance_routes(job, &(struct balance_plan){.ranking = ranking,
                                               .passes = is_huge ? 1 : 2,
                                               .by_switch = work_of_a_pass(graph) >
                                                            POLISH_WORK / MOST_PASSES});
    improve(job, ranking, work_of_a_pass(graph) <= BALANCE_WORK);
    ranking_reserve_tree(ranking, graph, job->routes);
    set_roots(job->routes, graph, order, 1);
    ranking_free(ranking);
    free(order);
}

static double try_out(const struct engine_job *job)
{
    return quality_bandwidth(&(struct quality_request){.graph = job->graph,
                                                       .routes = job->routes,
                                                       .permutations = TRIAL_PERMUTATIONS,
                                                       .count_rates = true});
}

/* A small fabric that has grown piece by piece may only look like a tree. */
static bool is_better_as_mesh(const struct engine_job *job)
{
    struct engine_job trial = *job;
    trial.routes = routes_new(job->graph);
    route_as_mesh(&trial);
    bool is_better = try_out(&trial) > try_out(job) * CLEAR_GAIN;
    shared_unref(trial.routes);
    return is_better;
}

static int route(const struct engine_job *job, struct error *error)
{
    (void)error;
    struct levels *levels = levels_find(job->graph);
    bool is_routed = levels && route_as_tree(job, levels);
    if (is_routed && !levels->is_regular && work_of_a_pass(job->graph) <= SECOND_OPINION_WORK &&
        is_better_as_mesh(job)) {
        shared_unref(job->routes->host_order);
        job->routes->host_order = NULL;
        is_routed = false;
    }
    if (!is_routed)
        route_as_mesh(job);
    levels_free(levels);
    return 0;
}

const struct engine auto_engine = {.name = "auto", .route = route, .rejects_credit_loops = true};
