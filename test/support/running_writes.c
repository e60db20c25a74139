/* Writes a plan to the switches of a running fabric, and judges every step. */
#include "test/support/running.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "routing/live/group_tree.h"
#include "routing/live/plan.h"
#include "test/support/judge.h"
#include "test/support/unit.h"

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

static uint8_t *with_block(const uint8_t *table, const struct lft_write *write)
{
    size_t first = (size_t)write->block * LFT_BLOCK_SIZE;
    uint8_t *edited = shared_edit(table, MAX(shared_size(table), first + LFT_BLOCK_SIZE), NO_ROUTE);
    memcpy(edited + first, write->out_ports, LFT_BLOCK_SIZE);
    return edited;
}

static void store_write(struct running *running, const struct lft_write *write)
{
    struct node *node = draft_edit_node(running->map, write->node);
    assert_false(node->lft_is_fixed);
    node->lft = with_block(node->lft, write);
    if (node->unconfirmed_lft)
        node->unconfirmed_lft = with_block(node->unconfirmed_lft, write);
    running->writes++;
}

/* The switch takes the Set or not, and is heard from no more. */
static void lose_write(struct running *running, const struct lft_write *write)
{
    struct node *node = draft_edit_node(running->map, write->node);
    if (node->lft)
        node->unconfirmed_lft = with_block(
            node->unconfirmed_lft ? node->unconfirmed_lft : shared_ref(node->lft), write);
    running_fix(running, map_find_node(running->built, node->guid)->id, true);
}

static bool can_be_armed(const struct map *map, struct port_ref end)
{
    return map_link_is_usable(map, end) && !map_node(map, end.node)->lft_is_fixed &&
           !map_node(map, map_port(map, end)->peer.node)->lft_is_fixed;
}

/* While a link awaits arming, a route may rightly move onto it and so stop for a while. */
static bool all_armed(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(port, node)
            if (node->ports[port].state == PORT_INIT && can_be_armed(map, port_ref(node->id, port)))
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
    for (uint32_t i = done; running->fixes_in_mid_plan && i < writes.count; i++)
        if (writes.items[order[i]].node == writes.items[order[done]].node)
            lose_write(running, &writes.items[order[i]]);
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
                node->lft_is_fixed || (node->ports[port].peer.node &&
                                       plan_keeps_multicast(plan, port_ref(node->id, port)));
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
                running->map->types[node->ports[port].peer.node] == NODE_SWITCH) {
                multicast_ports(running, node)[port] |= !node->lft_is_fixed;
                link_ends++;
            }
    }
    if (!graph->fixed_count && !running->change.has_more)
        assert_int_equal(link_ends, 2 * (graph->switch_count - 1));
    group_tree_free(multicast);
    free(members);
}

static void arm_links(struct map *map, const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        FOR_EACH_PORT(port, node)
            if (node->ports[port].state == PORT_INIT && can_be_armed(map, port_ref(node->id, port)))
                draft_edit_port(map, port_ref(node->id, port))->state =
                    draft_edit_port(map, node->ports[port].peer)->state = PORT_ACTIVE;
    }
}

/* A host on a fixed switch may have its routes and yet be left in Init. */
static bool is_counted(const struct running *running, const struct graph *graph, uint32_t at,
                       const struct endport *target)
{
    return graph->switches[at].host_count && target->kind == ENDPORT_HOST &&
           map_port(running->map, target->ref)->state == PORT_ACTIVE;
}

static void judge_reach(struct running *running, const struct graph *graph)
{
    running->unreachable = 0;
    for (unsigned lid = 0; lid < graph->lid_limit; lid++)
        for (uint32_t at = 0; graph_owner(graph, lid) && at < graph->switch_count; at++) {
            if (works(running, graph, at, lid))
                continue;
            if (!graph->fixed_count && !running->change.has_more)
                fail_msg("%s cannot reach LID %u", node_name(graph->switches[at].node).text, lid);
            running->unreachable += is_counted(running, graph, at, graph_owner(graph, lid));
        }
}

static void finish(struct running *running, const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        if (graph->switches[at].is_fixed)
            continue;
        struct node *node = draft_edit_node(running->map, graph->switches[at].id);
        const uint8_t *wanted = routes_lft(running->routes, node);
        assert_true(shared_size(node->lft) >= shared_size(wanted));
        assert_memory_equal(node->lft, wanted, shared_size(wanted));
        if (node->unconfirmed_lft)
            assert_memory_equal(node->unconfirmed_lft, wanted, shared_size(wanted));
        shared_ref(wanted);
        shared_unref(node->lft);
        shared_unref(node->unconfirmed_lft);
        node->lft = (uint8_t *)wanted;
        node->unconfirmed_lft = NULL;
    }
    grow_multicast(running, graph);
    arm_links(running->map, graph);
    if (!running->allows_loops)
        assert_no_loop(running);
    judge_reach(running, graph);
}

void running_write(struct running *running, const struct routes *routes, uint64_t most_writes)
{
    if (!routes)
        fail_msg("%s", running->error.text);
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
