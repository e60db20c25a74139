/* updn and dnup: the shortest routes that go up and then down. They differ in what is up. */
#include <errno.h>
#include <sys/param.h>

#include "routing/auto/distances.h"
#include "routing/engines/deal.h"
#include "routing/engines/engines.h"
#include "routing/engines/ranks.h"
#include "routing/engines/settings.h"

static void list_outputs(const void *distances, uint32_t at, unsigned words, uint64_t *sets)
{
    distances_list_outputs(distances, at, words, sets);
}

static int route_by_rank(const struct engine_job *job, const uint32_t *ranks, const uint64_t *ids,
                         struct error *error)
{
    uint32_t *order = order_by_rank(job->graph, ranks, ids);
    struct distances *distances = distances_new(job->graph, order);
    int code = distances ? 0 : error_set(error, EINVAL, "some routes would be over 100 hops long");
    if (distances) {
        deal_routes(job, &(struct deal){.list_outputs = list_outputs, .context = distances});
        record_ranks(job, ranks, order);
    }
    distances_free(distances);
    free(order);
    return code;
}

static int route_updn(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    const struct routing_files *files = job_files(job);
    uint32_t *ranks = files->lists[FILE_ROOTS].path ? ranks_from_root_file(job, error)
                                                    : ranks_from_found_roots(graph, error);
    if (!ranks)
        return EINVAL;
    uint64_t *ids = NEW_ARRAY(uint64_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        ids[at] = graph->switches[at].node->guid;
    VECTOR_FOR_EACH(entry, &files->lists[FILE_IDS].entries) {
        uint32_t at = switch_with_guid(graph, entry->guid);
        if (at != NO_INDEX)
            ids[at] = entry->value;
    }
    int code = route_by_rank(job, ranks, ids, error);
    free(ids);
    free(ranks);
    return code;
}

/*
 * Up is away from the hosts. Where a spine has hosts too it is as near to them as its leaves are,
 * so among equals the switch with fewer hosts is higher.
 */
static int route_dnup(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    uint32_t *ranks = hops_from_hosts(graph), top = 0;
    uint64_t *ids = NEW_ARRAY(uint64_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        top = MAX(top, ranks[at]);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        ranks[at] = top - ranks[at];
        ids[at] = graph->switches[at].host_count;
    }
    int code = route_by_rank(job, ranks, ids, error);
    free(ids);
    free(ranks);
    return code;
}

const struct engine updn_engine = {.name = updn_engine_name, .route = route_updn};
const struct engine dnup_engine = {.name = dnup_engine_name, .route = route_dnup};
