/* Joins what the map, the watch, the orders and the error counters say is wrong. */
#include <inttypes.h>
#include <string.h>

#include "core/control/cabling/patterns.h"
#include "core/control/drains.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"
#include "core/sweep/places.h"
#include "sa/inspect.h"

/* Many errors are a problem even if the last reading added none, or was the first. */
#define MANY_ERRORS_MEMORY (24 * 3600 * SECOND)

struct error_search {
    const struct map *map;
    const struct maintenance *maintenance;
    problem_list *problems;
    int64_t now;
};

static void check_errors(void *context, const struct port_counters *port)
{
    const struct error_search *search = context;
    if (!port->faulted_at || search->now - port->faulted_at > MANY_ERRORS_MEMORY ||
        (!counters_new_faults(port) && counters_faults(port) < MANY_ERRORS))
        return;
    struct port_ref ref = counters_port(port, search->map);
    /* A reading shows what a reboot caused only after the maintenance has ended. */
    if (!ref.node || maintenance_covers(search->maintenance, port->guid, port->port,
                                        port->faulted_at - port->fault_interval))
        return;
    if (counters_new_faults(port))
        problem_add(search->problems, PROBLEM_ERRORS, ref,
                    "%" PRIu64 " new errors at the last reading; see weftctl errors",
                    counters_new_faults(port));
    else
        problem_add(search->problems, PROBLEM_ERRORS, ref,
                    "it has counted %" PRIu64 " errors; see weftctl errors", counters_faults(port));
}

static void find_refused_hosts(struct sa *sa, const struct map *map, problem_list *problems)
{
    sa_refusal_list refusals = sa_list_ipoib_refusals(sa);
    VECTOR_FOR_EACH(refusal, &refusals) {
        struct endpoint refused = map_find_endpoint(map, refusal->port_guid);
        if (refused.guid)
            problem_add(problems, PROBLEM_NO_IPOIB, refused.ref, "%s may not join %s: %s",
                        endpoint_name(map, &refused).text, gid_text(refusal->mgid).text,
                        refusal->reason);
    }
    VECTOR_FREE(&refusals);
}

/* The orders themselves are listed in their place. */
static void drop_expected(problem_list *problems, const struct map *map,
                          const struct maintenance *maintenance)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(problem, problems) {
        const struct node *node = map_node(map, problem->port.node);
        if (problem->kind != PROBLEM_DRAINED &&
            !(node && maintenance_covers(maintenance, node->guid, problem->port.port, NEVER)))
            problems->items[kept++] = *problem;
    }
    problems->count = kept;
}

static void find_live_problems(struct control *control, const struct map *map,
                               problem_list *problems)
{
    struct maintenance maintenance = watch_hold_maintenance(control->watch);
    watch_find_problems(control->watch, map, problems);
    perfmgr_visit_ports(control->perfmgr, check_errors,
                        &(struct error_search){map, &maintenance, problems, clock_now()});
    find_refused_hosts(sm_sa(control->settings.sm), map, problems);
    drop_expected(problems, map, &maintenance);
    list_port_orders(problems, map, sm_store(control->settings.sm));
    maintenance_release(&maintenance);
}

static int compare_problems(const void *left, const void *right)
{
    const struct problem *a = left, *b = right;
    if (a->kind != b->kind)
        return COMPARE(a->kind, b->kind);
    return COMPARE(a->port.node * 256 + a->port.port, b->port.node * 256 + b->port.port);
}

problem_list control_find_problems(struct control *control, const struct map *map)
{
    problem_list problems = {0};
    if (!map)
        return problems;
    find_map_problems(map, &problems);
    find_miscabling(map, &problems);
    if (control)
        find_live_problems(control, map, &problems);
    VECTOR_FOR_EACH(problem, &problems)
        if (!problem->peer.guid && map_port(map, problem->port))
            problem->peer = place_of(map, map_port(map, problem->port)->peer);
    VECTOR_SORT(&problems, compare_problems);
    return problems;
}
