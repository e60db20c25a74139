/*
 * weftctl report: page.html with its style and scripts, and the fabric as JSON inside it. model.js
 * describes that JSON. Rows are arrays, which keeps a large fabric's page small.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/status.h"
#include "core/control/commands/tiers.h"
#include "core/control/json_writer.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/state.h"
#include "core/control/values.h"
#include "core/map/endpoint.h"
#include "routing/quality.h"

#define PART(file) ".incbin \"core/control/commands/report/" file "\"\n"
#define EMBED(name, parts)                                                                         \
    __asm__(".pushsection .rodata\n" #name ":\n" parts ".byte 0\n.popsection");                    \
    extern const char name[] __attribute__((visibility("hidden"))) /* NOLINT */

EMBED(report_page, PART("page.html"));
EMBED(report_style, PART("page.css"));
EMBED(report_script, PART("model.js") PART("names.js") PART("search.js") PART("shapes.js")
                         PART("layout.js") PART("drawing.js") PART("panel.js") PART("page.js"));

/* They inherit the low priority of the request's own thread. */
enum { LOAD_THREADS = 2 };

struct report {
    const struct map *map;
    struct graph *graph;
    uint64_t *loads;           /* NULL without routes */
    struct guid_table *errors; /* by node id and port */
    struct json_writer *writer;
};

static void write_node(const struct report *report, const struct node *node, unsigned tier)
{
    struct json_writer *writer = report->writer;
    write_line_break(writer);
    write_begin(writer, NULL, '[');
    write_number(writer, NULL, node->id);
    write_string(writer, NULL, node->description);
    write_guid(writer, NULL, node->guid);
    write_string(writer, NULL,
                 node_is_aggregation(node) ? "aggregation node" : node_type_name(node->type));
    write_number(writer, NULL, tier);
    write_number(writer, NULL, node->port_count);
    FOR_EACH_ENDPOINT(endpoint, node) {
        write_begin(writer, NULL, '[');
        write_number(writer, NULL, endpoint.ref.port);
        write_guid(writer, NULL, endpoint.guid);
        write_number(writer, NULL, endpoint.lid);
        write_number(writer, NULL, endpoint.lmc);
        if (endpoint.vport)
            write_number(writer, NULL, endpoint.vport->index);
        write_end(writer, ']');
    }
    write_end(writer, ']');
}

static uint64_t load_from(const struct report *report, struct port_ref end)
{
    uint32_t at = report->graph->node_switches[end.node];
    uint32_t channel = at == NO_INDEX ? NO_INDEX : graph_channel_at(report->graph, at, end.port);
    return channel == NO_INDEX || !report->loads ? 0 : report->loads[channel];
}

static uint64_t error_key(struct port_ref port)
{
    return (uint64_t)port.node << 8 | port.port;
}

static uint64_t errors_at(const struct report *report, struct port_ref end)
{
    uint64_t count = 0;
    guid_table_find(report->errors, error_key(end), &count);
    return count;
}

static struct guid_table *index_errors(struct perfmgr *perfmgr, const struct map *map)
{
    struct guid_table *errors = NULL;
    counters_list ports = perfmgr_list_ports(perfmgr, true);
    VECTOR_FOR_EACH(counters, &ports) {
        struct port_ref port = counters_port(counters, map);
        if (port.node)
            guid_table_put(&errors, error_key(port), counters_faults(counters));
    }
    VECTOR_FREE(&ports);
    return errors;
}

static void write_link(const struct report *report, struct port_ref end)
{
    struct json_writer *writer = report->writer;
    const struct port *port = map_port(report->map, end);
    write_line_break(writer);
    write_begin(writer, NULL, '[');
    write_number(writer, NULL, end.node);
    write_number(writer, NULL, end.port);
    write_number(writer, NULL, port->peer.node);
    write_number(writer, NULL, port->peer.port);
    write_rate(writer, NULL, port->rate);
    write_number(writer, NULL, MAX(load_from(report, end), load_from(report, port->peer)));
    write_number(writer, NULL, errors_at(report, end) + errors_at(report, port->peer));
    write_end(writer, ']');
}

static void write_fabric(const struct report *report)
{
    const struct map *map = report->map;
    uint8_t *tiers = graph_node_tiers(report->graph);
    write_begin(report->writer, "nodes", '[');
    FOR_EACH_NODE(node, map)
        write_node(report, node, tiers[node->id]);
    write_end(report->writer, ']');
    free(tiers);
    write_begin(report->writer, "links", '[');
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node)
            if (link_starts_here(map, port_ref(node->id, number)))
                write_link(report, port_ref(node->id, number));
    write_end(report->writer, ']');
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

static void write_data(const struct request *request, json_t *status)
{
    struct perfmgr *perfmgr = request->control ? request->control->perfmgr : NULL;
    struct graph *graph = graph_build(request->map);
    struct report report = {
        .map = request->map,
        .graph = graph,
        .loads =
            routes_cover(graph) ? quality_loads(graph, request->map->routes, LOAD_THREADS) : NULL,
        .errors = perfmgr ? index_errors(perfmgr, request->map) : NULL,
        .writer = writer_open(request->out, true),
    };
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    write_begin(report.writer, NULL, '{');
    write_value(report.writer, "time", json_time(now));
    write_value(report.writer, "counted",
                json_boolean(perfmgr && perfmgr_read_summary(perfmgr).passes));
    write_value(report.writer, "status", json_incref(status));
    write_fabric(&report);
    write_end(report.writer, '}');
    writer_close(report.writer);
    shared_unref(report.errors);
    free(report.loads);
    graph_free(graph);
}

int command_report(struct request *request, struct error *error)
{
    json_t *status = status_describe(request);
    if (!request->map) {
        json_decref(status);
        return error_set(error, EAGAIN, "the SM has no view of the fabric; see weftctl status");
    }
    const char *rest = write_until(report_page, "/* style */", request->out);
    fputs(report_style, request->out);
    rest = write_until(rest, "/* data */", request->out);
    write_data(request, status);
    rest = write_until(rest, "/* script */", request->out);
    fputs(report_script, request->out);
    fputs(rest, request->out);
    json_decref(status);
    return 0;
}
