/* weftctl errors: the links whose counters look worst, each at the end that counted. */
#include <errno.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/error_history.h"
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
    json_t *totals = describe_counts(
        request, counters->totals,
        request->json || request->arguments.count ? COUNTER_COUNT : ERROR_COUNTER_COUNT);
    return json_pack("{so so sf sI so}", "port", json_port(map, ref), "peer",
                     json_port(map, map_port(map, ref)->peer), "errors_per_minute",
                     counters_faults_per_minute(counters), "errors",
                     (json_int_t)counters_faults(counters), "counters", totals);
}

/* Lists the ports that were named, or with none those that have counted any error. */
static int list_ports(struct request *request, const struct selection *selection, uint64_t top)
{
    struct perfmgr *perfmgr = request->control->perfmgr;
    bool are_named = selection->ports.count;
    counters_list ranking = are_named ? (counters_list){0} : perfmgr_list_ports(perfmgr, true);
    port_list named = selection_list_ports(selection);
    struct port_counters counters;
    VECTOR_FOR_EACH(ref, &named)
        if (perfmgr_read_port(perfmgr, map_node(selection->map, ref->node)->guid, ref->port,
                              &counters))
            VECTOR_PUSH(&ranking, counters);
    VECTOR_FREE(&named);
    VECTOR_SORT(&ranking, compare_worst_first);
    struct listing *listing = listing_open(request, error_columns);
    for (size_t at = 0; at < ranking.count && at < top; at++) {
        struct port_ref ref = counters_port(&ranking.items[at], request->map);
        if (ref.node)
            listing_add(listing, describe(request, ref, &ranking.items[at]));
    }
    listing_close(listing,
                  are_named ? "No such port has been read." : "No port has counted an error.");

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

static int answer(struct request *request, const struct selection *selection, struct window window,
                  uint64_t top, struct error *error)
{
    struct perfmgr *perfmgr = request->control->perfmgr;
    if (request_option(request, "now") && perfmgr_pass(perfmgr, error))
        return EAGAIN;
    if (!request_option(request, "until"))
        window.until = wall_now();
    if (window.is_given)
        return list_past_errors(request, selection, window, top, error);
    if (!perfmgr_read_summary(perfmgr).passes)
        return error_set(error, ENODATA,
                         "no counters have been read yet; weftctl errors --now reads them, and "
                         "weftsm --perfmgr does so at intervals");
    if (!request_option(request, "reset"))
        return list_ports(request, selection, top);
    perfmgr_forget_errors(perfmgr);
    return reply_message(request, "Errors are counted from the last reading on.");
}

int command_errors(struct request *request, struct error *error)
{
    const char *name = request_argument(request, 0), *top_text = request_option(request, "top");
    uint64_t top = name ? UINT32_MAX : DEFAULT_TOP;
    struct window window;
    if ((top_text && parse_number(top_text, "--top", 1, UINT32_MAX, &top, error)) ||
        request_window(request, &window, error))
        return EINVAL;
    if (request_option(request, "reset") && request_check_order(request, error))
        return EACCES;
    if ((name || window.is_given) && request_option(request, "reset"))
        return error_set(error, EINVAL,
                         "--reset applies to all ports, so it takes no PORT or TIME");
    struct selection selection = selection_new(request->control, request->map);
    int code = name ? selection_add(&selection, name, error) : 0;
    if (!code)
        code = answer(request, &selection, window, top, error);
    selection_destroy(&selection);
    return code;
}
