/* The traffic that all hosts send to one LID, summed along the tree that its routes form. */
#pragma once

#include "routing/graph.h"

struct flow {
    const struct graph *graph;
    uint32_t *outputs; /* by switch, for the caller to fill: a channel, or NO_INDEX */
    uint32_t *sources; /* by switch: the hosts whose routes start at it or pass through it */
    uint32_t *order;   /* switches, each before the one that it sends to */
    uint32_t count;    /* in `order`, which leaves out the switches on a forwarding loop */
    uint32_t *waiting;
};

struct flow *flow_new(const struct graph *graph);
void flow_free(struct flow *flow);

/* Fills `order` and `count` from `outputs`. */
void flow_sort(struct flow *flow);
/* Fills `sources` from `outputs` and `order`. */
void flow_sum(struct flow *flow);
