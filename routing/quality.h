/* How well a routing carries traffic between host ports, to their base LIDs. */
#pragma once

#include "routing/routes.h"

enum { QUALITY_PERMUTATIONS = 200 };

struct quality_request {
    const struct graph *graph;
    const struct routes *routes;
    unsigned permutations; /* for the bandwidth; 0 leaves it out */
    bool count_rates;      /* otherwise all links are taken as equally fast */
    unsigned threads;
    const atomic_bool *cancel; /* may be NULL. If it is set, the result means nothing */
};

struct quality {
    uint64_t worst_load;    /* the most routes on one channel */
    uint32_t worst_channel; /* NO_INDEX if none carries any */
    double mean_hops;       /* the channels on a route */
    unsigned most_hops;
    /*
     * Each host sends to one host by a seeded random permutation, and a flow gets 1/n, where n is
     * the most flows on any channel of its route. This is the mean over all flows. With rates
     * counted, a flow gets its least share of any channel's rate, as a fraction of the rate of its
     * slower host and at most 1. A flow that is not delivered gets 0, and one to its own source 1.
     */
    double bandwidth;
};

struct quality quality_measure(const struct quality_request *request);
/* The bandwidth alone. */
double quality_bandwidth(const struct quality_request *request);

/* The number of host-to-host routes on each channel, for the caller to free. */
uint64_t *quality_measure_loads(const struct quality_request *request);

static inline uint64_t *quality_loads(const struct graph *graph, const struct routes *routes,
                                      unsigned threads)
{
    return quality_measure_loads(
        &(struct quality_request){.graph = graph, .routes = routes, .threads = threads});
}
