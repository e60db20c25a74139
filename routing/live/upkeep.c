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
        upkeep->switches[at] = (struct switch_identity){node->guid, node->id, node->port_count};
        upkeep->table_size = MAX(upkeep->table_size, shared_size(routes_lft(routes, node)));
    }
    routes->upkeep = upkeep;
    return upkeep;
}

static float *count_loads(const struct graph *graph, const struct routes *routes, unsigned threads)
{
    uint64_t *counts = quality_loads(graph, routes, threads);
    float *loads = NEW_ARRAY(float, graph->channel_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        loads[channel] = (float)counts[channel];
    free(counts);
    return loads;
}

float *upkeep_measure_loads(const struct graph *graph, const struct routes *routes)
{
    return count_loads(graph, routes, upkeep_threads(graph->map));
}

/* The nodes of the upkeep's graph may be gone, so stand-ins lead to the tables. */
static float *count_own_loads(const struct routes *routes, unsigned threads)
{
    const struct upkeep *upkeep = routes->upkeep;
    struct graph graph = *upkeep->graph;
    graph.switches = xmemdup(graph.switches, graph.switch_count * sizeof *graph.switches);
    struct node *nodes = NEW_ARRAY(struct node, graph.switch_count);
    for (uint32_t at = 0; at < graph.switch_count; at++) {
        nodes[at].id = upkeep->switches[at].id;
        nodes[at].guid = upkeep->switches[at].guid;
        nodes[at].port_count = upkeep->switches[at].port_count;
        graph.switches[at].node = &nodes[at];
    }
    float *loads = count_loads(&graph, routes, threads);
    free(nodes);
    free(graph.switches);
    return loads;
}

const float *upkeep_loads(const struct routes *routes, unsigned threads)
{
    struct upkeep *upkeep = (struct upkeep *)routes->upkeep;
    if (!upkeep->loads) {
        float *loads = count_own_loads(routes, threads), *none = NULL;
        if (!atomic_compare_exchange_strong(&upkeep->loads, &none, loads))
            free(loads); /* another thread was first */
    }
    return upkeep->loads;
}

void routes_prepare_for_repair(const struct map *map)
{
    if (map->routes && map->routes->upkeep)
        upkeep_loads(map->routes, upkeep_threads(map));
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
