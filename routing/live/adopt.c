/*
 * Adoption reads the tables once, for their turns and their dead ends. From there on it is a local
 * repair, so whatever works and is safe stays as it is.
 */
#include "routing/live/adopt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/policy/policy.h"
#include "routing/engine.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/local.h"
#include "routing/live/request.h"
#include "routing/live/steer.h"
#include "routing/live/unblock.h"
#include "routing/live/upkeep.h"
#include "routing/table_scan.h"
#include "routing/verify.h"

/* Tables in which fewer than one in this many routes between hosts work are not worth keeping. */
enum { WORKING_SHARE = 10 };

static const char FOREIGN_ENGINE[] = "another manager";

bool routes_are_foreign(const struct routes *routes)
{
    return routes && !strcmp(routes->engine, FOREIGN_ENGINE);
}

static struct verdict judge(const struct reroute_request *request, const struct graph *graph,
                            const struct routes *routes, bool hosts_only)
{
    return verify_routes(&(struct verify_request){.graph = graph,
                                                  .routes = routes,
                                                  .hosts_only = hosts_only,
                                                  .threads = request_threads(request),
                                                  .cancel = request->cancel},
                         NULL);
}

static bool is_worth_keeping(const struct graph *graph, const struct verdict *hosts)
{
    uint64_t sources = 0, lids = 0, tables = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        sources += graph->switches[at].host_count > 0;
        tables += graph->switches[at].node->lft != NULL;
    }
    for (uint32_t index = 0; index < graph->endport_count; index++)
        if (graph->endports[index].kind == ENDPORT_HOST)
            lids += graph->endports[index].lid_count;
    uint64_t failed = MIN(hosts->unreachable + hosts->looping, sources * lids);
    return tables && (sources * lids - failed) * WORKING_SHARE >= sources * lids;
}

/* Stores the turns and marks the dead ends. Returns whether there is neither a dead end nor a
 * cycle. */
static bool scan_tables(const struct reroute_request *request, const struct graph *graph,
                        struct routes *routes)
{
    const struct switch_table *tables = switch_tables_new(graph, routes);
    struct table_scan *scan = table_scan_new(graph, tables, false);
    struct turns *turns = turns_new(graph, 1);
    bool is_sound = true;
    for (uint32_t at = 0; at < graph->switch_count && !request_is_cancelled(request); at++)
        if (!table_scan_switch(scan, at, turns)) {
            routes_at(routes, graph, at)->has_dead_ends = true;
            is_sound = false;
        }
    turns_add_tree(turns, routes);
    turns_store(turns, routes);
    uint32_t *order = NEW_ARRAY(uint32_t, graph->channel_count);
    is_sound &= !turns_sort(turns, order);
    free(order);
    turns_free(turns);
    table_scan_free(scan);
    shared_unref(tables);
    return is_sound;
}

static void take_origin(struct routes *routes, const struct graph *graph,
                        const struct routes *origin)
{
    snprintf(routes->engine, sizeof routes->engine, "%s", origin ? origin->engine : FOREIGN_ENGINE);
    if (!origin)
        return;
    routes->has_tree = true;
    routes->roots = shared_ref(origin->roots);
    routes->host_order = shared_ref(origin->host_order);
    routes->passed_over = shared_ref(origin->passed_over);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(origin, graph, at);
        routes_at(routes, graph, at)->tree_port = own ? own->tree_port : 0;
    }
}

static void explain(struct change *change, enum eviction eviction, const struct verdict *hosts)
{
    bool was_moved = change->scope == CHANGE_WIDENED;
    if (was_moved && eviction == EVICTED_CREDIT_LOOP)
        change_explain(change, "the routes between hosts had a credit loop: %s",
                       hosts->credit_loop.text);
    else if (was_moved && eviction == EVICTED_FOR_TREE)
        change_explain(change, "no multicast tree was found that is safe with the routes between "
                               "hosts, so some of them were moved");
    else if (was_moved && eviction == EVICTED_SWITCH_ROUTES)
        change_explain(change, "routes to or from switches had a credit loop, alone or with "
                               "multicast, and were moved");
    else if (change->entries && !verdict_delivers(hosts))
        change_explain(change, "%" PRIu64 " routes between hosts were broken: %s",
                       hosts->unreachable + hosts->looping, hosts->fault.text);
    else if (change->entries)
        change_explain(change, "routes to or from switches were missing, and were filled in");
}

const struct routes *adopt_tables(const struct reroute_request *request,
                                  const struct routes *origin, struct change *change,
                                  struct error *error)
{
    struct graph *graph = graph_build(request->map);
    struct routes *held = routes_from_switches(graph);
    take_origin(held, graph, origin);
    struct verdict hosts = {0};
    if (graph->switch_count && !scan_tables(request, graph, held))
        hosts = judge(request, graph, held, true);
    bool is_kept = is_worth_keeping(graph, &hosts);
    upkeep_attach(held, graph)->steering = steering_adopt(request->jobs);
    struct local_repair order = {request, held, .is_patient = true, .seeks_tree = !origin};
    const struct routes *routes = is_kept ? local_repair_run(&order, change) : NULL;
    shared_unref(held);
    if (!routes) {
        error_set(error, EINVAL, "%s",
                  is_kept ? order.failure.text
                          : "the switches hold too few working routes to be worth keeping");
        return NULL;
    }
    change->should_settle = !routes_are_foreign(routes) && change->entries;
    explain(change, order.eviction, &hosts);
    return routes;
}

const struct routes *adopt_copy(const struct reroute_request *request, const struct routes *copy)
{
    struct graph *graph = graph_build(request->map);
    struct routes *routes = routes_copy(copy, graph);
    struct verdict verdict = judge(request, graph, routes, false);
    upkeep_attach(routes, graph);
    if (verdict_delivers(&verdict) && (!verdict.credit_loop_length || copy->credit_loop))
        return routes;
    shared_unref(routes);
    return NULL;
}

static bool names_an_engine(const struct policy *policy)
{
    return policy && policy->options.routing_engine.count &&
           strcmp(policy->options.routing_engine.names[0], auto_engine.name) != 0;
}

/* SLs cannot be read from the tables, and a credit loop that was asked for is to stay. */
static bool replaces_tables(const struct map *map, const struct routes *cold)
{
    return !routes_can_be_repaired(cold) || !strcmp(cold->engine, "file") ||
           !change_count_unwritten(map, cold);
}

static const struct routes *adopt(const struct reroute_request *request, struct change *change,
                                  struct error *error)
{
    const struct map *map = request->map;
    const struct routes *cold =
        names_an_engine(map->policy) ? cold_routes(request, &change->warnings, error) : NULL;
    if (!cold || !replaces_tables(map, cold)) {
        struct error why;
        const struct routes *kept = adopt_tables(request, NULL, change, &why);
        if (kept) {
            shared_unref(cold);
            return kept;
        }
        change_explain(change, "%s", why.text);
    }
    if (!cold)
        cold = cold_routes(request, &change->warnings, error);
    if (cold) {
        change->entries = change_count_unwritten(map, cold);
        change->scope = change->entries ? CHANGE_RECOMPUTED : CHANGE_NONE;
        change->unreachable = cold->upkeep->unreachable;
    }
    return cold;
}

const struct routes *routes_adopt(const struct reroute_request *request, struct change *change,
                                  struct error *error)
{
    *change = (struct change){0};
    return request_finish(request, unblock(request, adopt(request, change, error), change), error);
}
