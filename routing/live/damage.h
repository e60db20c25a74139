/* What a change in the map has broken: the old graph is compared with the new one, by GUID. */
#pragma once

#include "routing/live/repair.h"

struct damage {
    const struct graph *old;
    uint32_t *was;          /* by switch: its place in the old graph, or NO_INDEX */
    uint32_t *old_channels; /* by channel: likewise */
    struct turns *turns;    /* those of the old routes that carry over, until a guard takes them */

    bool lost, gained; /* a link */
    bool failed;       /* a link that was lost carries no traffic any more */
    bool renumbered, has_new_lids;
    bool fixed_differs; /* a fixed switch does not hold what the old routes have */
    bool was_freed;     /* a switch is no longer fixed */
};

/*
 * Begins a repair with the tables of routes that have upkeep. Entries that leave by a link that is
 * gone or new become holes, and a LID that is new or has moved becomes suspect. The caller owns
 * repair->routes, and destroys the repair.
 */
struct damage damage_find(struct repair *repair, const struct reroute_request *request,
                          const struct graph *graph, const struct routes *from);
void damage_destroy(struct damage *damage);

/* The old order of the channels, with the new ones added, for the caller to free. */
uint32_t *damage_carry_order(const struct damage *damage, const struct graph *graph,
                             const uint32_t *old_order);
/* The same for loads. A new channel has none. */
float *damage_carry_loads(const struct damage *damage, const struct graph *graph,
                          const float *old_loads);
