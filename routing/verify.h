/*
 * The verifier. It trusts nothing but the graph and the tables, so it judges the tables of any
 * engine or of another SM alike. A table may be short or missing.
 */
#pragma once

#include "routing/turns.h"

struct verify_request {
    const struct graph *graph;
    const struct routes *routes;
    bool hosts_only; /* judge only the traffic from host ports to host ports */
    bool with_tree;  /* count the turns of the routing's spanning tree as used, if it has one */
    unsigned threads;
    const atomic_bool *cancel; /* may be NULL. If it is set, the verdict means nothing */
};

struct verdict {
    /* Pairs of a source switch and a LID: the route ends in the wrong place, or never ends. */
    uint64_t unreachable, looping;
    struct error fault;               /* the first such route, or empty */
    uint32_t fault_lid, fault_switch; /* its LID, and where it goes wrong */

    uint32_t credit_loop_length; /* in links; 0 if there is no credit loop */
    struct error credit_loop;    /* its links in order, or empty */
};

/* If `used` is not NULL it receives the turns that the traffic takes, for the caller to free. */
struct verdict verify_routes(const struct verify_request *request, struct turns **used);

/* Names the links of a cycle that turns_sort has found. */
void verify_describe_cycle(const struct turns *turns, const uint32_t *cycle, uint32_t length,
                           struct error *description);

static inline bool verdict_delivers(const struct verdict *verdict)
{
    return !verdict->unreachable && !verdict->looping;
}

static inline bool verdict_is_sound(const struct verdict *verdict)
{
    return verdict_delivers(verdict) && !verdict->credit_loop_length;
}
