/*
 * A drained link carries traffic until its last route has left, so old and new routes can block
 * each other. That mostly comes of the link that replaces it in the spanning tree. So plans are
 * rehearsed, for repairs that rejoin the tree in different ways.
 *
 * If none is lossless, too much depends on the link to move at once. Taking the routes off another
 * link nearby, for a moment, moves a part of it first.
 */
#include "routing/live/drain.h"

#include <inttypes.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/map/draft.h"
#include "routing/fixed_switch.h"
#include "routing/live/change.h"
#include "routing/live/foresight.h"
#include "routing/live/local.h"
#include "routing/live/rehearsal.h"
#include "routing/live/request.h"
#include "routing/live/upkeep.h"

enum {
    MOST_VARIANTS = 24,
    VARIANTS_FOR_A_STEP = 6,
    MOST_SWITCHES_TO_TRY = 24,
    MOST_STEPS = 8,
    ENTRIES_TO_TRY = 1 << 25, /* in the tables of all the repairs that one search makes */
};

struct trial {
    const struct routes *routes;
    struct change change;
};

static uint64_t affordable_repairs(const struct routes *routes)
{
    const struct graph *graph = routes->upkeep->graph;
    return ENTRIES_TO_TRY / ((uint64_t)graph->switch_count * graph->lid_limit);
}

/* Replaces `best` by any variant that interrupts less. Returns how many repairs it made. */
static unsigned try_variants(const struct reroute_request *request, const struct routes *previous,
                             unsigned first, unsigned end, struct trial *best)
{
    unsigned variant = first;
    for (; variant < end && best->change.interrupted && !request_is_cancelled(request); variant++) {
        struct trial trial = {0};
        trial.routes = local_repair_run(
            &(struct local_repair){request, previous, .variant = variant}, &trial.change);
        if (trial.routes && change_keeps_tree(previous, trial.routes))
            end = variant; /* the others would be the same */
        uint64_t least = best->change.interrupted;
        trial.change.interrupted = trial.routes && !trial.routes->upkeep->blocked
                                       ? rehearse(request, trial.routes, least)
                                       : least;
        if (trial.change.interrupted < least) {
            shared_unref(best->routes);
            *best = trial;
        } else {
            shared_unref(trial.routes);
        }
    }
    return variant - first;
}

/* A port of one of the old switches, in a map that may number them afresh or lack that one. */
static struct port_ref old_port(const struct map *map, const struct upkeep *upkeep, uint32_t at,
                                unsigned port)
{
    const struct node *node = map_find_node(map, upkeep->graph->switches[at].guid);
    return port_ref(node ? node->id : NO_NODE, port);
}

/* Ends a drain that the port has. False if it has none. */
static bool undrain(struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    if (!port || port->exclusion != EXCLUDED_DRAINED)
        return false;
    draft_edit_port(map, end)->exclusion = NOT_EXCLUDED;
    return true;
}

/* Puts back into use what the routes were made for, and lists the switches at which it does. */
static uint32_t undrain_all(struct map *map, const struct upkeep *upkeep, uint32_t *places)
{
    uint32_t count = 0;
    for (uint32_t at = 0; at < upkeep->graph->switch_count; at++) {
        bool was_drained = undrain(map, old_port(map, upkeep, at, 0));
        FOR_EACH_OUTPUT(channel, upkeep->graph, at)
            was_drained |=
                undrain(map, old_port(map, upkeep, at, upkeep->graph->channels[channel].port));
        if (was_drained)
            places[count++] = at;
    }
    return count;
}

struct stepping {
    const struct routes *previous;
    const struct map *map;
    const atomic_bool *cancel;
    struct map *undrained;
    int64_t repairs_left;
    const struct routes *best;
    uint64_t least; /* the entries that the drain interrupts after the best step */
};

static void try_step(struct stepping *stepping, struct port_ref end)
{
    struct map *without = draft_from(stepping->undrained);
    draft_edit_port(without, end)->exclusion = EXCLUDED_DRAINED;
    struct trial step = {.change.interrupted = 1}, rest = {.change.interrupted = stepping->least};
    stepping->repairs_left -=
        try_variants(&(struct reroute_request){.map = without, .cancel = stepping->cancel},
                     stepping->previous, 0, VARIANTS_FOR_A_STEP, &step);
    if (step.routes && step.routes->upkeep->graph->switch_count >=
                           stepping->previous->upkeep->graph->switch_count) {
        struct map *later = rehearsal_map_holding(stepping->map, step.routes);
        stepping->repairs_left -=
            try_variants(&(struct reroute_request){.map = later, .cancel = stepping->cancel},
                         step.routes, 0, VARIANTS_FOR_A_STEP, &rest);
        shared_unref(later);
    }
    if (rest.routes) {
        shared_unref(stepping->best);
        stepping->best = shared_ref(step.routes);
        stepping->least = rest.change.interrupted;
    }
    shared_unref(rest.routes);
    shared_unref(step.routes);
    shared_unref(without);
}

/* Tries the link from one of the old switches to its parent in the tree, or its other links. */
static void try_links(struct stepping *stepping, uint32_t at, bool to_parent)
{
    const struct upkeep *upkeep = stepping->previous->upkeep;
    unsigned tree_port = stepping->previous->switches[upkeep->graph->switches[at].id].tree_port;
    FOR_EACH_OUTPUT(channel, upkeep->graph, at) {
        unsigned port = upkeep->graph->channels[channel].port;
        struct port_ref end = old_port(stepping->map, upkeep, at, port);
        if (stepping->least && stepping->repairs_left > 0 &&
            !(stepping->cancel && *stepping->cancel) && (port == tree_port) == to_parent &&
            map_port(stepping->map, end) && map_link_is_usable(stepping->map, end))
            try_step(stepping, end);
    }
}

/* The links of the tree come first, and among them those nearest to the drain. */
static void try_steps(struct stepping *stepping)
{
    const struct upkeep *upkeep = stepping->previous->upkeep;
    const struct graph *graph = upkeep->graph;
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t drains = undrain_all(stepping->undrained, upkeep, order);
    graph_search(graph, order, drains, hops);
    uint32_t count = drains ? MIN(graph->switch_count, MOST_SWITCHES_TO_TRY) : 0;
    for (uint32_t i = 0; i < count; i++)
        try_links(stepping, order[i], true);
    for (uint32_t i = 0; i < count && !stepping->best; i++)
        try_links(stepping, order[i], false);
    free(order);
    free(hops);
}

static const struct routes *step_aside(const struct reroute_request *request,
                                       const struct routes *previous, const struct change *change)
{
    if (!change->interrupted || previous->upkeep->steps_aside >= MOST_STEPS)
        return NULL;
    struct stepping stepping = {
        .previous = previous,
        .map = request->map,
        .cancel = request->cancel,
        .undrained = draft_from(request->map),
        .repairs_left = (int64_t)affordable_repairs(previous),
        .least = change->interrupted,
    };
    try_steps(&stepping);
    shared_unref(stepping.undrained);
    if (stepping.best) /* nobody else has seen it yet */
        ((struct upkeep *)stepping.best->upkeep)->steps_aside = previous->upkeep->steps_aside + 1;
    return stepping.best;
}

const struct routes *drain_choose(const struct reroute_request *request,
                                  const struct routes *previous, const struct routes *first,
                                  struct change *change)
{
    struct trial best = {first, *change};
    best.change.interrupted = rehearse(request, first, UINT64_MAX);
    try_variants(request, previous, 1, MIN(affordable_repairs(first), MOST_VARIANTS), &best);
    *change = best.change;
    change->is_rehearsed = true;
    const struct routes *step = step_aside(request, previous, change);
    if (!step)
        return best.routes;
    shared_unref(best.routes);
    *change = (struct change){.is_drain = true, .has_more = true};
    change_measure(change, CHANGE_WIDENED, previous, step);
    change_explain(change, "some routes step aside first, to make way for the drain");
    return step;
}

static bool is_drained(const struct map *map, struct port_ref end)
{
    return map_port(map, end)->exclusion == EXCLUDED_DRAINED ||
           map_node(map, end.node)->ports[0].exclusion == EXCLUDED_DRAINED;
}

/* A fixed switch can itself be drained, if the others can stop all that it sends on. */
static bool holds_up_drain(const struct map *map, const struct node *node, unsigned number)
{
    struct port_ref peer = node->ports[number].peer;
    if (!peer.node || map->types[peer.node] != NODE_SWITCH ||
        node->ports[number].state < PORT_ARMED)
        return false;
    if (is_drained(map, port_ref(node->id, 0)))
        return fixed_switch_floods(map, node, number);
    return (is_drained(map, port_ref(node->id, number)) || is_drained(map, peer)) &&
           fixed_switch_uses(map, node, number);
}

static bool spares_fixed_switches(const struct map *map, struct error *why_not)
{
    FOR_EACH_SWITCH(node, map)
        for (unsigned number = 1; node->lft_is_fixed && number <= node->port_count; number++)
            if (holds_up_drain(map, node, number)) {
                error_set(why_not, 0,
                          "%s sends traffic that way, and its tables cannot be written for now",
                          port_name(map, port_ref(node->id, number)).text);
                return false;
            }
    return true;
}

static bool keeps_every_host(const struct map *map, const struct routes *before,
                             const struct routes *after, struct error *why_not)
{
    const struct graph *old = before && before->upkeep ? before->upkeep->graph : NULL;
    for (uint32_t index = 0; old && index < old->endport_count; index++) {
        const struct endport *endport = &old->endports[index];
        struct port_ref port = map_find_port(map, endport->guid);
        if (endport->kind == ENDPORT_HOST && port.node && map_port(map, port)->peer.node &&
            !graph_owner(after->upkeep->graph, map_port(map, port)->lid)) {
            error_set(why_not, 0, "%s would be cut off", port_name(map, port).text);
            return false;
        }
    }
    return true;
}

static bool is_lossless(const struct reroute_request *request, const struct routes *routes,
                        const struct change *change, struct error *why_not)
{
    if (!keeps_every_host(request->map, request->map->routes, routes, why_not))
        return false;
    uint64_t interrupted =
        change->is_rehearsed ? change->interrupted : rehearse(request, routes, UINT64_MAX);
    if (interrupted)
        error_set(why_not, 0,
                  "every order of writes that was tried interrupts traffic between hosts, the best "
                  "of them at %" PRIu64 " table entries",
                  interrupted);
    return !interrupted;
}

bool routes_can_drain(const struct reroute_request *request, const struct foresight **foresight,
                      struct error *why_not)
{
    if (foresight)
        *foresight = NULL;
    struct map *map = draft_from(request->map);
    struct change change = {.has_more = true};
    bool can = spares_fixed_switches(map, why_not);
    for (bool is_first = true; can && change.has_more; is_first = false) {
        struct reroute_request step = {.map = map, .cancel = request->cancel};
        const struct routes *routes = routes_update(&step, &change, why_not);
        can = routes && is_lossless(&step, routes, &change, why_not);
        routes = request_finish(request, routes, why_not);
        can &= routes != NULL;
        if (can && is_first && foresight)
            *foresight = foresight_new(map, routes, &change);
        struct map *later = rehearsal_map_holding(map, routes);
        shared_unref(map);
        shared_unref(routes);
        map = later;
    }
    shared_unref(map);
    return can;
}
