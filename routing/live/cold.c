#include "routing/live/cold.h"

#include <string.h>

#include "routing/engine.h"
#include "routing/live/spanning.h"
#include "routing/live/upkeep.h"

bool routes_are_signed(const struct routes *routes)
{
    return !strcmp(routes->engine, auto_engine.name);
}

static bool has_tree_ports(const struct routes *routes)
{
    for (uint32_t id = 0; id < routes->node_limit; id++)
        if (routes->switches[id].tree_port)
            return true;
    return false;
}

/* Multicast needs a tree even if none is safe with these routes, so it gets the shallowest. */
static void add_any_tree(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    repair_guard(repair, turns_new(graph, 1));
    spanning_grow(repair, spanning_first_root(graph));
    repair_store_tree(repair);
}

static void prepare(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    struct routes *routes = repair->routes;
    if (routes->has_tree) {
        for (uint32_t at = 0; at < graph->switch_count; at++)
            repair->parents[at] =
                graph_channel_at(graph, at, routes_at(routes, graph, at)->tree_port);
        if (routes_are_signed(routes))
            spanning_sign(repair);
    } else if (!routes->uses_sls && !routes->credit_loop &&
               repair_guard(repair, repair_find_turns(repair)) && spanning_search(repair)) {
        repair_store(repair);
    } else if (!has_tree_ports(routes)) {
        add_any_tree(repair);
    }
}

const struct routes *cold_routes(const struct reroute_request *request, struct warnings *warnings,
                                 struct error *error)
{
    const struct map *map = request->map;
    struct routes *routes = routes_compute(
        &(struct routes_request){map, map->policy, upkeep_threads(map), request->cancel, warnings},
        error);
    if (!routes)
        return NULL;
    struct graph *graph = graph_build(map);
    if (graph->switch_count) {
        struct repair repair;
        repair_init(&repair, graph, routes, 0);
        prepare(&repair);
        repair_destroy(&repair);
    }
    upkeep_attach(routes, graph, NULL)->is_settled = true;
    return routes;
}
