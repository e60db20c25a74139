/* The lengths of the shortest routes between all pairs of switches, whatever turns they take. */
#pragma once

#include "routing/graph.h"

enum { HOPS_FAR = 0x7e00 };

struct hops {
    const struct graph *graph;
    uint8_t *weights; /* by channel: the hops that it counts for */
    size_t stride;
    int16_t *rows; /* by switch, then by target; HOPS_FAR stands for anything longer */
};

/* Takes over `weights`. With NULL every channel is one hop. */
struct hops *hops_new(const struct graph *graph, uint8_t *weights);
void hops_free(struct hops *hops);

static inline int16_t *hops_from(const struct hops *hops, uint32_t at)
{
    return &hops->rows[at * hops->stride];
}

/* An output_lister (see deal.h) for the shortest routes. Its context is a struct hops. */
void hops_list_outputs(const void *context, uint32_t at, unsigned words, uint64_t *sets);
