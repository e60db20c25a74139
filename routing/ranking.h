/*
 * A rank for each channel. Routes that only ever turn into a channel of higher rank cannot form a
 * credit loop. A ranking comes with a spanning tree all of whose turns rise, so every switch can
 * reach every other, and multicast can use any part of that tree.
 */
#pragma once

#include "routing/routes.h"

struct ranking {
    uint32_t *ranks;   /* by channel; all below NO_INDEX */
    uint32_t *parents; /* by switch: its channel toward the root of the tree; NO_INDEX there */
    uint32_t *order;   /* the switches, as ranking_up_down was given them */
};

/*
 * Up, then down: a channel leads up if it goes to a switch that comes earlier in `order`.
 * Each switch but the first must have an earlier neighbour.
 */
struct ranking *ranking_up_down(const struct graph *graph, const uint32_t *order);
void ranking_free(struct ranking *ranking);

/* Records the spanning tree in an editable routing whose routes all follow the ranking. */
void ranking_reserve_tree(const struct ranking *ranking, const struct graph *graph,
                          struct routes *routes);
