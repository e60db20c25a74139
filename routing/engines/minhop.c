/* minhop and dor: the shortest routes, with no thought for credit loops. */
#include "routing/engines/deal.h"
#include "routing/engines/engines.h"
#include "routing/engines/hops.h"
#include "routing/engines/settings.h"

static void route_shortest(const struct engine_job *job, bool in_dimension_order)
{
    const struct guid_entry **listed = listed_channels(job, FILE_HOP_WEIGHTS);
    uint8_t *weights = NEW_ARRAY(uint8_t, job->graph->channel_count);
    for (uint32_t channel = 0; channel < job->graph->channel_count; channel++)
        weights[channel] = listed[channel] ? listed[channel]->value : 1;
    free(listed);
    struct hops *hops = hops_new(job->graph, weights);
    deal_routes(job,
                &(struct deal){hops_list_outputs, hops, .in_dimension_order = in_dimension_order});
    hops_free(hops);
}

static int route_minhop(const struct engine_job *job, struct error *error)
{
    (void)error;
    route_shortest(job, false);
    return 0;
}

static int route_dor(const struct engine_job *job, struct error *error)
{
    (void)error;
    route_shortest(job, true);
    return 0;
}

const struct engine minhop_engine = {.name = minhop_engine_name, .route = route_minhop};
const struct engine dor_engine = {.name = dor_engine_name, .route = route_dor};
