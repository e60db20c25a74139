#include "routing/live/upkeep.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/thread.h"
#include "core/policy/policy.h"
#include "routing/live/live.h"
#include "routing/quality.h"

static void release(void *block)
{
    struct upkeep *upkeep = block;
    graph_free(upkeep->graph);
    free(upkeep->switches);
    free(upkeep->loads);
    shared_unref(upkeep->baseline);
}

struct upkeep *upkeep_attach(struct routes *routes, struct graph *graph, float *loads)
{
    struct upkeep *upkeep = shared_new(sizeof *upkeep, release);
    upkeep->graph = graph;
    upkeep->loads = loads;
    upkeep->switches = NEW_ARRAY(struct switch_identity, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        upkeep->switches[at] = (struct switch_identity){node->guid, node->id};
        upkeep->table_size = MAX(upkeep->table_size, shared_size(routes_lft(routes, node)));
    }
    routes->upkeep = upkeep;
    return upkeep;
}

float *upkeep_measure_loads(const struct graph *graph, const struct routes *routes)
{
    uint64_t *counts = quality_loads(graph, routes, upkeep_threads(graph->map));
    float *loads = NEW_ARRAY(float, graph->channel_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        loads[channel] = (float)counts[channel];
    free(counts);
    return loads;
}

unsigned upkeep_threads(const struct map *map)
{
    if (!map->policy)
        return 1;
    return map->policy->options.threads ? map->policy->options.threads : thread_cpu_count();
}

bool routes_are_foreign(const struct routes *routes)
{
    return routes && routes->upkeep && routes->upkeep->foreign;
}
