#include "test/support/running.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>

#include <cmocka.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "routing/live/group_tree.h"
#include "routing/live/plan.h"
#include "test/support/judge.h"

struct running *running_new(struct fabric *fabric, unsigned lmc, uint64_t seed)
{
    struct running *running = NEW(struct running);
    running->built = map_from_fabric(fabric, lmc);
    fabric_free(fabric);
    uint32_t limit = running->built->node_limit;
    running->is_absent = NEW_ARRAY(bool, limit);
    running->is_cut = xcalloc(limit, sizeof *running->is_cut);
    running->multicast = xcalloc(limit, sizeof *running->multicast);
    running->random = seed;
    running->judges_writes = true;
    return running;
}

struct running *running_start(struct fabric *fabric, unsigned lmc, uint64_t seed)
{
    struct running *running = running_new(fabric, lmc, seed);
    running_update(running);
    return running;
}

void running_free(struct running *running)
{
    shared_unref(running->built);
    shared_unref(running->map);
    shared_unref(running->routes);
    free(running->is_absent);
    free(running->is_cut);
    free(running->multicast);
    free(running);
}

void running_cut(struct running *running, struct port_ref end, bool cut)
{
    struct port_ref peer = map_port(running->built, end)->peer;
    running->is_cut[end.node][end.port] = running->is_cut[peer.node][peer.port] = cut;
}

void running_hold_out(struct running *running, struct port_ref end, enum trouble trouble)
{
    draft_edit_port(running->built, end)->trouble = trouble;
}

static bool is_switch(const struct map *map, uint32_t id)
{
    return map_node(map, id) && map_node(map, id)->type == NODE_SWITCH;
}

/* Never the SM's node, nor the one that it is cabled to. */
static const struct node *any_node(struct running *running, bool wants_switch)
{
    const struct map *built = running->built;
    for (int tries = 0; tries < 200; tries++) {
        const struct node *node =
            map_node(built, random_below(&running->random, built->node_limit));
        if (node && (node->type == NODE_SWITCH) == wants_switch && node->id != built->local.node &&
            node->id != map_port(built, built->local)->peer.node)
            return node;
    }
    return NULL;
}

struct port_ref running_any_link(struct running *running)
{
    for (int tries = 0; tries < 50; tries++) {
        const struct node *node = any_node(running, true);
        unsigned port = node ? 1 + random_below(&running->random, node->port_count) : 0;
        if (node && is_switch(running->built, node->ports[port].peer.node))
            return port_ref(node->id, port);
    }
    return port_ref(NO_NODE, 0);
}

static void end_faults(struct running *running, unsigned one_in)
{
    for (uint32_t id = 1; id < running->built->node_limit; id++) {
        if (!map_node(running->built, id) || random_below(&running->random, one_in))
            continue;
        running->is_absent[id] = false;
        for (unsigned port = 0; port <= map_node(running->built, id)->port_count; port++) {
            running_cut(running, port_ref(id, port), false);
            running_hold_out(running, port_ref(id, port), TROUBLE_NONE);
        }
    }
}

void running_end_faults(struct running *running)
{
    end_faults(running, 1);
}

static void swap_lids(struct running *running, const struct node *a, const struct node *b)
{
    if (!a || !b || a == b || node_next_endport(a, 0) > MAX_PORTS ||
        node_next_endport(b, 0) > MAX_PORTS)
        return;
    struct port_ref ends[] = {port_ref(a->id, node_next_endport(a, 0)),
                              port_ref(b->id, node_next_endport(b, 0))};
    struct port first = *map_port(running->built, ends[0]);
    struct port second = *map_port(running->built, ends[1]);
    draft_set_lid(running->built, ends[0], 0, 0);
    draft_set_lid(running->built, ends[1], first.lid, first.lmc);
    draft_set_lid(running->built, ends[0], second.lid, second.lmc);
}

/* Swaps the far ends of two cables. */
static void recable(struct running *running, struct port_ref a, struct port_ref b)
{
    struct port_ref far_a = map_port(running->built, a)->peer;
    if (!b.node || port_ref_equal(a, b) || port_ref_equal(far_a, b))
        return;
    struct port_ref far_b = map_port(running->built, b)->peer;
    running_cut(running, a, false);
    running_cut(running, b, false);
    draft_link(running->built, a, far_b);
    draft_link(running->built, b, far_a);
}

static void reset_switch(struct running *running, const struct node *built)
{
    const struct node *seen = map_find_node(running->map, built->guid);
    if (!seen)
        return;
    struct node *node = draft_edit_node(running->map, seen->id);
    shared_unref(node->lft);
    node->lft = NULL;
    FOR_EACH_PORT(port, node)
        draft_unlink(running->map, port_ref(node->id, port));
}

void running_random_event(struct running *running)
{
    struct port_ref link = running_any_link(running);
    const struct node *host = any_node(running, false), *other = any_node(running, true);
    unsigned choice = random_below(&running->random, 20);
    if (choice < 5 && link.node)
        running_cut(running, link, true);
    else if (choice < 8 && link.node)
        running_hold_out(running, link, choice < 7 ? TROUBLE_DRAINED : TROUBLE_FLAPPING);
    else if (choice == 8 && other)
        running->is_absent[other->id] = true;
    else if (choice == 9 && other)
        running_hold_out(running, port_ref(other->id, 0), TROUBLE_DRAINED);
    else if (choice == 10 && other)
        reset_switch(running, other);
    else if (choice == 11)
        swap_lids(running, host, any_node(running, random_below(&running->random, 2)));
    else if (choice == 12 && link.node && !random_below(&running->random, 3))
        recable(running, link, running_any_link(running));
    else if (choice < 15 && host)
        running->is_absent[host->id] = true;
    else
        end_faults(running, choice - 13);
}

/* The ids in `built` of the nodes that the SM can reach. Returns how many. */
static uint32_t list_reachable(const struct running *running, uint32_t *ids)
{
    const struct map *built = running->built;
    bool *is_listed = NEW_ARRAY(bool, built->node_limit);
    uint32_t count = 0;
    is_listed[ids[count++] = built->local.node] = true;
    for (uint32_t i = 0; i < count; i++) {
        const struct node *node = map_node(built, ids[i]);
        FOR_EACH_PORT(port, node) {
            uint32_t peer = node->ports[port].peer.node;
            if (peer && !is_listed[peer] && !running->is_absent[peer] &&
                !running->is_cut[node->id][port] &&
                (node->type == NODE_SWITCH || (!i && port == built->local.port)))
                is_listed[ids[count++] = peer] = true;
        }
    }
    free(is_listed);
    return count;
}

static void copy_node(struct map *map, const struct node *built, const struct map *old)
{
    struct node *node = draft_add_node(map, built->info);
    const struct node *seen = old ? map_find_node(old, built->guid) : NULL;
    memcpy(node->raw_description, built->raw_description, sizeof node->raw_description);
    node->lft = seen ? shared_ref(seen->lft) : NULL;
    for (unsigned number = 0; number <= built->port_count; number++) {
        const struct port *port = &built->ports[number];
        memcpy(node->ports[number].info, port->info, sizeof port->info);
        node->ports[number].vls = port->vls;
        node->ports[number].rate = port->rate;
        node->ports[number].trouble = port->trouble;
        node->ports[number].state = number ? PORT_DOWN : PORT_ACTIVE;
        draft_set_port_guid(map, port_ref(node->id, number), port->guid);
        draft_set_lid(map, port_ref(node->id, number), port->lid, port->lmc);
    }
}

static struct port_ref same_port(const struct map *from, struct port_ref ref, const struct map *to)
{
    const struct node *node =
        ref.node && to ? map_find_node(to, map_node(from, ref.node)->guid) : NULL;
    return port_ref(node ? node->id : NO_NODE, node ? ref.port : 0);
}

static void copy_link(struct running *running, struct map *map, struct port_ref built_end)
{
    const struct map *built = running->built, *old = running->map;
    struct port_ref built_peer = map_port(built, built_end)->peer;
    struct port_ref end = same_port(built, built_end, map),
                    peer = same_port(built, built_peer, map);
    if (!peer.node || running->is_cut[built_end.node][built_end.port])
        return;
    struct port_ref old_end = same_port(built, built_end, old);
    const struct port *before = old_end.node ? map_port(old, old_end) : NULL;
    bool stayed = before && before->peer.node &&
                  port_ref_equal(before->peer, same_port(built, built_peer, old));
    draft_link(map, end, peer);
    draft_edit_port(map, end)->state = stayed ? before->state : PORT_INIT;
}

void running_discover(struct running *running)
{
    const struct map *built = running->built;
    uint32_t *ids = NEW_ARRAY(uint32_t, built->node_limit);
    uint32_t *order = NEW_ARRAY(uint32_t, built->node_limit);
    uint32_t count = list_reachable(running, ids);
    random_permutation(&running->random, order, count);

    struct map *map = draft_new();
    if (running->shuffles_ids) {
        for (uint32_t i = 0; i < count; i++)
            copy_node(map, map_node(built, ids[order[i]]), running->map);
    } else {
        FOR_EACH_NODE(node, built)
            copy_node(map, node, running->map);
        memset(order, 0, built->node_limit * sizeof *order);
        for (uint32_t i = 0; i < count; i++)
            order[ids[i]] = true;
        FOR_EACH_NODE(node, built)
            if (!order[node->id])
                draft_remove_node(map, map_find_node(map, node->guid)->id);
    }
    for (uint32_t i = 0; i < count; i++)
        FOR_EACH_PORT(port, map_node(built, ids[i]))
            copy_link(running, map, port_ref(ids[i], port));
    map->local = same_port(built, built->local, map);
    draft_set_policy(map, built->policy);
    draft_set_routes(map, running->routes);
    shared_unref(running->map);
    running->map = map;
    free(ids);
    free(order);
}

static bool *multicast_ports(const struct running *running, const struct node *node)
{
    return running->multicast[map_find_node(running->built, node->guid)->id];
}

static bool floods(const void *context, const struct node *node, unsigned port)
{
    return multicast_ports(context, node)[port];
}

static void assert_no_loop(const struct running *running)
{
    assert_false(judge_finds_loop(running->map, floods, running));
}

/* The switches and LIDs that the routes must serve are those of the graph. */
static bool works(const struct running *running, const struct graph *graph, uint32_t at,
                  unsigned lid)
{
    return graph->lid_endports[lid] != NO_INDEX &&
           judge_delivers(running->map, map_node(running->map, graph->switches[at].node->id), lid);
}

/* The routes between hosts that work, by LID and then by switch, for the caller to free. */
static bool *list_working(const struct running *running, const struct graph *graph)
{
    bool *working = NEW_ARRAY(bool, (size_t)graph->lid_limit * graph->switch_count);
    for (unsigned lid = 0; lid < graph->lid_limit; lid++)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            working[(size_t)lid * graph->switch_count + at] =
                graph->switches[at].host_count && works(running, graph, at, lid) &&
                graph->endports[graph->lid_endports[lid]].kind == ENDPORT_HOST;
    return working;
}

static void assert_still_working(const struct running *running, const struct graph *graph,
                                 const bool *working, const struct lft_write *write)
{
    unsigned first = write->block * LFT_BLOCK_SIZE;
    for (unsigned lid = first; lid < MIN(first + LFT_BLOCK_SIZE, graph->lid_limit); lid++)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (working[(size_t)lid * graph->switch_count + at])
                assert_true(works(running, graph, at, lid));
}

static void store_write(struct running *running, const struct lft_write *write)
{
    struct node *node = draft_edit_node(running->map, write->node);
    size_t first = (size_t)write->block * LFT_BLOCK_SIZE;
    node->lft =
        shared_edit(node->lft, MAX(shared_size(node->lft), first + LFT_BLOCK_SIZE), NO_ROUTE);
    memcpy(node->lft + first, write->exits, LFT_BLOCK_SIZE);
    running->writes++;
}

/* While a link awaits arming, a route may rightly move onto it and so stop for a while. */
static bool all_armed(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(port, node)
            if (node->ports[port].state == PORT_INIT &&
                map_link_is_usable(map, port_ref(node->id, port)))
                return false;
    return true;
}

static bool write_stage(struct running *running, const struct graph *graph, struct plan *plan,
                        uint64_t most_writes)
{
    VECTOR(struct lft_write) writes = {0};
    for (struct lft_write write; plan_next_write(plan, &write);)
        VECTOR_PUSH(&writes, write);
    assert_true(writes.count > 0);
    uint32_t *order = NEW_ARRAY(uint32_t, writes.count), done = 0;
    random_permutation(&running->random, order, writes.count);
    bool is_lossless = running->judges_writes && !plan_interrupted(plan) && all_armed(running->map);
    bool *working = is_lossless ? list_working(running, graph) : NULL;
    for (; done < writes.count && running->writes < most_writes; done++) {
        const struct lft_write *write = &writes.items[order[done]];
        store_write(running, write);
        if (running->judges_writes)
            assert_no_loop(running);
        if (is_lossless)
            assert_still_working(running, graph, working, write);
    }
    bool finished = done == writes.count;
    free(order);
    free(working);
    VECTOR_FREE(&writes);
    return finished;
}

static void prune_multicast(struct running *running, const struct plan *plan)
{
    FOR_EACH_SWITCH(node, running->map)
        FOR_EACH_PORT(port, node)
            multicast_ports(running, node)[port] &=
                node->ports[port].peer.node && plan_keeps_multicast(plan, port_ref(node->id, port));
}

/* One group with every endport in it, which must join all the switches by one link fewer. */
static void grow_multicast(struct running *running, const struct graph *graph)
{
    struct port_ref *members = NEW_ARRAY(struct port_ref, graph->endport_count);
    for (uint32_t index = 0; index < graph->endport_count; index++)
        members[index] = graph->endports[index].ref;
    struct group_tree *multicast = group_tree_new(running->map, running->routes);
    uint32_t link_ends = 0;
    const tree_switches *tree = group_tree_join(multicast, members, graph->endport_count);
    VECTOR_FOR_EACH(item, tree) {
        const struct node *node = map_node(running->map, item->node);
        FOR_EACH_PORT(port, node)
            if (item->masks[port / MFT_POSITION_PORTS] >> port % MFT_POSITION_PORTS & 1 &&
                is_switch(running->map, node->ports[port].peer.node)) {
                multicast_ports(running, node)[port] = true;
                link_ends++;
            }
    }
    assert_int_equal(link_ends, 2 * (graph->switch_count - 1));
    group_tree_free(multicast);
    free(members);
}

static void arm_links(struct map *map, const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        FOR_EACH_PORT(port, node)
            if (node->ports[port].state == PORT_INIT &&
                map_link_is_usable(map, port_ref(node->id, port)))
                draft_edit_port(map, port_ref(node->id, port))->state =
                    draft_edit_port(map, node->ports[port].peer)->state = PORT_ACTIVE;
    }
}

static void finish(struct running *running, const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        struct node *node = draft_edit_node(running->map, graph->switches[at].node->id);
        const uint8_t *wanted = routes_lft(running->routes, node);
        assert_true(shared_size(node->lft) >= shared_size(wanted));
        assert_memory_equal(node->lft, wanted, shared_size(wanted));
        shared_ref(wanted);
        shared_unref(node->lft);
        node->lft = (uint8_t *)wanted;
    }
    grow_multicast(running, graph);
    arm_links(running->map, graph);
    if (!running->allows_loops)
        assert_no_loop(running);
    for (unsigned lid = 0; lid < graph->lid_limit; lid++)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (graph->lid_endports[lid] != NO_INDEX && !works(running, graph, at, lid))
                fail_msg("%s cannot reach LID %u", node_name(graph->switches[at].node).text, lid);
}

void running_write(struct running *running, const struct routes *routes, uint64_t most_writes)
{
    assert_non_null(routes);
    struct plan *plan = plan_new(running->map, routes);
    shared_unref(running->routes);
    running->routes = routes;
    struct map *before = draft_from(running->map);
    struct graph *graph = graph_build(before);
    prune_multicast(running, plan);
    bool finished = true;
    for (running->writes = running->stages = 0; finished && plan_next_stage(plan);
         running->stages++)
        finished = write_stage(running, graph, plan, most_writes);
    running->interrupted = plan_interrupted(plan);
    if (finished)
        finish(running, graph);
    plan_free(plan);
    graph_free(graph);
    shared_unref(before);
}

void running_update(struct running *running)
{
    running_discover(running);
    running_write(running, routes_update(running->routes, running->map, &running->change, NULL),
                  UINT64_MAX);
}

void running_settle(struct running *running)
{
    running_update(running);
    draft_set_routes(running->map, running->routes);
    running_write(running, routes_settle(running->routes, running->map, &running->change, NULL),
                  UINT64_MAX);
}

void running_adopt(struct running *running)
{
    shared_unref(running->routes);
    running->routes = NULL;
    running_discover(running);
    running_write(running, routes_adopt(running->map, &running->change, NULL), UINT64_MAX);
}
