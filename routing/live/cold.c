#include "routing/live/cold.h"

#include <errno.h>
#include <string.h>

#include "routing/engine.h"
#include "routing/fixed_switch.h"
#include "routing/live/followers.h"
#include "routing/live/local.h"
#include "routing/live/request.h"
#include "routing/live/silent.h"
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
    repair_guard(repair, turns_new(graph, 1), NULL);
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
               repair_guard(repair, repair_find_turns(repair), NULL) && spanning_search(repair)) {
        repair_store(repair);
    } else if (!has_tree_ports(routes)) {
        add_any_tree(repair);
    }
}

/* NULL if the stored turns have a cycle. */
static uint32_t *sort_channels(const struct graph *graph, const struct routes *routes)
{
    struct turns *turns = turns_load(graph, routes);
    uint32_t *order = NEW_ARRAY(uint32_t, graph->channel_count);
    if (turns_sort(turns, order)) {
        free(order);
        order = NULL;
    }
    turns_free(turns);
    return order;
}

static const struct routes *compute(const struct reroute_request *request,
                                    struct warnings *warnings, struct error *error)
{
    const struct map *map = request->map;
    struct routes *routes =
        routes_compute(&(struct routes_request){map, map->policy, request_threads(request),
                                                request->cancel, warnings},
                       error);
    if (!routes)
        return NULL;
    struct graph *graph = graph_build(map);
    /* The engine took no notice of what is fixed, and so far neither does the tree. */
    for (uint32_t at = 0; at < graph->switch_count; at++)
        graph->switches[at].is_fixed = false;
    graph->fixed_count = 0;
    if (graph->switch_count) {
        struct repair repair;
        repair_init(&repair, request, graph, routes, 0);
        prepare(&repair);
        repair_destroy(&repair);
    }
    if (!map_has_fixed_switch(map))
        followers_copy_entries(routes, map);
    struct upkeep *upkeep = upkeep_attach(routes, graph);
    upkeep->is_settled = true;
    upkeep->order = routes_can_be_repaired(routes) ? sort_channels(graph, routes) : NULL;
    return request_finish(request, routes, error);
}

const struct routes *cold_routes(const struct reroute_request *request, struct warnings *warnings,
                                 struct error *error)
{
    const struct routes *ideal = compute(request, warnings, error);
    if (!ideal || !ideal->upkeep->graph->switch_count ||
        (!map_has_fixed_switch(request->map) && !silent_ports_exist(ideal->upkeep->graph)))
        return ideal;
    struct local_repair fitting = {request, ideal, .is_patient = true,
                                   .ignores_credit_loops = !routes_can_be_repaired(ideal)};
    struct change change;
    const struct routes *fitted = local_repair_run(&fitting, &change);
    if (!fitted) {
        error_set(error, EINVAL,
                  "the routes of %s do not fit the switches that cannot be written: %s",
                  ideal->engine, fitting.failure.text);
    } else if (fitted->credit_loop && !ideal->credit_loop) {
        error_set(error, EINVAL,
                  "the routes of %s would have a credit loop with the switches that cannot be "
                  "written: %s",
                  ideal->engine, fitted->credit_loop);
        shared_unref(fitted);
        fitted = NULL;
    }
    shared_unref(ideal);
    return fitted;
}
