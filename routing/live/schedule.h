/*
 * An optional change, cut into steps of a few hundred writes. Each step is a routing of its own
 * that the verifier has passed, so a repair can start from it and need not finish the rest.
 */
#pragma once

#include "routing/live/live.h"

enum purpose { FOR_SETTLING, FOR_REBALANCING, FOR_STEERING };

/*
 * Rehearses the way from map->routes, which the switches must hold, to `goal`, and returns the
 * first step of it. That may be the goal itself. NULL, with a message, if the way would interrupt
 * traffic and the request does not accept that. The change's scope and reason must be filled in.
 */
const struct routes *schedule_begin(const struct reroute_request *request, enum purpose purpose,
                                    const struct routes *goal, struct change *change,
                                    struct error *error);

/*
 * Whether something must be written before a new goal is worth computing: the next step of a
 * change that is under way, or an update, if map->routes lag behind the map or have not been
 * written. If so, `routes` is the result of the call.
 */
bool schedule_has_work(const struct reroute_request *request, enum purpose purpose,
                       const struct routes **routes, struct change *change, struct error *error);
