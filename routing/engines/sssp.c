/* sssp and dfsssp: the balancer's choice among the shortest routes, and then layers for dfsssp. */
#include <errno.h>
#include <sys/param.h>

#include "routing/balance.h"
#include "routing/engines/engines.h"
#include "routing/engines/layers.h"
#include "routing/engines/settings.h"

/* Small fabrics get more passes. Work is counted in channels visited. */
enum { SPARE_WORK = 1 << 21, MOST_PASSES = 4 };

/* Lays the routes to the hosts of one file again, as if they were the only traffic. */
static void balance_apart(const struct engine_job *job, enum guid_file_kind kind)
{
    if (!job_files(job)->lists[kind].path || engine_is_cancelled(job))
        return;
    struct graph *view = graph_view_new(job->graph);
    uint32_t *listed = listed_endports(job, kind);
    for (uint32_t index = 0; index < view->endport_count; index++)
        if (!listed[index])
            view->endports[index].lid_count = 0;
    struct engine_job on_view = *job;
    on_view.graph = view;
    balance_routes(&on_view,
                   &(struct balance_plan){.passes = 1, .keep_start = true, .shortest = true});
    free(listed);
    graph_view_free(view);
}

static int route_sssp(const struct engine_job *job, struct error *error)
{
    (void)error;
    uint64_t work = (uint64_t)job->graph->host_count * job->graph->channel_count + 1;
    unsigned passes = MIN(1 + SPARE_WORK / work, MOST_PASSES);
    balance_routes(job, &(struct balance_plan){.passes = passes, .shortest = true});
    balance_apart(job, FILE_IO_NODES);
    balance_apart(job, FILE_COMPUTE_NODES);
    return 0;
}

static int route_dfsssp(const struct engine_job *job, struct error *error)
{
    route_sssp(job, error);
    return engine_is_cancelled(job) ? ECANCELED : layer_by_route(job, error);
}

const struct engine sssp_engine = {.name = sssp_engine_name, .route = route_sssp};
const struct engine dfsssp_engine = {.name = dfsssp_engine_name, .route = route_dfsssp};
