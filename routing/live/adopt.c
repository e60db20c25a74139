/*
 * Adoption is a repair that starts from the tables that were read back, with every LID suspect
 * and no tree yet. Whatever works and is safe stays as it is.
 */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "core/policy/policy.h"
#include "routing/engine.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/evict.h"
#include "routing/live/holes.h"
#include "routing/live/spanning.h"
#include "routing/live/upkeep.h"
#include "routing/verify.h"

/* Tables in which fewer than one in this many routes between hosts work are not worth keeping. */
enum { WORKING_SHARE = 10 };

static uint64_t count_differences(const struct graph *graph, const struct routes *routes)
{
    uint64_t entries = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        entries += change_count_entries(node->lft, routes_lft(routes, node));
    }
    return entries;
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

static void explain_eviction(struct change *change, enum eviction eviction,
                             const struct verdict *hosts)
{
    if (eviction == EVICTED_CREDIT_LOOP)
        change_explain(change, "the routes between hosts had a credit loop: %s",
                       hosts->credit_loop.text);
    else if (eviction == EVICTED_FOR_TREE)
        change_explain(change, "no multicast tree was found that is safe with the routes between "
                               "hosts, so some of them were moved");
    else
        change_explain(change, "routes to or from switches had a credit loop, alone or with "
                               "multicast, and were moved");
}

/* Gives the repair a guard and a tree. Returns whether the tables are Weft's own. */
static bool make_safe(struct repair *repair, const struct verdict *hosts, struct change *change)
{
    uint32_t root = spanning_first_root(repair->graph);
    bool is_own = repair_guard(repair, repair_find_turns(repair)) && spanning_recognise(repair);
    if (repair->guard && (is_own ? spanning_grow(repair, root) : spanning_search(repair)))
        return is_own;
    enum eviction eviction = evict(repair, root);
    if (repair->widened)
        explain_eviction(change, eviction, hosts);
    return is_own;
}

/* Takes over the graph and the routing, unless it fails. */
static bool adopt(struct graph *graph, struct routes *routes, struct change *change)
{
    struct verify_request request = {.graph = graph,
                                     .routes = routes,
                                     .hosts_only = true,
                                     .threads = upkeep_threads(graph->map)};
    struct verdict hosts = verify_routes(&request, NULL);
    if (!is_worth_keeping(graph, &hosts))
        return false;

    uint32_t table_size = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        table_size = MAX(table_size, shared_size(graph->switches[at].node->lft));
    struct repair repair;
    repair_init(&repair, graph, routes, table_size);
    memset(repair.is_suspect, true, repair.table_size * sizeof *repair.is_suspect);
    repair_close_idle_links(&repair);
    bool is_own = make_safe(&repair, &hosts, change);
    snprintf(routes->engine, sizeof routes->engine, "%s",
             is_own ? auto_engine.name : "another manager");
    if (is_own)
        spanning_sign(&repair);
    repair.loads = upkeep_measure_loads(graph, routes);
    bool sound = holes_fill(&repair, UINT64_MAX);
    if (sound) {
        repair_store(&repair);
        upkeep_attach(routes, graph, repair.loads)->foreign = !is_own;
        repair.loads = NULL;
        change->entries = count_differences(graph, routes);
        change->scope = repair.widened    ? CHANGE_WIDENED
                        : change->entries ? CHANGE_LOCAL
                                          : CHANGE_NONE;
        change->should_settle = is_own && change->entries;
        if (change->entries && !change->reason[0] && !verdict_delivers(&hosts))
            change_explain(change, "%" PRIu64 " routes between hosts were broken: %s",
                           hosts.unreachable + hosts.looping, hosts.fault.text);
        else if (change->entries && !change->reason[0])
            change_explain(change, "routes to or from switches were missing, and were filled in");
    }
    repair_destroy(&repair);
    return sound;
}

static bool names_an_engine(const struct policy *policy)
{
    return policy && policy->options.routing_engine.count &&
           strcmp(policy->options.routing_engine.names[0], auto_engine.name) != 0;
}

const struct routes *routes_adopt(const struct reroute_request *request, struct change *change,
                                  struct error *error)
{
    const struct map *map = request->map;
    *change = (struct change){0};
    struct graph *graph = graph_build(map);

    /* SLs cannot be read from the tables, and a credit loop that was asked for is to stay. */
    const struct routes *cold =
        names_an_engine(map->policy) ? cold_routes(request, &change->warnings, error) : NULL;
    if (!cold || (routes_can_be_repaired(cold) && strcmp(cold->engine, "file") != 0 &&
                  count_differences(graph, cold))) {
        struct routes *routes = routes_from_switches(graph);
        if (adopt(graph, routes, change)) {
            shared_unref(cold);
            return routes;
        }
        shared_unref(routes);
        change_explain(change, "the switches hold too few working routes to be worth keeping");
    }
    if (!cold)
        cold = cold_routes(request, &change->warnings, error);
    if (cold) {
        change->entries = count_differences(graph, cold);
        change->scope = change->entries ? CHANGE_RECOMPUTED : CHANGE_NONE;
    }
    graph_free(graph);
    return cold;
}
