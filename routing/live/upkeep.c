#include "routing/live/upkeep.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/live/request.h"
#include "routing/quality.h"

static void release(void *block)
{
    struct upkeep *upkeep = block;
    graph_free(upkeep->graph);
    free(upkeep->loads);
    free(upkeep->order);
    shared_unref(upkeep->baseline);
    shared_unref(upkeep->schedule);
    shared_unref(upkeep->steering);
}

struct upkeep *upkeep_attach(struct routes *routes, struct graph *graph)
{
    struct upkeep *upkeep = shared_new(sizeof *upkeep, release);
    graph_detach(graph);
    upkeep->graph = graph;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        upkeep->table_size =
            MAX(upkeep->table_size, shared_size(routes_at(routes, graph, at)->lft));
    routes->upkeep = upkeep;
    return upkeep;
}

float *upkeep_measure_loads(const struct graph *graph, const struct routes *routes,
                            const struct reroute_request *request)
{
    uint64_t *counts =
        quality_measure_loads(&(struct quality_request){.graph = graph,
                                                        .routes = routes,
                                                        .threads = request_threads(request),
                                                        .cancel = request->cancel});
    float *loads = NEW_ARRAY(float, graph->channel_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        loads[channel] = (float)counts[channel];
    free(counts);
    return loads;
}

const float *upkeep_loads(const struct routes *routes, const struct reroute_request *request)
{
    struct upkeep *upkeep = (struct upkeep *)routes->upkeep;
    if (!upkeep->loads) {
        float *loads = upkeep_measure_loads(upkeep->graph, routes, request), *none = NULL;
        if (request_is_cancelled(request) ||
            !atomic_compare_exchange_strong(&upkeep->loads, &none, loads))
            free(loads); /* they are not whole, or another thread was first */
    }
    return upkeep->loads;
}

void routes_prepare_for_repair(const struct map *map)
{
    if (map->routes && map->routes->upkeep)
        upkeep_loads(map->routes, &(struct reroute_request){.map = map});
}
