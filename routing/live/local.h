/* One attempt at a local repair, with nothing to fall back on. */
#pragma once

#include "routing/live/evict.h"
#include "routing/live/live.h"

struct local_repair {
    const struct reroute_request *request;
    const struct routes *from; /* with upkeep. It need not be what the switches hold */

    /* Optional. */
    const struct routes *model; /* load is spread toward this, and the result is a new baseline */
    unsigned variant;           /* see struct repair */
    bool avoids_fixed;          /* likewise */
    bool is_patient;            /* it never gives up in favour of a cold start */
    bool seeks_tree;            /* `from` has none. Its tables may hold the record of one */
    bool ignores_credit_loops;  /* the result is one that cannot be repaired, and says if it has one
                                 */

    /* Results. */
    enum eviction eviction;
    struct error failure;
};

/*
 * Brings the routes up to date with the map, and has the verifier pass them. NULL if it does not,
 * if only a cold start will do, or if the request is cancelled.
 */
const struct routes *local_repair_run(struct local_repair *order, struct change *change);
