/* An update is a local repair if one will do. It falls back on a cold start, and then on adoption.
 */
#include "routing/fixed_switch.h"
#include "routing/live/adopt.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/drain.h"
#include "routing/live/foresight.h"
#include "routing/live/local.h"
#include "routing/live/request.h"
#include "routing/live/unblock.h"
#include "routing/live/upkeep.h"

static const struct routes *recompute(const struct reroute_request *request,
                                      const struct routes *previous, struct change *change,
                                      struct error *error)
{
    struct error why;
    const struct routes *routes = cold_routes(request, &change->warnings, &why);
    if (routes) {
        change_measure(change, CHANGE_RECOMPUTED, previous, routes);
        return routes;
    }
    /* What the switches hold has no loop with the fixed ones among them, and one VL is safe with
     * any SLs. */
    if (map_has_fixed_switch(request->map) && !request_is_cancelled(request))
        routes = adopt_tables(request, NULL, change, NULL);
    if (!routes) {
        error_set(error, 0, "%s", why.text);
        return NULL;
    }
    change_explain(change, "the present tables were repaired for one VL, since %s", why.text);
    ((struct upkeep *)routes->upkeep)->is_stand_in = true; /* nobody else has seen it yet */
    return routes;
}

static const struct routes *repair(const struct reroute_request *request,
                                   const struct routes *previous, struct change *change,
                                   struct error *error)
{
    if (previous->upkeep->is_stand_in && !map_has_fixed_switch(request->map))
        return recompute(request, previous, change, error);
    struct local_repair order = {.request = request, .from = previous};
    const struct routes *routes = local_repair_run(&order, change);
    if (routes)
        return change->is_drain && !routes->upkeep->blocked
                   ? drain_choose(request, previous, routes, change)
                   : routes;
    if (request_is_cancelled(request))
        return NULL;
    routes = recompute(request, previous, change, error);
    if (order.failure.text[0] && !change->reason[0])
        change_explain(change, "all routes were computed again, since %s", order.failure.text);
    return routes;
}

/* Routes with no upkeep come from another process, and may be a step ahead of the map or behind. */
static const struct routes *resume(const struct reroute_request *request, struct change *change,
                                   struct error *error)
{
    const struct routes *copy = request->map->routes, *routes = NULL;
    if (routes_can_be_repaired(copy)) {
        routes = adopt_tables(request, copy, change, NULL);
    } else {
        const struct routes *sound = adopt_copy(request, copy);
        routes = sound ? repair(request, sound, change, error) : NULL;
        shared_unref(sound);
    }
    return routes ? routes : recompute(request, NULL, change, error);
}

const struct routes *routes_update(const struct reroute_request *request, struct change *change,
                                   struct error *error)
{
    const struct routes *previous = request->map->routes;
    const struct routes *foreseen = foresight_recall(request, change);
    if (foreseen)
        return foreseen;
    *change = (struct change){0};
    const struct routes *routes = !previous          ? recompute(request, NULL, change, error)
                                  : previous->upkeep ? repair(request, previous, change, error)
                                                     : resume(request, change, error);
    return request_finish(request, unblock(request, routes, change), error);
}
