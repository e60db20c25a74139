/*
 * lash: one shortest route for each pair of switches, in layers. Routes that are spread over the
 * output ports carry more; those in dimension order need fewer layers, and are the second try.
 */
#include <errno.h>

#include "routing/engines/deal.h"
#include "routing/engines/engines.h"
#include "routing/engines/hops.h"
#include "routing/engines/layers.h"
#include "routing/engines/mesh.h"
#include "routing/engines/settings.h"

static int try_deal(const struct engine_job *job, const struct deal *deal, struct error *error)
{
    deal_routes(job, deal);
    return layer_by_pair(job, job_options(job)->lash_start_vl, error);
}

static int route(const struct engine_job *job, struct error *error)
{
    struct hops *hops = hops_new(job->graph, NULL);
    uint32_t *dimensions = job_options(job)->do_mesh_analysis ? mesh_dimensions(job->graph) : NULL;
    struct deal deal = {hops_list_outputs, hops, .by_switch = true, .dimensions = dimensions};
    int code = dimensions ? ENOSPC : try_deal(job, &deal, error);
    deal.in_dimension_order = true;
    if (code)
        code = try_deal(job, &deal, error);
    free(dimensions);
    hops_free(hops);
    return code;
}

const struct engine lash_engine = {.name = lash_engine_name, .route = route};
