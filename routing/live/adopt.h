/* Repair that starts from the tables alone. */
#pragma once

#include "routing/live/live.h"

/*
 * Keeps whatever works and is safe in the tables that the switches hold. `origin`, if not NULL, is
 * the routing that they come from, which gives the engine's name and the spanning tree. NULL, with
 * a message, if they are not worth keeping or cannot be made safe.
 */
const struct routes *adopt_tables(const struct reroute_request *request,
                                  const struct routes *origin, struct change *change,
                                  struct error *error);

/* For a copy of routes that has no upkeep: the same routes with one. NULL unless they are sound. */
const struct routes *adopt_copy(const struct reroute_request *request, const struct routes *copy);
