#include "routing/engine.h"

struct routes *routes_compute(const struct routes_request *request, struct error *error)
{
    struct graph *graph = graph_build(request->map);
    struct routes *routes = engine_run(&auto_engine, graph, request, error);
    graph_free(graph);
    return routes;
}
