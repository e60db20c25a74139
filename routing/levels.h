/* The levels of a fat tree, found from the graph alone, however imperfect the tree is. */
#pragma once

#include "routing/graph.h"

struct levels {
    int *heights; /* by switch: a channel to a greater height leads up. Leaves are at 0 */
    int top;      /* the greatest height */
    /* Switches at one height are alike, with no sideways links or hosts on spines. */
    bool is_regular;
    uint32_t *order; /* the switches, in an order for ranking_up_down; the first is a leaf */
};

/* NULL if the fabric is nothing like a tree. */
struct levels *levels_find(const struct graph *graph);
void levels_free(struct levels *levels);

static inline bool levels_lead_up(const struct levels *levels, const struct channel *channel)
{
    return levels->heights[channel->to] > levels->heights[channel->from];
}
