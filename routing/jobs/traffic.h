/*
 * The flows of all jobs, each on a path or not yet on one, and what that puts on each channel.
 *
 * A channel's utilisation is its load over its rate. A ring's limit is the utilisation that it puts
 * up with: 1 at line rate, 2 at half of that. A channel is overloaded if it exceeds the limit of
 * any ring on it.
 */
#pragma once

#include "core/base/vector.h"
#include "routing/graph.h"
#include "routing/jobs/jobs.h"

/* A flow whose route is longer is left where it is. */
enum { MOST_FLOW_HOPS = 31 };

struct flow_path {
    uint32_t length; /* 0 while the flow has no path */
    uint32_t channels[MOST_FLOW_HOPS];
};

/* All that one switch's hosts send to one LID, since tables cannot part that. */
struct steered_flow {
    uint32_t source, home; /* switches, which differ */
    uint32_t lid, ring;
    float mbps;
    uint32_t next_to_lid; /* the flows to one LID form a circle */
    struct flow_path path;
};

struct steered_ring {
    uint32_t first_flow, flow_count;
    uint32_t size; /* its flows, with those that need no link between switches */
    float limit;
    float least_limit; /* what the links of its hosts impose */
    bool is_new;       /* its flows have yet to be given links */
    bool has_small_flows;
};

struct channel_use {
    float mbps, limit; /* the least limit of its flows, if it has any */
    VECTOR(uint32_t) flows;
};

struct traffic {
    const struct graph *graph;
    uint32_t *heights; /* see graph_heights */
    VECTOR(struct steered_flow) flows;
    VECTOR(struct steered_ring) rings;
    struct channel_use *uses; /* by channel */
};

struct flow_ends {
    const struct endport *from, *to;
    float mbps; /* that it sends */
};

/* False if the graph lacks one of them. */
bool traffic_find_ends(const struct graph *graph, const struct job_flow *flow,
                       struct flow_ends *ends);

static inline float endport_mbps(const struct endport *endport)
{
    return endport->mbps ? (float)endport->mbps : 1;
}

/* No flow has a path yet, and each limit is the least. The rings of the `placed` jobs are not new.
 */
struct traffic traffic_new(const struct graph *graph, const struct jobs *jobs,
                           const struct jobs *placed);
void traffic_destroy(struct traffic *traffic);

/* Takes a flow off its path, if any, and puts it on another, which may be empty. */
void traffic_move(struct traffic *traffic, uint32_t flow, const struct flow_path *path);
void traffic_set_limit(struct traffic *traffic, uint32_t ring, float limit);

static inline float traffic_utilisation(const struct traffic *traffic, uint32_t channel,
                                        float more_mbps)
{
    return (traffic->uses[channel].mbps + more_mbps) /
           (float)traffic->graph->channels[channel].mbps;
}

/* Loads are sums of floats, so they are never quite exact. */
static inline bool exceeds(float utilisation, float limit)
{
    return utilisation > limit * 1.001F;
}

static inline bool traffic_is_overloaded(const struct traffic *traffic, uint32_t channel)
{
    return traffic->uses[channel].flows.count &&
           exceeds(traffic_utilisation(traffic, channel, 0), traffic->uses[channel].limit);
}

/* Whether a flow that has no path could be added to a channel without overloading it. */
static inline bool traffic_has_room(const struct traffic *traffic, uint32_t channel,
                                    const struct steered_flow *flow)
{
    const struct channel_use *use = &traffic->uses[channel];
    float utilisation = traffic_utilisation(traffic, channel, flow->mbps);
    return !exceeds(utilisation, traffic->rings.items[flow->ring].limit) &&
           !(use->flows.count && exceeds(utilisation, use->limit));
}
