#include "routing/jobs/traffic.h"

#include <string.h>
#include <sys/param.h>

static const struct endport *endport_with(const struct graph *graph, uint64_t guid)
{
    const struct port *port = map_port(graph->map, map_find_port(graph->map, guid));
    const struct endport *endport = port ? graph_owner(graph, port->lid) : NULL;
    return endport && endport->guid == guid ? endport : NULL;
}

bool traffic_find_ends(const struct graph *graph, const struct job_flow *flow,
                       struct flow_ends *ends)
{
    ends->from = endport_with(graph, flow->from);
    ends->to = endport_with(graph, flow->to);
    if (!ends->from || !ends->to)
        return false;
    ends->mbps = flow->weight * MIN(endport_mbps(ends->from), endport_mbps(ends->to));
    return true;
}

/* `firsts` is by LID: a flow to it, or NO_INDEX. */
static void add_flow(struct traffic *traffic, struct steered_flow flow, uint32_t *firsts)
{
    uint32_t first = firsts[flow.lid], index = traffic->flows.count;
    flow.next_to_lid = firsts[flow.lid] = index;
    if (first != NO_INDEX) {
        uint32_t other = firsts[flow.lid] = first;
        do {
            if (traffic->flows.items[other].source == flow.source) {
                traffic->flows.items[other].mbps += flow.mbps;
                return;
            }
        } while ((other = traffic->flows.items[other].next_to_lid) != first);
        flow.next_to_lid = traffic->flows.items[first].next_to_lid;
        traffic->flows.items[first].next_to_lid = index;
    }
    VECTOR_PUSH(&traffic->flows, flow);
    traffic->rings.items[flow.ring].flow_count++;
}

/* The utilisation of a host's link, in each direction. */
struct host_use {
    float sent, received;
};

static struct host_use *measure_hosts(const struct graph *graph, const struct jobs *jobs)
{
    struct host_use *uses = NEW_ARRAY(struct host_use, graph->endport_count);
    struct flow_ends ends;
    for (size_t i = 0; i < jobs_count(jobs); i++)
        FOR_EACH_FLOW(flow, jobs->items[i])
            if (traffic_find_ends(graph, flow, &ends)) {
                uses[ends.from - graph->endports].sent += ends.mbps / endport_mbps(ends.from);
                uses[ends.to - graph->endports].received += ends.mbps / endport_mbps(ends.to);
            }
    return uses;
}

static void add_job(struct traffic *traffic, const struct cluster_job *job, bool is_new,
                    const struct host_use *hosts, uint32_t *firsts)
{
    const struct endport *endports = traffic->graph->endports;
    FOR_EACH_FLOW(flow, job) {
        if (flow == job->flows || flow->ring != flow[-1].ring)
            VECTOR_PUSH(&traffic->rings, (struct steered_ring){.first_flow = traffic->flows.count,
                                                               .limit = 1,
                                                               .least_limit = 1,
                                                               .is_new = is_new});
        struct steered_ring *ring = &traffic->rings.items[traffic->rings.count - 1];
        struct flow_ends ends;
        if (!traffic_find_ends(traffic->graph, flow, &ends))
            continue;
        float busiest = MAX(hosts[ends.from - endports].sent, hosts[ends.to - endports].received);
        ring->limit = ring->least_limit = exceeds(busiest, ring->limit) ? busiest : ring->limit;
        ring->size++;
        ring->has_small_flows |= flow->weight < 1;
        if (ends.from->home != ends.to->home)
            add_flow(traffic,
                     (struct steered_flow){.source = ends.from->home,
                                           .home = ends.to->home,
                                           .lid = ends.to->lid,
                                           .ring = traffic->rings.count - 1,
                                           .mbps = ends.mbps},
                     firsts);
    }
}

struct traffic traffic_new(const struct graph *graph, const struct jobs *jobs,
                           const struct jobs *placed)
{
    struct traffic traffic = {.graph = graph,
                              .heights = graph_heights(graph),
                              .uses = NEW_ARRAY(struct channel_use, graph->channel_count)};
    struct host_use *hosts = measure_hosts(graph, jobs);
    uint32_t *firsts = NEW_ARRAY(uint32_t, graph->lid_limit);
    memset(firsts, 0xff, graph->lid_limit * sizeof *firsts);
    for (int is_new = 0; is_new <= 1; is_new++)
        for (size_t i = 0; i < jobs_count(jobs); i++)
            if (jobs_include(placed, jobs->items[i]) != is_new)
                add_job(&traffic, jobs->items[i], is_new, hosts, firsts);
    free(firsts);
    free(hosts);
    return traffic;
}

void traffic_destroy(struct traffic *traffic)
{
    for (uint32_t channel = 0; channel < traffic->graph->channel_count; channel++)
        VECTOR_FREE(&traffic->uses[channel].flows);
    free(traffic->uses);
    free(traffic->heights);
    VECTOR_FREE(&traffic->flows);
    VECTOR_FREE(&traffic->rings);
}

/* Works a channel's load and limit out afresh, less one flow, so that no rounding error builds up.
 */
static void recount(struct traffic *traffic, uint32_t channel, uint32_t leaving)
{
    struct channel_use *use = &traffic->uses[channel];
    size_t kept = 0;
    use->mbps = 0;
    VECTOR_FOR_EACH(index, &use->flows) {
        if (*index == leaving)
            continue;
        const struct steered_flow *flow = &traffic->flows.items[*index];
        float limit = traffic->rings.items[flow->ring].limit;
        use->limit = kept ? MIN(use->limit, limit) : limit;
        use->mbps += flow->mbps;
        use->flows.items[kept++] = *index;
    }
    use->flows.count = kept;
}

void traffic_move(struct traffic *traffic, uint32_t flow, const struct flow_path *path)
{
    struct steered_flow *own = &traffic->flows.items[flow];
    float limit = traffic->rings.items[own->ring].limit;
    for (uint32_t hop = 0; hop < own->path.length; hop++)
        recount(traffic, own->path.channels[hop], flow);
    own->path = *path;
    for (uint32_t hop = 0; hop < path->length; hop++) {
        struct channel_use *use = &traffic->uses[path->channels[hop]];
        use->limit = use->flows.count ? MIN(use->limit, limit) : limit;
        use->mbps += own->mbps;
        VECTOR_PUSH(&use->flows, flow);
    }
}

void traffic_set_limit(struct traffic *traffic, uint32_t ring, float limit)
{
    struct steered_ring *own = &traffic->rings.items[ring];
    if (limit == own->limit)
        return;
    own->limit = limit;
    for (uint32_t flow = own->first_flow; flow < own->first_flow + own->flow_count; flow++) {
        const struct flow_path *path = &traffic->flows.items[flow].path;
        for (uint32_t hop = 0; hop < path->length; hop++)
            recount(traffic, path->channels[hop], NO_INDEX);
    }
}
