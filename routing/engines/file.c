/* file: the tables of a dump, or those that follow from a dumped LID matrix. */
#include "routing/engines/file.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/bitset.h"
#include "routing/engines/deal.h"
#include "routing/engines/engines.h"
#include "routing/engines/settings.h"
#include "routing/verify.h"

enum { MOST_REPORTS = 10 };

/* A dump, matched with a graph. */
struct fit {
    const struct table_file *file;
    const struct graph *graph;
    const struct dumped_switch **dumps; /* by switch; NULL if the file lacks it */
    uint16_t *lids;                     /* by the file's LID: the LID it is now, or 0 */
    struct warnings *warnings;
    unsigned reports;
};

static void report_unknown(struct fit *fit, unsigned line, const char *what, uint64_t guid)
{
    if (fit->reports++ < MOST_REPORTS)
        warnings_add(fit->warnings, "%s:%u: %s 0x%016" PRIx64 " is not in the fabric",
                     fit->file->path, line, what, guid);
}

/* A LID with no GUID stays as it is, unless a port that the file names has it now. */
static void match_lids(struct fit *fit)
{
    const struct graph *graph = fit->graph;
    const uint64_t *owners = fit->file->owners;
    bool *is_claimed = NEW_ARRAY(bool, graph->lid_limit);
    for (unsigned lid = 1, offset = 0; lid <= MAX_UNICAST_LID; lid++) {
        if (!owners[lid])
            continue;
        offset = owners[lid] == owners[lid - 1] ? offset + 1 : 0;
        uint32_t index = endport_with_guid(graph, owners[lid]);
        if (index == NO_INDEX && !offset)
            report_unknown(fit, fit->file->owner_lines[lid], "port", owners[lid]);
        if (index != NO_INDEX && offset < graph->endports[index].lid_count) {
            fit->lids[lid] = graph->endports[index].lid + offset;
            is_claimed[fit->lids[lid]] = true;
        }
    }
    for (unsigned lid = 1; lid < graph->lid_limit; lid++)
        if (!owners[lid] && !is_claimed[lid] && graph->lid_endports[lid] != NO_INDEX)
            fit->lids[lid] = lid;
    free(is_claimed);
}

static struct fit fit_new(const struct table_file *file, const struct graph *graph,
                          struct warnings *warnings)
{
    struct fit fit = {
        .warnings = warnings,
        .file = file,
        .graph = graph,
        .dumps = NEW_ARRAY(const struct dumped_switch *, graph->switch_count),
        .lids = NEW_ARRAY(uint16_t, MAX_UNICAST_LID + 1),
    };
    VECTOR_FOR_EACH(dumped, &file->switches) {
        uint32_t at = switch_with_guid(graph, dumped->guid);
        if (at == NO_INDEX)
            report_unknown(&fit, dumped->line, "switch", dumped->guid);
        else
            fit.dumps[at] = dumped;
    }
    match_lids(&fit);
    if (fit.reports > MOST_REPORTS)
        warnings_add(warnings, "%s: %u more GUIDs are not in the fabric", file->path,
                     fit.reports - MOST_REPORTS);
    return fit;
}

static void fit_free(struct fit *fit)
{
    free(fit->dumps);
    free(fit->lids);
}

static int copy_table(const struct fit *fit, uint32_t at, uint8_t *lft, struct error *error)
{
    const struct node *node = fit->graph->switches[at].node;
    VECTOR_FOR_EACH(run, &fit->dumps[at]->runs)
        for (unsigned i = 0; i < run->count; i++) {
            unsigned lid = fit->lids[run->lid + i], port = fit->file->bytes.items[run->offset + i];
            if (port != NO_ROUTE && port > node->port_count)
                return error_set(error, EINVAL, "%s:%u: %s has no port %u", fit->file->path,
                                 run->line + i, node_name(node).text, port);
            if (lid)
                lft[lid] = port;
        }
    return 0;
}

static int copy_tables(const struct fit *fit, struct routes *routes, struct error *error)
{
    for (uint32_t at = 0; at < fit->graph->switch_count; at++)
        if (fit->dumps[at] && copy_table(fit, at, routes_at(routes, fit->graph, at)->lft, error))
            return EINVAL;
    return 0;
}

int routes_from_file(const struct table_file *file, const struct graph *graph,
                     struct routes *routes, struct warnings *warnings, struct error *error)
{
    struct fit fit = fit_new(file, graph, warnings);
    int code = copy_tables(&fit, routes, error);
    fit_free(&fit);
    return code;
}

static bool reaches_every_lid(const struct graph *graph, const uint8_t *lft)
{
    for (unsigned lid = 1; lid < graph->lid_limit; lid++)
        if (lft[lid] == NO_ROUTE && graph->lid_endports[lid] != NO_INDEX)
            return false;
    return true;
}

/*
 * OpenSM's tree engines leave out the routes that would go down and then up, such as those between
 * spines. These are sent toward one switch whose table is whole, until they meet a route.
 */
static void fill_gaps(const struct engine_job *job)
{
    const struct graph *graph = job->graph;
    const struct endport *hub = graph->endports, *end = hub + graph->endport_count;
    while (hub < end && (hub->kind != ENDPORT_HOST ||
                         !reaches_every_lid(graph, routes_at(job->routes, graph, hub->home)->lft)))
        hub++;
    for (uint32_t at = 0; hub < end && at < graph->switch_count; at++) {
        uint8_t *lft = routes_at(job->routes, graph, at)->lft;
        for (unsigned lid = 1; lid < graph->lid_limit; lid++) {
            uint32_t owner = graph->lid_endports[lid];
            if (lft[lid] == NO_ROUTE && owner != NO_INDEX && graph->endports[owner].home != at)
                lft[lid] = lft[hub->lid];
        }
    }
}

/* The line of a switch's entry for a LID, or of its heading if it has none. */
static unsigned line_of(const struct fit *fit, uint32_t at, unsigned lid)
{
    VECTOR_FOR_EACH(run, &fit->dumps[at]->runs)
        for (unsigned i = 0; i < run->count; i++)
            if (fit->lids[run->lid + i] == lid)
                return run->line + i;
    return fit->dumps[at]->line;
}

static int check_delivery(const struct engine_job *job, const struct fit *fit, struct error *error)
{
    struct verdict verdict = verify_routes(
        &(struct verify_request){job->graph, job->routes, .threads = job->threads}, NULL);
    if (verdict_delivers(&verdict))
        return 0;
    if (!fit->dumps[verdict.fault_switch])
        return error_set(error, EINVAL, "%s does not list %s", fit->file->path,
                         node_name(job->graph->switches[verdict.fault_switch].node).text);
    return error_set(error, EINVAL, "%s:%u: %s", fit->file->path,
                     line_of(fit, verdict.fault_switch, verdict.fault_lid), verdict.fault.text);
}

/* The output ports with the fewest hops in a row of the matrix. */
static void add_best_outputs(const struct graph *graph, uint32_t at, const uint8_t *hops,
                             unsigned width, uint64_t *set)
{
    unsigned least = UINT8_MAX;
    FOR_EACH_OUTPUT(channel, graph, at)
        if (graph->channels[channel].port < width && hops[graph->channels[channel].port] < least)
            least = hops[graph->channels[channel].port];
    FOR_EACH_OUTPUT(channel, graph, at) {
        unsigned port = graph->channels[channel].port, output = graph_output_index(graph, channel);
        if (least != UINT8_MAX && port < width && hops[port] == least)
            bitset_add(set, output);
    }
}

static void list_matrix_outputs(const void *context, uint32_t at, unsigned words, uint64_t *sets)
{
    const struct fit *fit = context;
    const struct graph *graph = fit->graph;
    memset(sets, 0, (size_t)graph->switch_count * words * sizeof *sets);
    if (!fit->dumps[at])
        return;
    VECTOR_FOR_EACH(run, &fit->dumps[at]->runs)
        for (size_t i = 0; i < run->count; i++) {
            uint32_t owner = graph->lid_endports[fit->lids[run->lid + i]];
            if (owner != NO_INDEX && graph->endports[owner].kind == ENDPORT_SWITCH)
                add_best_outputs(graph, at, &fit->file->bytes.items[run->offset + i * run->width],
                                 run->width, &sets[(size_t)graph->endports[owner].home * words]);
        }
}

/* With both files, the tables take the place of what the matrix gives. */
static int route(const struct engine_job *job, struct error *error)
{
    const struct routing_files *files = job_files(job);
    if (!files->tables && !files->lid_matrix)
        return error_set(error, ENOENT, "it has no lfts_file and no lid_matrix_dump_file");
    struct fit fit = {0};
    int code = 0;
    if (files->lid_matrix) {
        fit = fit_new(files->lid_matrix, job->graph, job->warnings);
        deal_routes(job, &(struct deal){.list_outputs = list_matrix_outputs, .context = &fit});
    }
    if (files->tables) {
        fit_free(&fit);
        fit = fit_new(files->tables, job->graph, job->warnings);
        code = copy_tables(&fit, job->routes, error);
    }
    if (!code) {
        fill_gaps(job);
        code = check_delivery(job, &fit, error);
    }
    fit_free(&fit);
    return code;
}

const struct engine file_engine = {.name = file_engine_name, .route = route};
