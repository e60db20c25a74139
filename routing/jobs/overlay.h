/* Tables into which the paths of flows are written, and out of which they are taken again. */
#pragma once

#include "routing/acyclic.h"
#include "routing/jobs/traffic.h"

enum { LID_SET_WORDS = (MAX_UNICAST_LID + 1) / 64 };

struct overlay {
    const struct graph *graph;
    struct routes *routes; /* editable */
    struct turns *turns;   /* a superset of those of its tables */
    struct acyclic *acyclic;
};

/* Begins from routes that are safe on one VL, whose turns follow `order`. It borrows the graph. */
struct overlay overlay_new(const struct graph *graph, const struct routes *routes,
                           const uint32_t *order);
/* Returns the routes. Each table that equals the one in `held` is the same block. */
struct routes *overlay_finish(struct overlay *overlay, const struct routes *held);

/*
 * Gives the entries for these LIDs the values that they have in `model`, wherever its route still
 * works and is safe. Adds to `unfinished` the LIDs that it changed, and those that nobody owns now.
 */
void overlay_take_back(struct overlay *overlay, const struct routes *model, const uint64_t *lids,
                       uint64_t *unfinished);

/* Finds paths for the flows, as near as can be to those in `held`, and writes them. See
 * placement_run. */
void overlay_lay(struct overlay *overlay, struct traffic *traffic, const struct routes *held,
                 bool may_disturb, const atomic_bool *cancel);
