/* Remedies for hosts that have a path, but no route, because of the turns of fixed switches. */
#pragma once

#include "routing/live/live.h"

/*
 * Takes over new routes, which `change` describes, or NULL. Returns them, or others that block
 * fewer hosts. If some stay blocked it names links to drop, provided that this would help.
 */
const struct routes *unblock(const struct reroute_request *request, const struct routes *routes,
                             struct change *change);
