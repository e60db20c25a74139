/*
 * Turns enter the guard in order of worth: those between hosts, then the tree's, then the rest.
 * If the first two cannot agree, the tree wins, since it is what lets every hole be filled.
 */
#include "routing/live/evict.h"

#include "routing/live/fixed.h"
#include "routing/live/holes.h"
#include "routing/live/request.h"
#include "routing/live/spanning.h"
#include "routing/verify.h"

/* Shortest routes between the switches of a large tree make a great many turns that must go. */
enum { PATIENCE_FOR_HOSTS = 300 * 1000 * 1000, PATIENCE_FOR_SWITCHES = 30 * 1000 * 1000 };

static struct turns *find_host_turns(const struct repair *repair)
{
    struct turns *turns;
    verify_routes(&(struct verify_request){.graph = repair->graph,
                                           .routes = repair->routes,
                                           .hosts_only = true,
                                           .threads = request_threads(repair->request),
                                           .cancel = repair->request->cancel},
                  &turns);
    return turns;
}

/* Those turns that never lead away from the root and then back toward it. They have no cycle. */
static struct turns *up_down_part(const struct turns *turns, uint32_t root)
{
    const struct graph *graph = turns->graph;
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *ranks = NEW_ARRAY(uint32_t, graph->switch_count);
    order[0] = root;
    graph_search(graph, order, 1, ranks);
    for (uint32_t i = 0; i < graph->switch_count; i++)
        ranks[order[i]] = i;
    struct turns *part = turns_new(graph, 1);
    for (uint32_t in = 0; in < graph->channel_count; in++) {
        const struct channel *link = &graph->channels[in];
        FOR_EACH_TURN(out, turns, in)
            if (ranks[link->to] < ranks[link->from] ||
                ranks[link->to] < ranks[graph->channels[out].to])
                turns_add(part, in, out);
    }
    free(order);
    free(ranks);
    return part;
}

static bool has_forest(const struct repair *repair)
{
    for (uint32_t channel = 0; channel < repair->graph->channel_count; channel++)
        if (repair->guard->in_tree[channel])
            return true;
    return false;
}

static bool force_tree(struct repair *repair, uint32_t root)
{
    struct turns *none = turns_new(repair->graph, 1);
    repair_spare(repair, none);
    bool spans = spanning_grow(repair, root);
    repair_spare(repair, NULL);
    turns_free(none);
    return spans;
}

/*
 * A switch that needs a new route must not have to push hosts' routes aside for it. With every turn
 * at the root free, it can go there and on by whichever output port the root has.
 */
static void reserve_root(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    uint32_t root = 0;
    while (repair->parents[root] != NO_INDEX)
        root = graph->channels[repair->parents[root]].to;
    repair->junction = root;
    FOR_EACH_OUTPUT(back, graph, root)
        FOR_EACH_OUTPUT(out, graph, root)
            if (repair->guard->in_tree[back] && graph->channels[back].to != graph->channels[out].to)
                guard_add(repair->guard, graph->channels[back].reverse, out);
}

static enum eviction make_room_for_tree(struct repair *repair, uint32_t root,
                                        const struct turns *hosts)
{
    bool has_loop = !repair->guard && !repair_guard(repair, turns_copy(hosts), NULL);
    if (has_loop)
        repair_guard(repair, up_down_part(hosts, root), NULL);
    fixed_force_turns(repair);
    repair_spare(repair, hosts);
    if (!has_loop && (has_forest(repair) ? spanning_grow(repair, root) : spanning_search(repair)))
        return EVICTED_SWITCH_ROUTES;
    if (!force_tree(repair, root))
        return EVICTION_FAILED;
    return has_loop ? EVICTED_CREDIT_LOOP : EVICTED_FOR_TREE;
}

enum eviction evict(struct repair *repair, uint32_t root)
{
    if (!repair->guard)
        holes_from_failures(repair);
    struct turns *hosts = find_host_turns(repair);
    enum eviction eviction = make_room_for_tree(repair, root, hosts);
    repair_spare(repair, NULL);
    if (eviction != EVICTION_FAILED) {
        repair_admit(repair, hosts, PATIENCE_FOR_HOSTS);
        repair_spare(repair, hosts);
        reserve_root(repair);
        repair_spare(repair, NULL);
        struct turns *all = repair_find_turns(repair);
        repair_admit(repair, all, PATIENCE_FOR_SWITCHES);
        turns_free(all);
    }
    turns_free(hosts);
    return eviction;
}
