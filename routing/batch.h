/*
 * The cheapest up-then-down routes to several targets at once, and their load. A ranking puts the
 * switches in an order, so two scans of them do the work of a search, on all targets in one vector.
 */
#pragma once

#include "routing/ranking.h"

enum { BATCH_SIZE = 8 };

struct batch {
    const struct graph *graph;
    uint32_t *costs; /* by channel, for the caller to fill, within the range of search.h */
    /* By switch, then by target: a channel, or channel_count at the target itself. */
    uint32_t (*outputs)[BATCH_SIZE];
    struct batch_work *work;
};

/* Borrows both. */
struct batch *batch_new(const struct graph *graph, const struct ranking *ranking);
void batch_free(struct batch *batch);

/* Fills `outputs` with routes from all switches to each of BATCH_SIZE target switches. */
void batch_search(struct batch *batch, const uint32_t *targets);

/*
 * Adds the routes of all hosts along `outputs`, which must follow the ranking, to `loads`: for each
 * target so many `times` over. `loads` is by channel, with one spare at the end.
 */
void batch_carry(struct batch *batch, const int *times, uint32_t *loads);
