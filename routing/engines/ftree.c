/*
 * ftree: the tree routes of auto with nothing added, on levels that the root GUID file may set.
 * Only compute nodes are spread over the tree for shift patterns; other hosts count as no load.
 */
#include <errno.h>
#include <sys/param.h>

#include "routing/auto/tree.h"
#include "routing/engines/engines.h"
#include "routing/engines/ranks.h"
#include "routing/engines/settings.h"

enum { MOST_LEVELS = 8 };

static struct graph *view_of_compute_nodes(const struct engine_job *job)
{
    struct graph *view = graph_view_new(job->graph);
    bool lists_compute_nodes = job_files(job)->lists[FILE_COMPUTE_NODES].path;
    uint32_t *compute = listed_endports(job, FILE_COMPUTE_NODES);
    uint32_t *io = listed_endports(job, FILE_IO_NODES);
    for (uint32_t index = 0; index < view->endport_count; index++) {
        struct endport *endport = &view->endports[index];
        if (endport->kind != ENDPORT_HOST || (lists_compute_nodes ? compute[index] : !io[index]))
            continue;
        endport->kind = ENDPORT_AGGREGATION;
        view->switches[endport->home].host_count--;
        view->host_count--;
    }
    free(compute);
    free(io);
    return view;
}

static struct levels *levels_from_roots(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    uint32_t *ranks = ranks_from_root_file(job, error);
    if (!ranks)
        return NULL;
    struct levels *levels = NEW(struct levels);
    levels->heights = NEW_ARRAY(int, graph->switch_count);
    levels->order = order_by_rank(graph, ranks, NULL);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        levels->top = MAX(levels->top, (int)ranks[at]);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        levels->heights[at] = levels->top - (int)ranks[at];
    free(ranks);
    return levels;
}

static struct levels *find_levels(const struct engine_job *job, const struct graph *view,
                                  struct error *error)
{
    if (!view->host_count) {
        error_set(error, EINVAL, "the fabric has no compute nodes");
        return NULL;
    }
    if (job_files(job)->lists[FILE_ROOTS].path)
        return levels_from_roots(job, error);
    struct levels *levels = levels_find(view);
    if (!levels)
        error_set(error, EINVAL, "the fabric is not a tree");
    return levels;
}

static int route_on_levels(const struct engine_job *job, const struct levels *levels,
                           struct error *error)
{
    if (levels->top < 1 || levels->top >= MOST_LEVELS)
        return error_set(error, EINVAL, "a fat tree has 2 to %d levels, not %d", MOST_LEVELS,
                         levels->top + 1);
    if (!tree_route(job, levels))
        return error_set(error, EINVAL, "the routes would be too long for a tree");
    uint32_t *ranks = NEW_ARRAY(uint32_t, job->graph->switch_count);
    for (uint32_t at = 0; at < job->graph->switch_count; at++)
        ranks[at] = levels->top - levels->heights[at];
    record_ranks(job, ranks, levels->order);
    free(ranks);
    return 0;
}

static int route(const struct engine_job *job, struct error *error)
{
    struct graph *view = view_of_compute_nodes(job);
    struct engine_job on_view = *job;
    on_view.graph = view;
    struct levels *levels = find_levels(job, view, error);
    int code = levels ? route_on_levels(&on_view, levels, error) : EINVAL;
    levels_free(levels);
    graph_view_free(view);
    return code;
}

const struct engine ftree_engine = {.name = ftree_engine_name, .route = route};
