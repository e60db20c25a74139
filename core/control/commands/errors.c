/* weftctl errors: the links whose counters look worst, each at the end that counted. */
#include <errno.h>
#include <inttypes.h>

#include "core/control/commands/commands.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"

enum { DEFAULT_TOP = 20 };

static int compare_worst_first(const void *a, const void *b)
{
    int order = COMPARE(counters_faults_per_minute(b), counters_faults_per_minute(a));
    order = order ? order : COMPARE(counters_faults(b), counters_faults(a));
    return order ? order : COMPARE(counters_all_errors(b), counters_all_errors(a));
}

static json_t *describe(const struct request *request, struct port_ref ref,
                        const struct port_counters *counters)
{
    const struct map *map = request->map;
    json_t *totals = request->json ? json_counters(counters) : json_array();
    unsigned shown = request->arguments.count ? COUNTER_COUNT : ERROR_COUNTER_COUNT;
    for (unsigned counter = 0; counter < shown && !request->json; counter++)
        if (counters->totals[counter])
            json_array_append_new(
                totals, json_text("%s %" PRIu64, counter_name(counter), counters->totals[counter]));
    return json_pack("{so so sf sI so}", "port", json_port(map, ref), "peer",
                     json_port(map, map_port(map, ref)->peer), "errors_per_minute",
                     counters_faults_per_minute(counters), "errors",
                     (json_int_t)counters_faults(counters), "counters", totals);
}

/* Lists every port of `only`, or with no such node those that have counted any error. */
static int list_ports(struct request *request, struct port_ref only, uint64_t top)
{
    static const struct heading columns[] = {
        {"port", "COUNTED AT"}, {"peer", "FAR END"},      {"errors_per_minute", "PER MINUTE"},
        {"errors", "ERRORS"},   {"counters", "COUNTERS"}, {0},
    };
    struct perfmgr *perfmgr = request->control->perfmgr;
    counters_list ranking = only.node ? (counters_list){0} : perfmgr_list_ports(perfmgr, true);
    const struct node *node = map_node(request->map, only.node);
    struct port_counters counters;
    for (unsigned number = 1; node && number <= node->port_count; number++)
        if ((!only.port || only.port == number) &&
            perfmgr_read_port(perfmgr, node->guid, number, &counters))
            VECTOR_PUSH(&ranking, counters);
    VECTOR_SORT(&ranking, compare_worst_first);
    struct listing *listing = listing_open(request, columns);
    for (size_t at = 0; at < ranking.count && at < top; at++) {
        struct port_ref ref = counters_port(&ranking.items[at], request->map);
        if (ref.node)
            listing_add(listing, describe(request, ref, &ranking.items[at]));
    }
    listing_close(listing,
                  only.node ? "No such port has been read." : "No port has counted an error.");

    struct perfmgr_summary pass = perfmgr_read_summary(perfmgr);
    if (!request->json && ranking.count > top)
        fprintf(request->out, "These are the worst of %zu ports; --top shows more.\n",
                ranking.count);
    if (!request->json)
        fprintf(request->out, "%u ports were read %s ago. Devices that did not answer: %u.\n",
                pass.ports, duration_text(clock_now() - pass.ended).text, pass.failed_devices);
    VECTOR_FREE(&ranking);
    return 0;
}

int command_errors(struct request *request, struct error *error)
{
    struct perfmgr *perfmgr = request->control->perfmgr;
    const char *name = request_argument(request, 0), *top_text = request_option(request, "top");
    struct port_ref only = {0};
    uint64_t top = name ? MAX_PORTS : DEFAULT_TOP;
    if ((top_text && parse_number(top_text, "--top", 1, UINT32_MAX, &top, error)) ||
        (name && lookup_port(request->map, name, &only, error)))
        return EINVAL;
    if (request_option(request, "reset") && request_check_order(request, error))
        return EACCES;
    if (name && request_option(request, "reset"))
        return error_set(error, EINVAL, "--reset applies to all ports, so it takes no PORT");
    if (request_option(request, "now") && perfmgr_pass(perfmgr, error))
        return EAGAIN;
    if (!perfmgr_read_summary(perfmgr).passes)
        return error_set(error, ENODATA,
                         "no counters have been read yet; weftctl errors --now reads them, and "
                         "weftsm --perfmgr does so at intervals");
    if (!request_option(request, "reset"))
        return list_ports(request, only, top);
    perfmgr_forget_errors(perfmgr);
    return reply_message(request, "Errors are counted from the last reading on.");
}
