/*
 * Local repair. The old graph is compared with the new one, by GUID. Entries that leave by a link
 * that is gone or new become holes, and a LID that is new or has moved becomes suspect. The tree is
 * rejoined first, since it is the way out for any route that finds no other.
 */
#include "routing/live/update.h"

#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/drain.h"
#include "routing/live/evict.h"
#include "routing/live/holes.h"
#include "routing/live/spanning.h"
#include "routing/live/spread.h"
#include "routing/live/upkeep.h"

/* A search that looks at more channels than this is slower than a cold start. */
enum { PATIENCE = 100 * 1000 * 1000 };

struct update {
    const struct routes *previous;
    const struct upkeep *old;
    const float *old_loads;
    const struct routes *model;
    struct repair repair;
    uint32_t *was;       /* by switch: its place in the old graph, or NO_INDEX */
    struct turns *turns; /* until the guard takes them */
    bool *is_new;        /* by channel */
    bool lost, gained, renumbered, has_new_lids;
    bool failed; /* a link that was lost carries no traffic any more */
};

static struct routes *inherit_tables(struct update *update, const struct graph *graph)
{
    struct routes *routes = routes_copy(update->previous, graph);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        uint32_t was = update->was[at] = change_find_switch(update->old, node->guid);
        if (was == NO_INDEX || update->old->switches[was].id == node->id)
            continue;
        const struct switch_routes *before =
            &update->previous->switches[update->old->switches[was].id];
        struct switch_routes *own = routes_at(routes, graph, at);
        own->lft = shared_ref(before->lft);
        own->turns = shared_ref(before->turns);
        own->tree_port = before->tree_port;
        update->renumbered = true;
    }
    return routes;
}

static void lose_channel(struct update *update, uint32_t at, uint32_t old_channel)
{
    const struct node *node = update->repair.graph->switches[at].node;
    unsigned port = update->old->graph->channels[old_channel].port;
    repair_close_port(&update->repair, at, port);
    update->failed |= port > node->port_count || node->ports[port].state != PORT_ACTIVE ||
                      !node->ports[port].peer.node;
    update->lost = true;
}

/* Its port may have led elsewhere before, so neither entries nor turns carry over. */
static void gain_channel(struct update *update, uint32_t channel)
{
    const struct graph *graph = update->repair.graph;
    const struct channel *link = &graph->channels[channel];
    repair_close_port(&update->repair, link->from, link->port);
    FOR_EACH_OUTPUT(other, graph, link->from) {
        turns_remove(update->turns, link->reverse, other);
        turns_remove(update->turns, graph->channels[other].reverse, channel);
    }
    update->is_new[channel] = update->gained = true;
}

/* Both graphs list a switch's channels by port. */
static void compare_channels(struct update *update, uint32_t at)
{
    const struct graph *graph = update->repair.graph, *before = update->old->graph;
    uint32_t old = 0, end = 0;
    if (update->was[at] != NO_INDEX) {
        old = before->switches[update->was[at]].first_channel;
        end = old + before->switches[update->was[at]].channel_count;
    }
    FOR_EACH_OUTPUT(channel, graph, at) {
        const struct channel *link = &graph->channels[channel];
        while (old < end && before->channels[old].port < link->port)
            lose_channel(update, at, old++);
        if (old < end && before->channels[old].port == link->port &&
            before->channels[old].to == update->was[link->to] &&
            before->channels[old].to_port == link->to_port)
            update->repair.loads[channel] = update->old_loads[old++];
        else
            gain_channel(update, channel);
    }
    while (old < end)
        lose_channel(update, at, old++);
}

static void compare_lids(struct update *update)
{
    const struct graph *graph = update->repair.graph, *before = update->old->graph;
    bool has_new_switch = false;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        has_new_switch |= update->was[at] == NO_INDEX;
    for (unsigned lid = 0; lid < graph->lid_limit; lid++) {
        const struct endport *owner = repair_owner(&update->repair, lid);
        if (!owner)
            continue;
        uint32_t old = lid < before->lid_limit ? before->lid_endports[lid] : NO_INDEX;
        if (old == NO_INDEX || update->was[owner->home] == NO_INDEX ||
            before->endports[old].home != update->was[owner->home] ||
            before->endports[old].home_port != owner->home_port)
            update->repair.is_suspect[lid] = update->has_new_lids = true;
    }
    for (uint32_t at = 0; has_new_switch && at < graph->switch_count; at++)
        if (update->was[at] == NO_INDEX)
            repair_close_port(&update->repair, at, NO_ROUTE);
}

/* Gives the guard what is left of the tree, and returns a switch that has no parent in it. */
static uint32_t inherit_forest(struct update *update)
{
    const struct graph *graph = update->repair.graph;
    bool *in_tree = update->repair.guard->in_tree;
    uint32_t root = NO_INDEX, orphan = NO_INDEX;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        unsigned port = routes_at(update->repair.routes, graph, at)->tree_port;
        uint32_t channel = graph_channel_at(graph, at, port);
        if (channel != NO_INDEX && !update->is_new[channel])
            in_tree[channel] = in_tree[graph->channels[channel].reverse] = true;
        else if (!port && update->was[at] != NO_INDEX)
            root = at;
        else if (orphan == NO_INDEX)
            orphan = at;
    }
    return root != NO_INDEX ? root : orphan;
}

static bool repair_locally(struct update *update)
{
    struct repair *repair = &update->repair;
    struct turns *turns = update->turns;
    update->turns = NULL;
    if (!repair_guard(repair, turns))
        return false;
    uint32_t root = inherit_forest(update);
    if (!spanning_grow(repair, root))
        evict(repair, root);
    if (routes_are_signed(repair->routes))
        spanning_sign(repair);
    if (!holes_fill(repair, update->old->foreign ? UINT64_MAX : PATIENCE))
        return false;
    if (update->model) {
        free(repair->loads);
        repair->loads = upkeep_measure_loads(repair->graph, repair->routes);
        spread_load(repair, update->model);
    }
    repair_store(repair);
    return true;
}

static bool is_same_graph(const struct update *update)
{
    const struct graph *graph = update->repair.graph, *before = update->old->graph;
    if (update->lost || update->gained || update->has_new_lids ||
        graph->endport_count != before->endport_count)
        return false;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (graph->channels[channel].mbps != before->channels[channel].mbps)
            return false;
    return true;
}

/* False if only a cold start will do. */
static bool bring_up_to_date(struct update *update)
{
    const struct graph *graph = update->repair.graph;
    if (!graph->switch_count || !update->old->graph->switch_count)
        return false;
    update->repair.loads = NEW_ARRAY(float, graph->channel_count);
    update->old_loads = upkeep_loads(update->previous, upkeep_threads(graph->map));
    update->turns = turns_load(graph, update->repair.routes);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        compare_channels(update, at);
    repair_close_idle_links(&update->repair);
    compare_lids(update);
    bool needs_work = update->lost || update->gained || update->has_new_lids || update->model;
    if (!routes_can_be_repaired(update->previous))
        return !needs_work && !update->renumbered;
    return !needs_work || repair_locally(update);
}

/* A drain is not followed by settling, which might interrupt what the drain has spared. */
static void describe(const struct update *update, struct change *change)
{
    bool widened = update->repair.widened;
    change_measure(change, widened ? CHANGE_WIDENED : CHANGE_LOCAL, update->previous,
                   update->repair.routes);
    change->is_drain = update->lost && !update->failed;
    change->should_settle = (update->gained && !update->old->steps_aside) ||
                            (widened && !change->is_drain) ||
                            (update->has_new_lids && change->entries);
    if (widened)
        change_explain(change, "working routes were moved too, to keep clear of credit loops");
}

static const struct routes *run_update(const struct routes *previous, const struct map *map,
                                       const struct routes *model, unsigned variant,
                                       struct change *change)
{
    struct graph *graph = graph_build(map);
    struct update update = {
        .previous = previous,
        .old = previous->upkeep,
        .model = model,
        .was = NEW_ARRAY(uint32_t, graph->switch_count),
        .is_new = NEW_ARRAY(bool, graph->channel_count),
    };
    struct routes *routes = inherit_tables(&update, graph);
    repair_init(&update.repair, graph, routes, update.old->table_size);
    update.repair.variant = variant;
    bool done = bring_up_to_date(&update);
    if (done) {
        struct upkeep *upkeep = upkeep_attach(routes, graph, update.repair.loads);
        update.repair.loads = NULL;
        upkeep->foreign = update.old->foreign;
        upkeep->is_settled = model || (update.old->is_settled && is_same_graph(&update));
        if (!model)
            upkeep->baseline = shared_ref(update.old->baseline ? update.old->baseline : previous);
        describe(&update, change);
    }
    turns_free(update.turns);
    repair_destroy(&update.repair);
    free(update.was);
    free(update.is_new);
    if (done)
        return routes;
    shared_unref(routes);
    graph_free(graph);
    return NULL;
}

const struct routes *update_locally(const struct routes *previous, const struct map *map,
                                    const struct routes *model, struct change *change)
{
    return run_update(previous, map, model, 0, change);
}

const struct routes *update_variant(const struct routes *previous, const struct map *map,
                                    unsigned variant, struct change *change)
{
    return run_update(previous, map, NULL, variant, change);
}

const struct routes *routes_rebalance(const struct reroute_request *request, struct change *change,
                                      struct error *error)
{
    const struct routes *current = request->map->routes;
    *change = (struct change){0};
    const struct routes *routes = cold_routes(request, &change->warnings, error);
    if (routes)
        change_measure(change, CHANGE_RECOMPUTED, current && current->upkeep ? current : NULL,
                       routes);
    return routes;
}

const struct routes *routes_update(const struct reroute_request *request, struct change *change,
                                   struct error *error)
{
    const struct map *map = request->map;
    const struct routes *previous = map->routes;
    *change = (struct change){0};
    const struct routes *routes =
        previous && previous->upkeep ? update_locally(previous, map, NULL, change) : NULL;
    if (routes)
        return change->is_drain ? drain_choose(previous, map, routes, change) : routes;
    routes = routes_rebalance(request, change, error);
    if (routes && previous && routes_can_be_repaired(previous) && change->entries)
        change_explain(change, "so much has changed that all routes were computed again");
    return routes;
}
