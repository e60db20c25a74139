/* What a routing must remember in order to be repaired and settled. It is a shared block. */
#pragma once

#include "routing/routes.h"

struct switch_identity {
    uint64_t guid;
    uint32_t id;
    uint8_t port_count;
};

struct upkeep {
    struct graph *graph; /* that the routes were made for. Its map and nodes may be gone */
    struct switch_identity *switches; /* those of the graph */
    float *_Atomic loads;             /* see upkeep_loads */
    uint32_t table_size;              /* of every table */

    /* The last routes that were computed or adopted, or NULL if these are they. */
    const struct routes *baseline;
    unsigned steps_aside; /* not 0 if the routes are a step on the way to a drain */
    bool foreign;
    bool is_settled; /* they were computed or settled for this very graph */
};

/* Gives an editable routing its upkeep, which takes over the graph and the loads, if any. */
struct upkeep *upkeep_attach(struct routes *routes, struct graph *graph, float *loads);

/* By channel: about how many host routes cross it. The first call may have to count them. */
const float *upkeep_loads(const struct routes *routes, unsigned threads);

/* The host routes on each channel, for the caller to free. */
float *upkeep_measure_loads(const struct graph *graph, const struct routes *routes);

/* The threads that the map's policy allows. */
unsigned upkeep_threads(const struct map *map);
