#include "routing/engines/settings.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/policy/policy.h"
#include "core/wire/field.h"

enum { MOST_REPORTS = 10 }; /* for each file */

const struct options *job_options(const struct engine_job *job)
{
    static const struct options none;
    return job->policy ? &job->policy->options : &none;
}

const struct routing_files *job_files(const struct engine_job *job)
{
    static const struct routing_files none;
    return job->policy && job->policy->routing_files ? job->policy->routing_files : &none;
}

static uint32_t endport_at(const struct graph *graph, struct port_ref ref)
{
    const struct port *port = map_port(graph->map, ref);
    return port && port->lid < graph->lid_limit ? graph->lid_endports[port->lid] : NO_INDEX;
}

uint32_t endport_with_guid(const struct graph *graph, uint64_t guid)
{
    return endport_at(graph, map_find_port(graph->map, guid));
}

static const struct node *node_with_guid(const struct map *map, uint64_t guid)
{
    const struct node *node = map_node(map, map_find_port(map, guid).node);
    return node ? node : map_find_node(map, guid);
}

uint32_t switch_with_guid(const struct graph *graph, uint64_t guid)
{
    const struct node *node = node_with_guid(graph->map, guid);
    return node ? graph->node_switches[node->id] : NO_INDEX;
}

uint32_t *listed_endports(const struct engine_job *job, enum guid_file_kind kind)
{
    const struct graph *graph = job->graph;
    uint32_t *positions = NEW_ARRAY(uint32_t, graph->endport_count), position = 0;
    VECTOR_FOR_EACH(entry, &job_files(job)->lists[kind].entries) {
        const struct node *node = node_with_guid(graph->map, entry->guid);
        unsigned port = entry->port ? entry->port : map_find_port(graph->map, entry->guid).port;
        if (!node)
            continue;
        FOR_EACH_ENDPORT(number, node) {
            uint32_t index = endport_at(graph, port_ref(node->id, number));
            if (index != NO_INDEX && !positions[index] && (!port || port == number))
                positions[index] = ++position;
        }
    }
    return positions;
}

const struct guid_entry **listed_channels(const struct engine_job *job, enum guid_file_kind kind)
{
    const struct graph *graph = job->graph;
    const struct guid_entry **entries = NEW_ARRAY(const struct guid_entry *, graph->channel_count);
    VECTOR_FOR_EACH(entry, &job_files(job)->lists[kind].entries) {
        uint32_t at = switch_with_guid(graph, entry->guid);
        uint32_t channel = at == NO_INDEX ? NO_INDEX : graph_channel_at(graph, at, entry->port);
        if (channel != NO_INDEX)
            entries[channel] = entry;
    }
    return entries;
}

unsigned usable_vls(const struct engine_job *job)
{
    const struct graph *graph = job->graph;
    unsigned code = options_max_vls(job_options(job), NODE_SWITCH);
    for (uint32_t index = 0; index < graph->channel_count; index++) {
        const struct channel *channel = &graph->channels[index];
        const struct port *port = &graph->switches[channel->from].node->ports[channel->port];
        code = MIN(code, field_get(port->info, IB_PORT_VL_CAP_F));
    }
    return vl_count(code);
}

static const char *find_misfit(const struct graph *graph, enum guid_file_kind kind,
                               const struct guid_entry *entry)
{
    const struct node *node = node_with_guid(graph->map, entry->guid);
    if (!node)
        return "is not in the fabric";
    if ((kind == FILE_IDS || kind == FILE_HOP_WEIGHTS || kind == FILE_PORT_ORDER) &&
        node->type != NODE_SWITCH)
        return "is not a switch";
    return entry->port > node->port_count ? "has no such port" : NULL;
}

void report_unknown_guids(const struct graph *graph, const struct routing_files *files,
                          struct warnings *warnings)
{
    for (unsigned kind = 0; kind < GUID_FILE_KINDS; kind++) {
        const struct guid_file *file = &files->lists[kind];
        unsigned count = 0, last_line = 0;
        VECTOR_FOR_EACH(entry, &file->entries) {
            const char *misfit = find_misfit(graph, kind, entry);
            if (!misfit || entry->line == last_line)
                continue;
            last_line = entry->line;
            if (count++ < MOST_REPORTS)
                warnings_add(warnings, "%s:%u: 0x%016" PRIx64 " %s", file->path, entry->line,
                             entry->guid, misfit);
        }
        if (count > MOST_REPORTS)
            warnings_add(warnings, "%s: %u more lines do not fit the fabric", file->path,
                         count - MOST_REPORTS);
    }
}

struct graph *graph_view_new(const struct graph *graph)
{
    struct graph *view = xmemdup(graph, sizeof *graph);
    view->switches = xmemdup(graph->switches, graph->switch_count * sizeof *graph->switches);
    view->endports = xmemdup(graph->endports, graph->endport_count * sizeof *graph->endports);
    return view;
}

void graph_view_free(struct graph *view)
{
    if (!view)
        return;
    free(view->switches);
    free(view->endports);
    free(view);
}
