/* Joins what the map, the journal and the error counters say is wrong. */
#include <inttypes.h>
#include <string.h>

#include "core/base/journal.h"
#include "core/control/cabling/patterns.h"
#include "core/control/drains.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "sa/inspect.h"

/* After this long an empty port is taken to be meant so. */
enum { LOST_CABLE_MEMORY_S = 7 * 24 * 3600 };

/* A map forgets a cable that is gone; the journal remembers that the port once had one. */
static void find_lost_cables(const struct map *map, problem_list *problems)
{
    struct journal_entry *entries = NEW_ARRAY(struct journal_entry, JOURNAL_CAPACITY);
    struct guid_table *seen = NULL;
    time_t now = time(NULL);
    for (size_t at = journal_read(0, entries, JOURNAL_CAPACITY); at--;) {
        const struct journal_entry *entry = &entries[at];
        const struct node *node = map_find_node(map, entry->at.guid);
        if (entry->time.tv_sec < now - LOST_CABLE_MEMORY_S)
            break;
        if (!node || strcmp(entry->kind, "link-down") != 0 || !entry->at.port ||
            entry->at.port > node->port_count || node->ports[entry->at.port].state > PORT_DOWN)
            continue;
        uint64_t key = (uint64_t)node->id << 8 | entry->at.port;
        if (guid_table_find(seen, key, NULL))
            continue;
        problem_add(problems, PROBLEM_LOST, port_ref(node->id, entry->at.port), "%s", entry->text);
        problems->items[problems->count - 1].lost_peer = entry->peer;
        guid_table_put(&seen, key, 1);
    }
    shared_unref(seen);
    free(entries);
}

static void find_errors(struct perfmgr *perfmgr, const struct map *map, problem_list *problems)
{
    counters_list ports = perfmgr_list_ports(perfmgr, true);
    VECTOR_FOR_EACH(port, &ports) {
        struct port_ref ref = counters_port(port, map);
        if (ref.node && port->recent_faults)
            problem_add(problems, PROBLEM_ERRORS, ref,
                        "%" PRIu64 " new errors at the last reading; see weftctl errors",
                        port->recent_faults);
    }
    VECTOR_FREE(&ports);
}

static void find_refused_hosts(struct sa *sa, const struct map *map, problem_list *problems)
{
    sa_refusal_list refusals = sa_list_ipoib_refusals(sa);
    VECTOR_FOR_EACH(refusal, &refusals) {
        struct port_ref ref = map_find_port(map, refusal->port_guid);
        if (ref.node)
            problem_add(problems, PROBLEM_NO_IPOIB, ref, "%s may not join %s: %s",
                        port_name(map, ref).text, gid_text(refusal->mgid).text, refusal->reason);
    }
    VECTOR_FREE(&refusals);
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
    if (control) {
        find_lost_cables(map, &problems);
        account_for_drains(&problems, map, sm_store(control->settings.sm));
        find_errors(control->perfmgr, map, &problems);
        find_refused_hosts(sm_sa(control->settings.sm), map, &problems);
    }
    VECTOR_SORT(&problems, compare_problems);
    return problems;
}
