/* Plans that are made only to see what they would do. */
#pragma once

#include "routing/live/live.h"
#include "routing/live/plan.h"

/*
 * As plan_new, but it can be cancelled, and its stages then mean nothing. With `keeps_tree` all of
 * the multicast tree of map->routes stays in use and no entry is cleared, so the plan may end
 * early.
 */
struct plan *rehearsal_new(const struct reroute_request *request, const struct routes *routes,
                           bool keeps_tree);

/*
 * Gives an editable copy of the plan's routes the turns and the pieces of tree that are safe
 * throughout the present stage. False if the plan makes no such promise.
 */
bool rehearsal_store_stage(const struct plan *plan, struct routes *copy);

/* The entries that a plan would interrupt, counted until there are `enough`. */
uint64_t rehearse(const struct reroute_request *request, const struct routes *routes,
                  uint64_t enough);

/* The map as it will be once the switches hold these routes. */
struct map *rehearsal_map_holding(const struct map *map, const struct routes *routes);
