/* The choice among repairs for a link that still works. */
#pragma once

#include "routing/live/live.h"

/*
 * Takes over the first repair of a drain, which `change` describes. Returns it, or another whose
 * plan interrupts fewer routes, or a lossless step after which one will.
 */
const struct routes *drain_choose(const struct reroute_request *request,
                                  const struct routes *previous, const struct routes *first,
                                  struct change *change);
