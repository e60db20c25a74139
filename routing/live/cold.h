/* The routes of a cold start, made ready for a life of repairs. */
#pragma once

#include "routing/live/live.h"
#include "routing/routes.h"

/*
 * What the policy's engines give, with a multicast tree and upkeep, and fitted to the switches that
 * are fixed. NULL if none can route, or the result does not fit.
 */
const struct routes *cold_routes(const struct reroute_request *request, struct warnings *warnings,
                                 struct error *error);

/* Whether one VL and a reserved tree make the routes safe, which local repair depends on. */
static inline bool routes_can_be_repaired(const struct routes *routes)
{
    return routes->has_tree && !routes->uses_sls && !routes->credit_loop;
}

/* Whether the routes record their tree in the tables. An engine asked for by name must not. */
bool routes_are_signed(const struct routes *routes);
