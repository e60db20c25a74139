/* What a routing must remember in order to be repaired and settled. It is a shared block. */
#pragma once

#include "routing/live/live.h"
#include "routing/routes.h"

struct upkeep {
    struct graph *graph;  /* that the routes were made for, detached from its map */
    float *_Atomic loads; /* see upkeep_loads */
    uint32_t *order;      /* of the channels, which all the stored turns follow; or NULL */
    uint32_t table_size;  /* of the largest table */

    /* The last routes that were computed or adopted, or NULL if these are they. */
    const struct routes *baseline;
    bool is_settled;  /* they were computed or settled for this very graph */
    bool is_stand_in; /* for those of the policy's engine, which do not fit the fixed switches */

    const struct steering *steering; /* NULL if no entry was moved for a job; see steer.h */
    bool is_steered;                 /* for this very graph, and no repair has followed */

    uint64_t unreachable; /* as in struct change */
    /* Those of them that start at a switch that can be written, and for which there is a path. */
    uint64_t blocked;
    bool has_lost_routes; /* some of them once worked, as against those of hosts that are new */
    bool stays_blocked;   /* no remedy for that was found */

    unsigned steps_aside; /* not 0 if the routes are a step on the way to a drain */
    /* Not NULL if they are a step of an optional change, after so many of its writes. */
    const struct schedule *schedule;
    size_t writes_done;
};

/* Gives an editable routing its upkeep, which takes over the graph and detaches it. */
struct upkeep *upkeep_attach(struct routes *routes, struct graph *graph);

/*
 * By channel: about how many host routes cross it. The first call may have to count them, and
 * returns NULL if the request is cancelled meanwhile.
 */
const float *upkeep_loads(const struct routes *routes, const struct reroute_request *request);

/* The host routes on each channel, for the caller to free. */
float *upkeep_measure_loads(const struct graph *graph, const struct routes *routes,
                            const struct reroute_request *request);
