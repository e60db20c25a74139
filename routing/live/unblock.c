/*
 * The remedies come in order of harm. The first takes transit traffic off the fixed switches, which
 * ends their turns. The second starts again from what the switches hold.
 *
 * What is left then comes of multicast, or of routes that have no way around a fixed switch. The
 * verifier is shown the routes that would serve the blocked hosts, and names the credit loop in
 * them. Repairs are then tried without one link of a fixed switch after another, those that
 * carry its multicast first.
 */
#include "routing/live/unblock.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/base/vector.h"
#include "core/map/draft.h"
#include "routing/fixed_switch.h"
#include "routing/live/adopt.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/local.h"
#include "routing/live/request.h"
#include "routing/live/upkeep.h"

enum { ENTRIES_TO_TRY = 1 << 28 }; /* in the tables of all the repairs that one search makes */

static bool is_better(const struct routes *routes, const struct routes *than)
{
    return routes && routes->upkeep->blocked < than->upkeep->blocked &&
           routes->upkeep->unreachable <= than->upkeep->unreachable;
}

/* Takes over both, and returns the better. */
static const struct routes *better_of(const struct routes *routes, const struct routes *other)
{
    bool prefers_other = is_better(other, routes);
    shared_unref(prefers_other ? routes : other);
    return prefers_other ? other : routes;
}

/* Takes over the routes. */
static const struct routes *avoid_transit(const struct reroute_request *request,
                                          const struct routes *routes)
{
    if (!routes || !routes->upkeep->blocked)
        return routes;
    struct change change;
    return better_of(routes,
                     local_repair_run(&(struct local_repair){request, routes, .avoids_fixed = true,
                                                             .is_patient = true},
                                      &change));
}

struct dropping {
    const struct reroute_request *request;
    struct map *map;           /* without the links that were chosen so far */
    const struct routes *best; /* for that map */
    int64_t repairs_left;
};

static struct map *map_without(const struct map *map, struct port_ref end)
{
    struct map *without = draft_from(map);
    struct port_ref peer = map_port(map, end)->peer;
    draft_unlink(without, end);
    draft_edit_port(without, end)->state = draft_edit_port(without, peer)->state = PORT_DOWN;
    return without;
}

/* NULL if the link is the only way to something. */
static const struct routes *try_without(struct dropping *dropping, const struct map *without)
{
    struct reroute_request request = {.map = without, .cancel = dropping->request->cancel};
    struct change change;
    const struct routes *routes = avoid_transit(
        &request,
        local_repair_run(&(struct local_repair){&request, dropping->best, .is_patient = true},
                         &change));
    dropping->repairs_left--;
    if (!routes ||
        routes->upkeep->graph->endport_count == dropping->best->upkeep->graph->endport_count)
        return routes;
    shared_unref(routes);
    return NULL;
}

static bool is_candidate(const struct graph *graph, const struct map *map,
                         const struct channel *link, bool is_flooded)
{
    const struct graph_switch *far = &graph->switches[link->to];
    return !graph->switches[link->from].is_fixed && far->is_fixed &&
           fixed_switch_floods(map, map_node(map, far->id), link->to_port) == is_flooded;
}

static uint64_t harm(const struct routes *routes)
{
    return routes->upkeep->blocked << 32 | routes->upkeep->unreachable;
}

/* Drops the link that leaves the fewest hosts blocked. Its node is NO_NODE if none can go. */
static struct port_ref drop_one(struct dropping *dropping)
{
    const struct graph *graph = dropping->best->upkeep->graph;
    const struct routes *best = NULL;
    struct port_ref chosen = port_ref(NO_NODE, 0);
    for (int is_flooded = 1;
         is_flooded >= 0 && !(best && best->upkeep->blocked < dropping->best->upkeep->blocked);
         is_flooded--)
        for (uint32_t channel = 0; channel < graph->channel_count && dropping->repairs_left > 0 &&
                                   !(best && !best->upkeep->blocked);
             channel++) {
            const struct channel *link = &graph->channels[channel];
            if (!is_candidate(graph, dropping->map, link, is_flooded))
                continue;
            struct port_ref end = port_ref(graph->switches[link->from].id, link->port);
            struct map *without = map_without(dropping->map, end);
            const struct routes *routes = try_without(dropping, without);
            bool is_best = routes && (!best || harm(routes) < harm(best));
            shared_unref(is_best ? best : routes);
            shared_unref(without);
            if (is_best) {
                best = routes;
                chosen = end;
            }
        }
    if (best) {
        struct map *without = map_without(dropping->map, chosen);
        shared_unref(dropping->map);
        shared_unref(dropping->best);
        dropping->map = without;
        dropping->best = best;
    }
    return chosen;
}

/* The hosts of switches that can be written must gain, and by more routes than they lose. */
static void choose_links(const struct reroute_request *request, const struct routes *routes,
                         struct change *change)
{
    const struct graph *graph = routes->upkeep->graph;
    struct dropping dropping = {request, draft_from(request->map), shared_ref(routes),
                                ENTRIES_TO_TRY / ((int64_t)graph->switch_count * graph->lid_limit) +
                                    1};
    uint64_t least = routes->upkeep->unreachable;
    for (unsigned count = 0; count < MOST_LINKS_TO_DROP && dropping.best->upkeep->blocked;
         count++) {
        change->links_to_drop[count] = drop_one(&dropping);
        if (!change->links_to_drop[count].node)
            break;
        if (dropping.best->upkeep->blocked < routes->upkeep->blocked &&
            dropping.best->upkeep->unreachable < least) {
            least = dropping.best->upkeep->unreachable;
            change->drop_count = count + 1;
        }
    }
    shared_unref(dropping.map);
    shared_unref(dropping.best);
}

static void propose_drops(const struct reroute_request *request, const struct routes *routes,
                          struct change *change)
{
    struct change unused;
    const struct routes *unsafe = local_repair_run(
        &(struct local_repair){request, routes, .is_patient = true, .ignores_credit_loops = true},
        &unused);
    if (unsafe && unsafe->credit_loop) {
        choose_links(request, routes, change);
        change_explain(change,
                       "%" PRIu64 " routes between hosts would close a credit loop with switches "
                       "that cannot be written, %s: %s",
                       routes->upkeep->blocked,
                       change->drop_count ? "so links of those must go down"
                                          : "and no link that could go down would help",
                       unsafe->credit_loop);
    }
    shared_unref(unsafe);
}

static bool has_lost_entries(const struct routes *before, const struct routes *after, uint32_t at)
{
    const struct graph *graph = after->upkeep->graph;
    const struct switch_routes *old = routes_of(before, graph, at);
    const uint8_t *lft = routes_of(after, graph, at)->lft;
    size_t size = old ? MIN(shared_size(old->lft), shared_size(lft)) : 0;
    for (unsigned lid = 0; lid < size; lid++)
        if (lft[lid] == NO_ROUTE && old->lft[lid] != NO_ROUTE && graph_owner(graph, lid) &&
            graph_owner(before->upkeep->graph, lid))
            return true;
    return false;
}

/* A host that has only just arrived is no reason to stop traffic that works. */
static bool has_lost_routes(const struct routes *before, const struct routes *after)
{
    const struct graph *graph = after->upkeep->graph;
    if (!before || !before->upkeep || before->upkeep->has_lost_routes)
        return true;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].host_count && has_lost_entries(before, after, at))
            return true;
    return false;
}

const struct routes *unblock(const struct reroute_request *request, const struct routes *routes,
                             struct change *change)
{
    if (!routes || !routes->upkeep->blocked || routes->upkeep->stays_blocked ||
        !routes_can_be_repaired(routes))
        return routes;
    const struct routes *first = shared_ref(routes);
    struct change unused;
    routes = avoid_transit(request, routes);
    if (routes->upkeep->blocked)
        routes =
            better_of(routes, avoid_transit(request, adopt_tables(request, routes, &unused, NULL)));
    if (routes != first) {
        change_measure(change, CHANGE_WIDENED, request->map->routes, routes);
        change_explain(change, "working routes were moved too, to keep clear of credit loops with "
                               "switches that cannot be written");
    }
    shared_unref(first);
    if (!routes->upkeep->blocked)
        return routes;
    struct upkeep *upkeep = (struct upkeep *)routes->upkeep; /* nobody else has seen it yet */
    upkeep->has_lost_routes =
        !request->keeps_links && has_lost_routes(request->map->routes, routes);
    if (upkeep->has_lost_routes)
        propose_drops(request, routes, change);
    else
        change_explain(change,
                       "%" PRIu64 " new routes between hosts must wait for switches that cannot "
                       "be written, since they would close a credit loop",
                       upkeep->blocked);
    upkeep->stays_blocked = !change->drop_count;
    return routes;
}
