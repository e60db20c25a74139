/* An update that was worked out ahead, to check an order, and is kept for carrying it out. */
#pragma once

#include "routing/live/live.h"

/* A shared block. NULL if the update depends on more of the request than its map. */
const struct foresight *foresight_new(const struct map *map, const struct routes *routes,
                                      const struct change *change);
/* The routes that were foreseen, or NULL if there is no foresight or it was for another map. */
const struct routes *foresight_recall(const struct reroute_request *request, struct change *change);
