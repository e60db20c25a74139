/*
 * nue: balanced routes that are searched for within a dependency graph with no cycle, so that they
 * fit any fabric and any number of VLs. On one VL that is what auto does. With more, the switches
 * are dealt into layers, and the routes to each layer obey a ranking of their own. Each ranking
 * crowds different links. The layers are kept only if they carry more than one VL does.
 */
#include <string.h>
#include <sys/param.h>

#include "routing/auto/switch_orders.h"
#include "routing/balance.h"
#include "routing/engines/engines.h"
#include "routing/engines/layers.h"
#include "routing/engines/settings.h"
#include "routing/quality.h"

enum { TRIAL_PERMUTATIONS = 20 };

/* The switches of a layer are neighbours in a search, and its ranking starts among them. */
static void route_layer(const struct engine_job *job, const uint32_t *homes, uint32_t count,
                        unsigned layer)
{
    const struct graph *graph = job->graph;
    struct graph *view = graph_view_new(graph);
    for (uint32_t index = 0; index < graph->endport_count; index++)
        view->endports[index].lid_count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        view->switches[at].endport_count = 0;
    for (const uint32_t *home = homes; home < homes + count; home++) {
        view->switches[*home] = graph->switches[*home];
        FOR_EACH_DELIVERY(index, graph, *home) {
            const struct endport *endport = &graph->endports[index];
            view->endports[index] = *endport;
            for (uint32_t source = 0; source < graph->switch_count; source++)
                memset(&path_sls_of(job, source)[endport->lid], (int)layer, endport->lid_count);
        }
    }
    uint32_t *order = order_by_distance(graph, homes[0]);
    struct ranking *ranking = ranking_up_down(graph, order);
    struct engine_job on_view = *job;
    on_view.graph = view;
    balance_routes(&on_view, &(struct balance_plan){ranking, .passes = 1, .in_batches = true});
    if (!layer)
        ranking_reserve_tree(ranking, graph, job->routes);
    ranking_free(ranking);
    free(order);
    graph_view_free(view);
}

/* Each layer takes the free switches nearest to the one that is farthest from the first layer. */
static void route_in_layers(const struct engine_job *job, unsigned layers)
{
    const struct graph *graph = job->graph;
    uint32_t *outward = order_by_distance(graph, 0), left = graph->switch_count;
    uint32_t *homes = NEW_ARRAY(uint32_t, graph->switch_count), last = graph->switch_count - 1;
    bool *is_taken = NEW_ARRAY(bool, graph->switch_count);
    for (unsigned layer = 0; layer < layers && !engine_is_cancelled(job); layer++) {
        while (is_taken[outward[last]])
            last--;
        uint32_t *nearest = order_by_distance(graph, outward[last]), count = 0;
        for (const uint32_t *at = nearest; count < left / (layers - layer); at++)
            if (!is_taken[*at]) {
                is_taken[*at] = true;
                homes[count++] = *at;
            }
        route_layer(job, homes, count, layer);
        left -= count;
        free(nearest);
    }
    free(is_taken);
    free(homes);
    free(outward);
}

static double bandwidth_of(const struct engine_job *job)
{
    return quality_bandwidth(&(struct quality_request){job->graph, job->routes, TRIAL_PERMUTATIONS,
                                                       .count_rates = true, job->threads});
}

static void take_over(struct routes *routes, struct routes *layered)
{
    for (uint32_t id = 0; id < routes->node_limit; id++) {
        struct switch_routes old = routes->switches[id];
        routes->switches[id] = layered->switches[id];
        layered->switches[id] = old;
    }
    shared_unref(routes->roots);
    shared_unref(routes->host_order);
    routes->roots = NULL;
    routes->host_order = NULL;
    routes->uses_sls = true;
}

static int route(const struct engine_job *job, struct error *error)
{
    unsigned wanted = job_options(job)->nue_max_num_vls;
    unsigned layers = MIN(usable_vls(job), job->graph->switch_count);
    layers = wanted ? MIN(wanted, layers) : layers;
    int code = auto_engine.route(job, error);
    if (code || layers == 1 || engine_is_cancelled(job))
        return code;
    struct engine_job layered = *job;
    layered.routes = routes_new(job->graph);
    route_in_layers(&layered, layers);
    if (!engine_is_cancelled(job) && bandwidth_of(&layered) > bandwidth_of(job))
        take_over(job->routes, layered.routes);
    shared_unref(layered.routes);
    return 0;
}

const struct engine nue_engine = {.name = nue_engine_name, .route = route};
