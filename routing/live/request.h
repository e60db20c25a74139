/* What every reroute needs of its request. */
#pragma once

#include "routing/live/live.h"

/* The threads that the map's policy allows. */
unsigned request_threads(const struct reroute_request *request);

/* Shows the watchdog that routing makes progress, and tells whether to give up. */
bool request_is_cancelled(const struct reroute_request *request);

/* Passes the routes on. If the request was cancelled they may be unsound, so it drops them. */
const struct routes *request_finish(const struct reroute_request *request,
                                    const struct routes *routes, struct error *error);
