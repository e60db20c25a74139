/* Local repair with nothing to fall back on. */
#pragma once

#include "routing/live/live.h"

/* As routes_update, for routes with upkeep, but NULL where that would start from cold. */
const struct routes *update_locally(const struct routes *previous, const struct map *map,
                                    struct change *change);
