/* The lengths of the up-then-down routes between all pairs of switches, and their output ports. */
#pragma once

#include "routing/graph.h"

struct distances {
    const struct graph *graph;
    uint32_t *positions; /* of each switch in the order */
    size_t stride;       /* a row has this many bytes: one for each target, then padding */
    uint8_t *rows;       /* by switch */
};

/* `order` is as for ranking_up_down. NULL if some route is longer than 100 hops or so. */
struct distances *distances_new(const struct graph *graph, const uint32_t *order);
void distances_free(struct distances *distances);

/*
 * Whether a channel is on a shortest route to a target switch. Every switch has such an output
 * port, and whichever of them each one takes, the routes go up and then down.
 */
bool distances_allow(const struct distances *distances, uint32_t channel, uint32_t target);

/*
 * The same for all the output ports of a switch and all targets: `words` words for each of `stride`
 * targets, with a bit for each output port.
 */
void distances_list_outputs(const struct distances *distances, uint32_t at, unsigned words,
                            uint64_t *sets);
