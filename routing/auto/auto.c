#include "core/base/alloc.h"
#include "routing/balance.h"

static int route(const struct engine_job *job, struct error *error)
{
    (void)error;
    const struct graph *graph = job->graph;
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].host_count > graph->switches[order[0]].host_count)
            order[0] = at;
    graph_search(graph, order, 1, hops);
    struct ranking *ranking = ranking_up_down(graph, order);
    balance_routes(job, &(struct balance_plan){.ranking = ranking, .passes = 1, .hop_cost = 1});
    ranking_reserve_tree(ranking, graph, job->routes);
    ranking_free(ranking);
    free(order);
    free(hops);
    return 0;
}

const struct engine auto_engine = {.name = "auto", .route = route, .rejects_credit_loops = true};
