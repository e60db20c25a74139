/*
 * Steering lays the paths of the jobs' flows over the plain routes, which are those that Weft would
 * have with no jobs. The baseline tells what the plain entries were, so a job leaves nothing
 * behind.
 */
#pragma once

#include "routing/live/schedule.h"

/* For tables that are being adopted, and may have been steered for these jobs. A shared block. */
const struct steering *steering_adopt(const struct jobs *jobs);

/* As schedule_begin, but to `goal` with the paths of request->jobs laid over it. */
const struct routes *steer_toward(const struct reroute_request *request, enum purpose purpose,
                                  const struct routes *goal, struct change *change,
                                  struct error *error);

/* The plain routes under map->routes, which must be up to date with the map. */
const struct routes *steer_take_back(const struct reroute_request *request);
