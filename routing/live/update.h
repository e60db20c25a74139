/* Local repair with nothing to fall back on. */
#pragma once

#include "routing/live/live.h"

/*
 * As routes_update, for routes with upkeep, but NULL where that would start from cold. With a
 * `model` the result is also spread toward it, and is a new baseline.
 */
const struct routes *update_locally(const struct routes *previous, const struct map *map,
                                    const struct routes *model, struct change *change);

/* The same with no model. Each variant but 0 rejoins the spanning tree with other links. */
const struct routes *update_variant(const struct routes *previous, const struct map *map,
                                    unsigned variant, struct change *change);
