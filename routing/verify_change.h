/*
 * The verifier for routes on one VL that differ little from some that it has passed. It is told
 * nothing of what changed or why, and its work follows the difference.
 *
 * Routes pass if the turns that they store have no cycle and include those of their spanning tree
 * and of every entry, and if every dead end is at a switch that admits to one. Then there is no
 * forwarding or credit loop, and a route can fail only at such a switch.
 */
#pragma once

#include "routing/routes.h"

struct change_check {
    const struct graph *graph, *old_graph; /* the old one may be detached */
    const struct routes *routes, *old_routes;
    bool is_step; /* part of the way to other routes: dead ends are allowed, and a tree in pieces */
    const atomic_bool *cancel; /* may be NULL. Cancelled routes do not pass */
};

struct change_proof {
    uint64_t entries; /* that differ, in the switches that kept their node ids */
    uint32_t
        *order; /* the channels, so that every turn leads to a later one. The caller frees it */
};

/* True, with a proof, or false with the fault. The graph has at least one switch. */
bool verify_change(const struct change_check *check, struct change_proof *proof,
                   struct error *error);
