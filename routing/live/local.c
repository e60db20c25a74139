/* The tree is rejoined first, since it is the way out for any route that finds no other. */
#include "routing/live/local.h"

#include <errno.h>
#include <stdio.h>

#include "routing/engine.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/damage.h"
#include "routing/live/fixed.h"
#include "routing/live/followers.h"
#include "routing/live/holes.h"
#include "routing/live/request.h"
#include "routing/live/silent.h"
#include "routing/live/spanning.h"
#include "routing/live/spread.h"
#include "routing/live/upkeep.h"
#include "routing/verify.h"
#include "routing/verify_change.h"

/* A search that looks at more channels than this is slower than a cold start. */
enum { PATIENCE = 100 * 1000 * 1000 };

struct attempt {
    struct local_repair *order;
    const struct upkeep *old;
    struct repair repair;
    struct damage damage;
    struct change_proof proof; /* if the verifier gave one */
};

static bool fail(struct attempt *attempt, const char *reason)
{
    error_set(&attempt->order->failure, EINVAL, "%s", reason);
    return false;
}

/* Gives the guard what is left of the tree, and returns a switch that has no parent in it. */
static uint32_t inherit_forest(struct attempt *attempt)
{
    const struct graph *graph = attempt->repair.graph;
    bool *in_tree = attempt->repair.guard->in_tree;
    uint32_t root = NO_INDEX, orphan = NO_INDEX;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        unsigned port = routes_at(attempt->repair.routes, graph, at)->tree_port;
        uint32_t channel = graph_channel_at(graph, at, port);
        if (channel != NO_INDEX && attempt->damage.old_channels[channel] != NO_INDEX)
            in_tree[channel] = in_tree[graph->channels[channel].reverse] = true;
        else if (!port && attempt->damage.was[at] != NO_INDEX)
            root = at;
        else if (orphan == NO_INDEX)
            orphan = at;
    }
    return root != NO_INDEX ? root : orphan != NO_INDEX ? orphan : 0;
}

static void make_guard(struct attempt *attempt)
{
    const uint32_t *old_order = attempt->old->order;
    uint32_t *order =
        old_order ? damage_carry_order(&attempt->damage, attempt->repair.graph, old_order) : NULL;
    repair_guard(&attempt->repair, attempt->damage.turns, order);
    attempt->damage.turns = NULL;
    free(order);
}

/* Leaves the repair with a guard and a spanning tree. */
static bool make_safe(struct attempt *attempt)
{
    struct repair *repair = &attempt->repair;
    make_guard(attempt);
    uint32_t root = spanning_first_root(repair->graph);
    bool has_forest = repair->guard && !attempt->order->seeks_tree;
    if (has_forest) {
        root = inherit_forest(attempt);
    } else if (repair->guard && spanning_recognise(repair)) {
        snprintf(repair->routes->engine, sizeof repair->routes->engine, "%s", auto_engine.name);
        has_forest = true;
    }
    if (repair->guard && fixed_admit_turns(repair) &&
        (has_forest ? spanning_grow(repair, root) : spanning_search(repair)))
        return true;
    attempt->order->eviction = evict(repair, root);
    return attempt->order->eviction != EVICTION_FAILED ||
           fail(attempt, "the switches that cannot be written leave no room for a spanning tree");
}

static bool has_holes(const struct attempt *attempt)
{
    return attempt->repair.holes.count || attempt->damage.has_new_lids;
}

static bool fill_holes(struct attempt *attempt)
{
    struct repair *repair = &attempt->repair;
    const struct local_repair *order = attempt->order;
    if (!has_holes(attempt))
        return true;
    const float *old_loads = upkeep_loads(order->from, order->request);
    if (!old_loads)
        return false;
    repair->loads = damage_carry_loads(&attempt->damage, repair->graph, old_loads);
    bool is_patient = order->is_patient || routes_are_foreign(order->from);
    return holes_fill(repair, is_patient ? UINT64_MAX : PATIENCE) ||
           fail(attempt, "so much has changed that a repair would take longer");
}

static bool verify(struct attempt *attempt)
{
    const struct local_repair *order = attempt->order;
    struct change_check check = {.graph = attempt->repair.graph,
                                 .old_graph = attempt->old->graph,
                                 .routes = attempt->repair.routes,
                                 .old_routes = order->from,
                                 .cancel = order->request->cancel};
    struct error fault;
    if (verify_change(&check, &attempt->proof, &fault))
        return true;
    error_set(&attempt->order->failure, EINVAL, "the verifier refused the repair: %s", fault.text);
    return false;
}

static bool repair_safely(struct attempt *attempt)
{
    struct repair *repair = &attempt->repair;
    if (repair->avoids_fixed)
        fixed_close_transit(repair);
    if (!make_safe(attempt))
        return false;
    if (routes_are_signed(repair->routes))
        spanning_sign(repair);
    if (!fill_holes(attempt))
        return false;
    if (attempt->order->model) {
        free(repair->loads);
        repair->loads = upkeep_measure_loads(repair->graph, repair->routes, repair->request);
        spread_load(repair, attempt->order->model);
    }
    silent_keep_routes(repair);
    repair_store(repair);
    return verify(attempt);
}

/* Without a guard there can be no forwarding loop, and the verifier tells of any credit loop. */
static bool repair_unguarded(struct attempt *attempt)
{
    struct repair *repair = &attempt->repair;
    fixed_admit_turns(repair);
    if (!fill_holes(attempt))
        return false;
    silent_keep_routes(repair);
    struct turns *used;
    struct verdict verdict =
        verify_routes(&(struct verify_request){.graph = repair->graph,
                                               .routes = repair->routes,
                                               .with_tree = true,
                                               .threads = request_threads(repair->request),
                                               .cancel = repair->request->cancel},
                      &used);
    if (!repair->routes->uses_sls)
        turns_store(used, repair->routes);
    turns_free(used);
    routes_set_text(&repair->routes->credit_loop,
                    verdict.credit_loop_length ? verdict.credit_loop.text : NULL);
    repair->routes->has_tree = false;
    return !verdict.looping || fail(attempt, verdict.fault.text);
}

static bool is_damaged(const struct attempt *attempt)
{
    const struct damage *damage = &attempt->damage;
    return damage->lost || damage->gained || damage->has_new_lids || damage->fixed_differs;
}

static bool run(struct attempt *attempt)
{
    const struct local_repair *order = attempt->order;
    const struct graph *graph = attempt->repair.graph;
    if (order->ignores_credit_loops)
        return repair_unguarded(attempt);
    if (!routes_can_be_repaired(order->from) && !order->seeks_tree)
        return !is_damaged(attempt) && !attempt->damage.renumbered && !has_holes(attempt) &&
               !(attempt->damage.was_freed && !attempt->old->is_settled);
    bool is_whole = attempt->old->order && !attempt->old->schedule;
    bool needs_work = !is_whole || is_damaged(attempt) || has_holes(attempt) || order->model ||
                      graph->fixed_count || attempt->damage.was_freed || silent_ports_exist(graph);
    return !needs_work || repair_safely(attempt);
}

static bool has_same_rates_and_ports(const struct graph *graph, const struct graph *old)
{
    bool same = graph->endport_count == old->endport_count;
    for (uint32_t channel = 0; same && channel < graph->channel_count; channel++)
        same = graph->channels[channel].mbps == old->channels[channel].mbps;
    return same;
}

static uint64_t count_cut_off(const struct graph *graph)
{
    uint64_t sources = 0;
    for (uint32_t at = 0; graph->cut_off_hosts && at < graph->switch_count; at++)
        sources += graph->switches[at].host_count > 0;
    return sources * graph->cut_off_hosts;
}

static const struct upkeep *remember(struct attempt *attempt, struct graph *graph)
{
    const struct local_repair *order = attempt->order;
    const struct upkeep *old = attempt->old;
    struct repair *repair = &attempt->repair;
    struct upkeep *upkeep = upkeep_attach(repair->routes, graph);
    const float *old_loads = old->loads;
    upkeep->loads = repair->loads || !old_loads
                        ? repair->loads
                        : damage_carry_loads(&attempt->damage, graph, old_loads);
    repair->loads = NULL;
    upkeep->order = attempt->proof.order;
    if (!upkeep->order && old->order && !order->ignores_credit_loops)
        upkeep->order = damage_carry_order(&attempt->damage, graph, old->order);
    upkeep->is_settled =
        order->model || (old->is_settled && !is_damaged(attempt) && !repair->widened &&
                         has_same_rates_and_ports(graph, old->graph));
    /* Routes with no order have not been through the verifier in this form. */
    if (!order->model && old->order)
        upkeep->baseline = shared_ref(old->baseline ? old->baseline : order->from);
    upkeep->unreachable = repair->unreachable + count_cut_off(graph);
    upkeep->is_stand_in = old->is_stand_in;
    upkeep->steering = order->model ? NULL : shared_ref(old->steering);
    upkeep->blocked = repair->blocked;
    upkeep->has_lost_routes = old->has_lost_routes && upkeep->blocked;
    upkeep->stays_blocked = old->stays_blocked && upkeep->blocked <= old->blocked;
    return upkeep;
}

/* A drain is not followed by settling, which might undo what the drain has taken care over. */
static void describe(const struct attempt *attempt, const struct upkeep *upkeep,
                     struct change *change)
{
    const struct damage *damage = &attempt->damage;
    bool widened = attempt->repair.widened;
    enum change_scope scope = widened ? CHANGE_WIDENED : CHANGE_LOCAL;
    bool is_counted = attempt->proof.order && !damage->renumbered && !damage->gained;
    if (is_counted) {
        change->entries = attempt->proof.entries;
        change->scope = change->entries ? scope : CHANGE_NONE;
        change->unreachable = upkeep->unreachable;
    } else {
        change_measure(change, scope, attempt->order->from, attempt->repair.routes);
    }
    change->is_drain = damage->lost && !damage->failed;
    change->should_settle = (damage->gained && !attempt->old->steps_aside) ||
                            (widened && !change->is_drain) ||
                            (damage->has_new_lids && change->entries) ||
                            (damage->was_freed && !upkeep->is_settled) || attempt->old->schedule;
    if (widened)
        change_explain(change, "working routes were moved too, to keep clear of credit loops");
}

const struct routes *local_repair_run(struct local_repair *order, struct change *change)
{
    struct graph *graph = graph_build(order->request->map);
    struct attempt attempt = {.order = order, .old = order->from->upkeep};
    order->eviction = EVICTED_NOTHING;
    order->failure.text[0] = '\0';
    if (!graph->switch_count || !attempt.old->graph->switch_count) {
        graph_free(graph);
        return NULL;
    }
    followers_own_strays(graph);
    attempt.damage = damage_find(&attempt.repair, order->request, graph, order->from);
    attempt.repair.variant = order->variant;
    attempt.repair.avoids_fixed = order->avoids_fixed;
    const struct routes *routes = attempt.repair.routes;
    bool is_done = run(&attempt);
    if (is_done)
        describe(&attempt, remember(&attempt, graph), change);
    damage_destroy(&attempt.damage);
    repair_destroy(&attempt.repair);
    if (is_done)
        return request_finish(order->request, routes, &order->failure);
    shared_unref(routes);
    graph_free(graph);
    return NULL;
}
