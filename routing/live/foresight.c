#include "routing/live/foresight.h"

#include "routing/live/upkeep.h"

struct foresight {
    const struct map *map;
    const struct routes *routes;
    struct change change;
};

static void release(void *block)
{
    struct foresight *foresight = block;
    shared_unref(foresight->map);
    shared_unref(foresight->routes);
}

const struct foresight *foresight_new(const struct map *map, const struct routes *routes,
                                      const struct change *change)
{
    /* Only routes that are blocked depend on `keeps_links`. */
    if (routes->upkeep->blocked)
        return NULL;
    struct foresight *foresight = shared_new(sizeof *foresight, release);
    *foresight = (struct foresight){shared_ref(map), shared_ref(routes), *change};
    return foresight;
}

const struct routes *foresight_recall(const struct reroute_request *request, struct change *change)
{
    const struct foresight *foresight = request->foresight;
    if (!foresight || !maps_are_alike(foresight->map, request->map))
        return NULL;
    *change = foresight->change;
    return shared_ref(foresight->routes);
}
