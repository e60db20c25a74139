/*
 * weftctl report: the page in report/, with its style and script, and the fabric as JSON inside it.
 * report/page.js describes that JSON. Rows are arrays, which keeps a large fabric's page small.
 */
#include <string.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/tiers.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "routing/quality.h"

#define EMBED(name, path)                                                                          \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" path "\"\n.byte 0\n.popsection");        \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT */

EMBED(report_page, "core/control/commands/report/page.html");
EMBED(report_style, "core/control/commands/report/page.css");
EMBED(report_script, "core/control/commands/report/page.js");

struct report {
    struct request *request;
    const struct map *map;
    struct graph *graph;
    uint32_t *tiers;
    uint64_t *loads; /* NULL without routes */
    const char *separator;
};

/* In JSON a < can only be inside a string, and written as an escape it cannot end the script. */
static int write_escaped(const char *bytes, size_t size, void *out)
{
    for (size_t at = 0; at < size; at++)
        if (bytes[at] == '<')
            fputs_unlocked("\\u003c", out);
        else
            putc_unlocked(bytes[at], out);
    return 0;
}

static void write_value(struct report *report, json_t *value, size_t flags)
{
    fputs(report->separator, report->request->out);
    json_dump_callback(value, write_escaped, report->request->out,
                       JSON_COMPACT | JSON_ENCODE_ANY | flags);
    json_decref(value);
    report->separator = ",\n";
}

static void begin_list(struct report *report, const char *opening)
{
    fputs(opening, report->request->out);
    report->separator = "\n";
}

static void write_node(struct report *report, const struct node *node)
{
    uint32_t at = report->graph->node_switches[node->id];
    unsigned endport = node_next_endport(node, 0),
             lid = endport <= MAX_PORTS ? node->ports[endport].lid : 0;
    uint32_t owner =
        lid && lid < report->graph->lid_limit ? report->graph->lid_endports[lid] : NO_INDEX;
    bool is_inside_switch =
        owner != NO_INDEX && report->graph->endports[owner].kind == ENDPORT_AGGREGATION;
    write_value(report,
                json_pack("[i s o s i i]", node->id, node->description, json_guid(node->guid),
                          is_inside_switch ? "aggregation node" : node_type_name(node->type), lid,
                          at == NO_INDEX ? -1 : (int)report->tiers[at]),
                0);
}

static json_int_t load_from(const struct report *report, struct port_ref end)
{
    uint32_t at = report->graph->node_switches[end.node];
    uint32_t channel = at == NO_INDEX ? NO_INDEX : graph_channel_at(report->graph, at, end.port);
    return channel == NO_INDEX || !report->loads ? 0 : (json_int_t)report->loads[channel];
}

static json_int_t errors_at(const struct report *report, struct port_ref end)
{
    struct control *control = report->request->control;
    struct port_counters counters;
    if (!control || !perfmgr_read_port(control->perfmgr, map_node(report->map, end.node)->guid,
                                       end.port, &counters))
        return 0;
    return (json_int_t)counters_faults(&counters);
}

static void write_link(struct report *report, struct port_ref end)
{
    const struct port *port = map_port(report->map, end);
    struct port_ref peer = port->peer;
    write_value(report,
                json_pack("[i i i i s I I I]", end.node, end.port, peer.node, peer.port,
                          rate_text(port->rate).text, load_from(report, end),
                          load_from(report, peer),
                          errors_at(report, end) + errors_at(report, peer)),
                0);
}

static void write_data(struct report *report)
{
    const struct map *map = report->map;
    struct control *control = report->request->control;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    begin_list(report, "{");
    write_value(report,
                json_pack("{so sb sb ss?}", "time", json_time(now), "live", control != NULL,
                          "counted", control && perfmgr_read_summary(control->perfmgr).passes,
                          "engine", map->routes ? map->routes->engine : NULL),
                JSON_EMBED);
    begin_list(report, ",\"nodes\":[");
    FOR_EACH_NODE(node, map)
        write_node(report, node);
    begin_list(report, "],\"links\":[");
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node)
            if (link_starts_here(map, port_ref(node->id, number)))
                write_link(report, port_ref(node->id, number));
    begin_list(report, "],\"problems\":[");
    problem_list problems = control_find_problems(control, map);
    VECTOR_FOR_EACH(problem, &problems)
        write_value(report,
                    json_pack("[s i i o]", problem_kind_name(problem->kind), problem->port.node,
                              problem->port.port, json_text("%s", problem->text)),
                    0);
    VECTOR_FREE(&problems);
    fputs("]}", report->request->out);
}

/* Prints the page from `rest` up to the next mark, and returns what follows the mark. */
static const char *write_until(const char *rest, const char *mark, FILE *out)
{
    const char *found = strstr(rest, mark);
    fwrite(rest, 1, found - rest, out);
    return found + strlen(mark);
}

/* The routes may be a moment older than the map, and then lack a switch that has just arrived. */
static bool routes_cover(const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (shared_size(routes_lft(graph->map->routes, graph->switches[at].node)) <
            graph->lid_limit)
            return false;
    return graph->switch_count != 0;
}

int command_report(struct request *request, struct error *error)
{
    (void)error;
    struct graph *graph = graph_build(request->map);
    struct report report = {
        .request = request,
        .map = request->map,
        .graph = graph,
        .tiers = find_tiers(graph),
        .loads = routes_cover(graph) ? quality_loads(graph, request->map->routes, 1) : NULL,
    };
    const char *rest = write_until(report_page, "/* page.css */", request->out);
    fputs(report_style, request->out);
    rest = write_until(rest, "/* data */", request->out);
    write_data(&report);
    rest = write_until(rest, "/* page.js */", request->out);
    fputs(report_script, request->out);
    fputs(rest, request->out);
    free(report.loads);
    free(report.tiers);
    graph_free(graph);
    return 0;
}
