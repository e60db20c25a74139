/* The choice among repairs for a link that still works. */
#pragma once

#include "routing/live/live.h"

/*
 * Takes over the first repair of a drain, which `change` describes. Returns it, or another whose
 * plan interrupts fewer routes.
 */
const struct routes *drain_choose(const struct routes *previous, const struct map *map,
                                  const struct routes *first, struct change *change);
