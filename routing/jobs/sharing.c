#include "routing/jobs/sharing.h"

#include <math.h>
#include <sys/param.h>

#include "routing/jobs/traffic.h"

enum fate { ABSENT, BROKEN, DELIVERED };

struct hop {
    uint32_t link; /* a channel; or past those, two for each endport */
    struct port_ref port;
    float utilisation; /* by this flow alone */
};

struct tracer {
    struct graph *graph;
    VECTOR(struct hop) hops; /* of the last flow */
    float *utilisations;     /* by link */
};

static struct tracer tracer_new(const struct map *map)
{
    struct graph *graph = graph_build(map);
    return (struct tracer){
        graph, .utilisations = NEW_ARRAY(float, graph->channel_count + 2 * graph->endport_count)};
}

static void tracer_destroy(struct tracer *tracer)
{
    graph_free(tracer->graph);
    VECTOR_FREE(&tracer->hops);
    free(tracer->utilisations);
}

static uint32_t link_from(const struct graph *graph, const struct endport *endport)
{
    return graph->channel_count + 2 * (uint32_t)(endport - graph->endports);
}

static enum fate trace(struct tracer *tracer, const struct job_flow *flow)
{
    const struct graph *graph = tracer->graph;
    struct flow_ends ends;
    tracer->hops.count = 0;
    if (!traffic_find_ends(graph, flow, &ends))
        return ABSENT;
    VECTOR_PUSH(&tracer->hops, (struct hop){link_from(graph, ends.from), ends.from->ref,
                                            ends.mbps / endport_mbps(ends.from)});
    for (uint32_t at = ends.from->home; at != NO_INDEX;) {
        unsigned port = node_out_port(graph->switches[at].node, ends.to->lid);
        struct port_ref output = port_ref(graph->switches[at].id, port);
        if (at == ends.to->home && port == ends.to->home_port) {
            VECTOR_PUSH(&tracer->hops, (struct hop){link_from(graph, ends.to) + 1, output,
                                                    ends.mbps / endport_mbps(ends.to)});
            break;
        }
        uint32_t channel = graph_channel_at(graph, at, port);
        if (channel == NO_INDEX || tracer->hops.count > graph->switch_count)
            return BROKEN;
        VECTOR_PUSH(&tracer->hops, (struct hop){channel, output,
                                                ends.mbps / (float)graph->channels[channel].mbps});
        at = graph->channels[channel].to;
    }
    return DELIVERED;
}

static struct job_share measure_job(struct sharing *sharing, struct tracer *tracer,
                                    const struct cluster_job *job, uint32_t index)
{
    struct job_share share = {.least = 1};
    float worst = 1;
    for (uint32_t i = 0, in_ring = 0; i < job->flow_count; i++) {
        enum fate fate = trace(tracer, &job->flows[i]);
        share.absent_flows += fate == ABSENT;
        share.broken_flows += fate == BROKEN;
        in_ring += fate != ABSENT;
        worst = fate == BROKEN ? INFINITY : worst;
        VECTOR_FOR_EACH(hop, &tracer->hops) {
            worst = MAX(worst, tracer->utilisations[hop->link]);
            VECTOR_PUSH(&sharing->crossings,
                        (struct crossing){hop->port, index, tracer->utilisations[hop->link]});
        }
        if (i + 1 < job->flow_count && job->flows[i + 1].ring == job->flows[i].ring)
            continue;
        double pace = exceeds(worst, 1) ? 1.0 / worst : 1;
        share.mean += pace * in_ring;
        share.least = MIN(share.least, pace);
        in_ring = 0;
        worst = 1;
    }
    uint32_t count = job->flow_count - share.absent_flows;
    share.mean = count ? share.mean / count : 1;
    return share;
}

static int compare_crossings(const void *left, const void *right)
{
    const struct crossing *a = left, *b = right;
    uint32_t x = (uint32_t)a->port.node << 8 | a->port.port,
             y = (uint32_t)b->port.node << 8 | b->port.port;
    return x != y ? COMPARE(x, y) : COMPARE(a->job, b->job);
}

struct sharing sharing_measure(const struct map *map, const struct jobs *jobs)
{
    struct sharing sharing = {.shares = NEW_ARRAY(struct job_share, jobs_count(jobs))};
    struct tracer tracer = tracer_new(map);
    for (size_t i = 0; i < jobs_count(jobs); i++)
        FOR_EACH_FLOW(flow, jobs->items[i])
            if (trace(&tracer, flow) == DELIVERED)
                VECTOR_FOR_EACH(hop, &tracer.hops)
                    tracer.utilisations[hop->link] += hop->utilisation;
    double flows = 0;
    for (size_t i = 0; i < jobs_count(jobs); i++) {
        struct job_share share = sharing.shares[i] =
            measure_job(&sharing, &tracer, jobs->items[i], i);
        sharing.mean += share.mean * (jobs->items[i]->flow_count - share.absent_flows);
        flows += jobs->items[i]->flow_count - share.absent_flows;
    }
    sharing.mean = flows > 0 ? sharing.mean / flows : 1;
    VECTOR_SORT(&sharing.crossings, compare_crossings);
    tracer_destroy(&tracer);
    return sharing;
}

void sharing_destroy(struct sharing *sharing)
{
    free(sharing->shares);
    VECTOR_FREE(&sharing->crossings);
}

const struct job_flow *sharing_find_broken_flow(const struct map *map,
                                                const struct cluster_job *job)
{
    struct tracer tracer = tracer_new(map);
    const struct job_flow *flow = job->flows, *end = flow + job->flow_count;
    while (flow < end && trace(&tracer, flow) == DELIVERED)
        flow++;
    tracer_destroy(&tracer);
    return flow < end ? flow : NULL;
}
