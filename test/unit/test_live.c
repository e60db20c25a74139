/* What repair, settling, adoption and their plans promise, case by case. */
#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "routing/live/group_tree.h"
#include "routing/live/plan.h"
#include "routing/quality.h"
#include "test/support/judge.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

static struct running *start(const char *shape, uint64_t seed)
{
    return running_start(load_fabric(shape, 0, seed), 0, seed);
}

static uint32_t count_switches(const struct map *map)
{
    return map_count(map).switches;
}

static struct quality measure(const struct running *running)
{
    struct graph *graph = graph_build(running->map);
    struct quality quality = quality_measure(&(struct quality_request){
        .graph = graph, .routes = running->routes, .permutations = QUALITY_PERMUTATIONS});
    graph_free(graph);
    return quality;
}

static bool is_first_end_of_trunk(const struct map *map, const struct node *node, unsigned port)
{
    const struct node *peer = map_node(map, node->ports[port].peer.node);
    return peer && peer->type == NODE_SWITCH && peer->id > node->id;
}

static bool has_host(const struct map *map, const struct node *node)
{
    FOR_EACH_PORT(port, node)
        if (node->ports[port].peer.node &&
            map_node(map, node->ports[port].peer.node)->type == NODE_CA)
            return true;
    return false;
}

static bool route_crosses(const struct map *map, const struct node *from, unsigned lid,
                          struct port_ref end)
{
    while (from && from->type == NODE_SWITCH && node_out_port(from, lid)) {
        struct port_ref output = port_ref(from->id, node_out_port(from, lid));
        if (port_ref_equal(output, end) || port_ref_equal(map_port(map, output)->peer, end))
            return true;
        from = map_node(map, map_port(map, output)->peer.node);
    }
    return false;
}

static void assert_same_tables(const struct map *a, const struct map *b)
{
    FOR_EACH_SWITCH(node, a)
        assert_memory_equal(node->lft, map_find_node(b, node->guid)->lft, shared_size(node->lft));
}

static void a_cut_moves_only_routes_that_crossed_it_and_settling_undoes_it(void **state)
{
    struct running *running = start("fattree:6,3", 1);
    running->judges_writes = false;
    struct map *whole = draft_from(running->map);
    FOR_EACH_SWITCH(cut, whole)
        FOR_EACH_PORT(port, cut) {
            if (!is_first_end_of_trunk(whole, cut, port))
                continue;
            struct port_ref end = port_ref(cut->id, port);
            running_cut(running, end, true);
            running_update(running);
            assert_int_equal(running->change.scope, CHANGE_LOCAL);
            FOR_EACH_SWITCH(node, whole)
                for (unsigned lid = 1; lid <= whole->top_lid; lid++)
                    if (node_out_port(map_node(running->map, node->id), lid) !=
                        node_out_port(node, lid))
                        assert_true(route_crosses(whole, node, lid, end));

            uint64_t repaired = running->change.entries;
            running_cut(running, end, false);
            running_update(running);
            assert_int_equal(running->writes, 0);
            assert_true(running->change.should_settle);
            running_settle(running);
            assert_int_equal(running->change.entries, repaired);
            assert_same_tables(whole, running->map);
        }
    shared_unref(whole);
    running_free(running);
}

static void a_cut_spreads_its_load(void **state)
{
    struct running *running = start("fattree:12,3", 2);
    running->judges_writes = false;
    uint64_t before = measure(running).worst_load;
    for (int i = 0; i < 3; i++) {
        running_end_faults(running);
        running_settle(running);
        running_cut(running, running_any_link(running), true);
        running_update(running);
        /* Five links share the load of the sixth. */
        assert_true(measure(running).worst_load <= before * 5 / 4);
    }
    running_free(running);
}

static void a_repair_is_the_same_whenever_loads_are_counted(void **state)
{
    struct running *early = start("fattree:8,3", 2), *late = start("fattree:8,3", 2);
    draft_set_routes(early->map, early->routes);
    routes_prepare_for_repair(early->map);
    struct port_ref link = running_any_link(early);
    running_cut(early, link, true);
    running_cut(late, link, true);
    running_update(early);
    running_update(late);
    assert_same_tables(early->map, late->map);
    running_free(early);
    running_free(late);
}

static void draining_a_tree_loses_no_packet(void **state)
{
    struct running *running = start("fattree:4,3", 3);
    struct map *whole = draft_from(running->map);
    FOR_EACH_SWITCH(node, whole)
        for (unsigned port = 0; port <= node->port_count; port++) {
            bool is_spine = !has_host(whole, node);
            if (port ? !is_first_end_of_trunk(whole, node, port) : !is_spine)
                continue;
            running_hold_out(running, port_ref(node->id, port), EXCLUDED_DRAINED);
            running_update(running);
            assert_int_equal(running->interrupted, 0);
            running_end_faults(running);
            running_settle(running);
            assert_int_equal(running->interrupted, 0);
        }
    shared_unref(whole);
    running_free(running);
}

/* Some of these need another repair than the first, and some need routes to step aside. */
static void draining_other_shapes_loses_no_packet(void **state)
{
    static const char *const shapes[] = {"torus:6,6,1,1", "dragonfly:4,2,1", "random:30,4,1",
                                         "torus:8,1,1,1"};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct running *running = start(shapes[i], i + 1);
        const struct routes *cold = shared_ref(running->routes);
        struct map *whole = draft_from(running->map);
        FOR_EACH_SWITCH(node, whole) {
            unsigned port = routes_switch(cold, node)->tree_port;
            if (!port)
                continue;
            running_hold_out(running, port_ref(node->id, port), EXCLUDED_DRAINED);
            running->judges_writes = true;
            running_update(running);
            assert_int_equal(running->interrupted, 0);
            assert_false(running->change.should_settle);
            running->judges_writes = false;
            running_end_faults(running);
            running_discover(running);
            running_write(running, shared_ref(cold), UINT64_MAX);
        }
        shared_unref(whole);
        shared_unref(cold);
        running_free(running);
    }
}

static uint32_t last_host(const struct map *map)
{
    uint32_t id = map->node_limit - 1;
    while (map_node(map, id)->type != NODE_CA || id == map->local.node)
        id--;
    return id;
}

static void a_host_costs_an_entry_a_switch_once(void **state)
{
    struct running *running = running_new(load_fabric("fattree:6,3", 0, 0), 0, 4);
    uint32_t host = last_host(running->built);
    running->is_absent[host] = true;
    running_update(running);
    running->is_absent[host] = false;
    running_update(running);
    assert_int_equal(running->change.entries, count_switches(running->map));
    assert_int_equal(running->stages, 1);
    for (int absent = 1; absent >= 0; absent--) {
        running->is_absent[host] = absent;
        running_update(running);
        assert_int_equal(running->writes, 0);
        assert_false(running->change.should_settle);
    }
    running_free(running);
}

static void a_new_link_is_used_without_moving_much(void **state)
{
    static const char *const shapes[] = {"fattree:16,3", "torus:4,4,4,2"};
    for (size_t i = 0; i < ARRAY_SIZE(shapes); i++) {
        struct running *running = running_new(load_fabric(shapes[i], 0, 0), 0, 5);
        struct port_ref link = running_any_link(running);
        running->judges_writes = false;
        running_cut(running, link, true);
        running_update(running);
        uint64_t all = running->change.entries;
        running_cut(running, link, false);
        running_settle(running);
        assert_in_range(running->change.entries, 1, all / 20);
        running_settle(running);
        assert_int_equal(running->writes, 0);
        running_free(running);
    }
}

static void a_cold_start_writes_each_block_once_taking_switches_in_turn(void **state)
{
    struct running *running = running_new(load_fabric("fattree:8,3", 0, 0), 0, 6);
    running_discover(running);
    const struct routes *routes = running_reroute(running, routes_update);
    struct plan *plan = plan_new(running->map, routes);
    uint32_t switches = count_switches(running->map), count = 0;
    assert_true(plan_next_stage(plan));
    for (struct lft_write write; plan_next_write(plan, &write); count++)
        assert_int_equal(write.block, count / switches);
    assert_int_equal(count, switches * (running->map->top_lid / LFT_BLOCK_SIZE + 1));
    assert_false(plan_next_stage(plan));
    plan_free(plan);
    shared_unref(routes);
    running_free(running);
}

static void an_unknown_table_on_live_links_is_emptied_first(void **state)
{
    struct running *running = start("torus:3,3,1,1", 7);
    struct node *node = draft_edit_node(running->map, map_next_switch(running->map, NO_NODE)->id);
    shared_unref(node->lft);
    node->lft = NULL;
    running_update(running);
    assert_int_equal(running->change.scope, CHANGE_NONE);
    assert_int_equal(running->stages, 2);
    assert_int_equal(running->writes, 2);
    running_free(running);
}

static void wholly_different_routes_are_reached_safely(void **state)
{
    static const char *const shapes[] = {"torus:4,4,1,1", "random:14,3,2", "dragonfly:3,1,1"};
    for (unsigned seed = 1; seed <= 9; seed++) {
        struct running *running = start(shapes[seed % ARRAY_SIZE(shapes)], seed);
        for (int i = 0; i < 6; i++) {
            running_end_faults(running);
            running_cut(running, running_any_link(running), true);
            running_hold_out(running, running_any_link(running), EXCLUDED_DRAINED);
            running_discover(running);
            running->forces = true;
            running_write_steps(running, routes_update);
            running_write(running, running_reroute(running, routes_rebalance),
                          i % 2 ? UINT64_MAX : random_below(&running->random, 40));
        }
        running_free(running);
    }
}

static void assert_same_host_routes(const struct map *before, const struct map *after)
{
    FOR_EACH_SWITCH(source, before)
        for (unsigned lid = 1; has_host(before, source) && lid <= before->top_lid; lid++) {
            if (map_node(before, map_find_lid(before, lid).node)->type == NODE_SWITCH)
                continue;
            for (const struct node *node = source; node->type == NODE_SWITCH;
                 node = map_node(before, node->ports[node_out_port(node, lid)].peer.node))
                assert_int_equal(node_out_port(map_node(after, node->id), lid),
                                 node_out_port(node, lid));
        }
}

static bool is_unbalanced(struct running *running, struct error *advice)
{
    draft_set_routes(running->map, running->routes);
    return routes_are_unbalanced(&(struct reroute_request){.map = running->map}, advice);
}

static void foreign_routes_between_hosts_are_kept(void **state)
{
    for (unsigned seed = 0; seed < 8; seed++) {
        struct running *running = start(seed < 6 ? "fattree:6,3" : "fattree:8,2", seed);
        running_hold_foreign_tables(running, seed % 2);
        struct map *before = draft_from(running->map);
        running->judges_writes = false;
        running_adopt(running);
        assert_true(routes_are_foreign(running->routes));
        assert_same_host_routes(before, running->map);
        struct error advice;
        assert_true(is_unbalanced(running, &advice));
        assert_non_null(strstr(advice.text, "weftctl rebalance"));

        running->judges_writes = true;
        running_cut(running, running_any_link(running), true);
        running_update(running);
        running_end_faults(running);
        running_settle(running);
        assert_true(is_unbalanced(running, &advice));

        running_write(running, running_reroute(running, routes_rebalance), UINT64_MAX);
        assert_false(routes_are_foreign(running->routes));
        assert_false(is_unbalanced(running, &advice));
        shared_unref(before);
        running_free(running);
    }
}

static bool floods_nowhere(const void *context, const struct node *node, unsigned port)
{
    return false;
}

static void a_foreign_credit_loop_is_mended_and_named(void **state)
{
    struct running *running = start("torus:5,5,1,1", 0);
    running_hold_foreign_tables(running, false);
    assert_true(judge_finds_loop(running->map, floods_nowhere, NULL));
    running->judges_writes = false;
    running_adopt(running);
    assert_int_equal(running->change.scope, CHANGE_WIDENED);
    assert_non_null(strstr(running->change.reason, "between hosts had a credit loop"));
    assert_in_range(running->change.entries, 1, 25 * 50 / 3);
    running_free(running);
}

static void a_cycle_under_safe_routes_is_cleared_before_any_entry_moves(void **state)
{
    struct running *running = start("torus:5,5,1,1", 1);
    running_hold_foreign_tables(running, false);
    assert_true(judge_finds_loop(running->map, floods_nowhere, NULL));
    draft_set_routes(running->map, running->routes);
    struct plan *plan = plan_new(running->map, running->routes);
    unsigned cleared = 0;
    assert_true(plan_next_stage(plan));
    for (struct lft_write write; plan_next_write(plan, &write);) {
        for (unsigned entry = 0; entry < LFT_BLOCK_SIZE; entry++) {
            unsigned held = node_out_port(map_node(running->map, write.node),
                                          write.block * LFT_BLOCK_SIZE + entry);
            if (write.out_ports[entry] == held)
                continue;
            assert_int_equal(write.out_ports[entry], NO_ROUTE);
            cleared++;
        }
    }
    assert_true(cleared > 0);
    assert_true(plan_next_stage(plan));
    plan_free(plan);
    running_free(running);
}

static void any_foreign_tables_end_sound(void **state)
{
    for (unsigned seed = 1; seed <= 150; seed++) {
        struct running *running = running_start(tangled_fabric(seed, 12), 0, seed);
        running_hold_foreign_tables(running, seed % 2);
        for (unsigned damage = seed % 5 * 10; damage--;) {
            uint32_t id = random_below(&running->random, running->map->node_limit);
            struct node *node =
                map_node(running->map, id) ? draft_edit_node(running->map, id) : NULL;
            if (node && node->lft)
                node->lft[random_below(&running->random, shared_size(node->lft))] =
                    random_below(&running->random, node->port_count + 3);
        }
        running->judges_writes = false;
        running_adopt(running);
        running->judges_writes = true;
        for (int i = 0; i < 4; i++) {
            running_random_event(running);
            running_update(running);
        }
        running_free(running);
    }
}

static void empty_tables_are_not_adopted(void **state)
{
    struct running *running = running_new(load_fabric("fattree:4,3", 0, 0), 0, 8);
    running_adopt(running);
    assert_int_equal(running->change.scope, CHANGE_RECOMPUTED);
    assert_false(routes_are_foreign(running->routes));
    running_free(running);
}

/* The switch still forwards, but is not in the map, and neither are its hosts. */
static struct map *map_with_silent_leaf(const struct map *map, const struct node *leaf)
{
    struct map *reduced = draft_from(map);
    draft_remove_node(reduced, leaf->id);
    FOR_EACH_PORT(port, leaf) {
        struct port_ref peer = leaf->ports[port].peer;
        if (map->types[peer.node] != NODE_SWITCH) {
            draft_remove_node(reduced, peer.node);
            continue;
        }
        draft_edit_port(reduced, peer)->state = PORT_ACTIVE;
        draft_edit_port(reduced, peer)->exclusion = EXCLUDED_SILENT_PEER;
    }
    return reduced;
}

static void routes_to_hosts_behind_a_silent_port_stay(void **state)
{
    struct running *running = start("fattree:4,3", 0);
    const struct map *whole = running->map;
    const struct node *leaf =
        map_node(whole, map_node(whole, last_host(whole))->ports[1].peer.node);
    unsigned lid = map_node(whole, last_host(whole))->ports[1].lid;
    struct map *reduced = map_with_silent_leaf(whole, leaf);
    for (int way = 0; way < 3; way++) {
        draft_set_routes(reduced, way ? NULL : running->routes);
        const struct routes *routes = (way == 2 ? routes_adopt : routes_update)(
            &(struct reroute_request){.map = reduced}, &running->change, NULL);
        FOR_EACH_SWITCH(node, reduced)
            if (has_host(reduced, node) || way != 1)
                assert_int_equal(routes_lft(routes, node)[lid], node->lft[lid]);
        shared_unref(routes);
    }
    shared_unref(reduced);
    running_free(running);
}

static void a_copy_of_the_routes_is_resumed(void **state)
{
    for (unsigned seed = 0; seed < 6; seed++) {
        struct running *running = start(seed % 2 ? "torus:4,4,1,1" : "fattree:6,3", seed);
        bool is_foreign = seed == 4, lags = seed / 2 == 1;
        running->judges_writes = !is_foreign;
        if (is_foreign) {
            running_hold_foreign_tables(running, false);
            running_adopt(running);
        }
        const struct routes *original = running->routes;
        struct graph *graph = graph_build(running->map);
        running->routes = routes_copy(original, graph);
        graph_free(graph);
        if (lags)
            running_cut(running, running_any_link(running), true);
        running_update(running);
        assert_int_equal(running->change.scope, lags ? CHANGE_LOCAL : CHANGE_NONE);
        assert_string_equal(running->routes->engine, original->engine);
        assert_int_equal(routes_are_foreign(running->routes), is_foreign);
        FOR_EACH_SWITCH(node, running->map)
            assert_true(lags || routes_switch(running->routes, node)->tree_port ==
                                    routes_switch(original, node)->tree_port);
        shared_unref(original);
        running_free(running);
    }
}

static const uint16_t *find_masks(const tree_switches *tree, uint32_t id)
{
    VECTOR_FOR_EACH(item, tree)
        if (item->node == id)
            return item->masks;
    fail_msg("a packet went to a switch that is not in the tree");
    return NULL;
}

/* Counts the copies that reach each adapter. Each switch must pass the packet on. */
static unsigned flood(const struct map *map, const tree_switches *tree, struct port_ref in,
                      unsigned *copies)
{
    const struct node *node = map_node(map, in.node);
    if (node->type != NODE_SWITCH) {
        copies[node->id]++;
        return 0;
    }
    const uint16_t *masks = find_masks(tree, node->id);
    unsigned switches = 1, ports = 0;
    FOR_EACH_PORT(port, node)
        if (masks[port / MFT_POSITION_PORTS] >> port % MFT_POSITION_PORTS & 1) {
            ports++;
            switches += port == in.port ? 0 : flood(map, tree, node->ports[port].peer, copies);
        }
    assert_true(ports >= 2);
    return switches;
}

static void a_group_reaches_its_members_once_and_nobody_else(void **state)
{
    struct running *running = start("random:30,4,20", 9);
    const struct map *map = running->map;
    struct group_tree *multicast = group_tree_new(map, running->routes);
    for (unsigned group = 0; group < 200; group++) {
        unsigned *wanted = NEW_ARRAY(unsigned, map->node_limit);
        unsigned *copies = NEW_ARRAY(unsigned, map->node_limit);
        struct port_ref members[12];
        size_t count = 0;
        while (count < 2 + group % 10) {
            const struct node *node =
                map_node(map, random_below(&running->random, map->node_limit));
            if (node && node->type == NODE_CA && !wanted[node->id]) {
                wanted[node->id] = 1;
                members[count++] = port_ref(node->id, 1);
            }
        }
        const tree_switches *tree = group_tree_join(multicast, members, count);
        copies[members[0].node] = 1;
        assert_int_equal(flood(map, tree, map_port(map, members[0])->peer, copies), tree->count);
        assert_memory_equal(copies, wanted, map->node_limit * sizeof *copies);

        members[1] = members[0];
        assert_int_equal(group_tree_join(multicast, members, 2)->count, 0);
        free(wanted);
        free(copies);
    }
    group_tree_free(multicast);
    running_free(running);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_moves_only_routes_that_crossed_it_and_settling_undoes_it),
        cmocka_unit_test(a_cut_spreads_its_load),
        cmocka_unit_test(a_repair_is_the_same_whenever_loads_are_counted),
        cmocka_unit_test(draining_a_tree_loses_no_packet),
        cmocka_unit_test(draining_other_shapes_loses_no_packet),
        cmocka_unit_test(a_host_costs_an_entry_a_switch_once),
        cmocka_unit_test(a_new_link_is_used_without_moving_much),
        cmocka_unit_test(a_cold_start_writes_each_block_once_taking_switches_in_turn),
        cmocka_unit_test(an_unknown_table_on_live_links_is_emptied_first),
        cmocka_unit_test(wholly_different_routes_are_reached_safely),
        cmocka_unit_test(foreign_routes_between_hosts_are_kept),
        cmocka_unit_test(a_foreign_credit_loop_is_mended_and_named),
        cmocka_unit_test(a_cycle_under_safe_routes_is_cleared_before_any_entry_moves),
        cmocka_unit_test(any_foreign_tables_end_sound),
        cmocka_unit_test(empty_tables_are_not_adopted),
        cmocka_unit_test(routes_to_hosts_behind_a_silent_port_stay),
        cmocka_unit_test(a_copy_of_the_routes_is_resumed),
        cmocka_unit_test(a_group_reaches_its_members_once_and_nobody_else),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
