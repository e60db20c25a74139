/* Switches that forward but cannot be written. LIVE_ROUNDS multiplies the number of random runs. */
#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/policy/policy.h"
#include "core/wire/field.h"
#include "test/support/judge.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

static struct running *start(const char *shape, uint64_t seed)
{
    return running_start(load_fabric(shape, 0, seed), 0, seed);
}

static bool has_host(const struct map *map, const struct node *node)
{
    FOR_EACH_PORT(port, node)
        if (node->ports[port].peer.node && map->types[node->ports[port].peer.node] == NODE_CA)
            return true;
    return false;
}

/* Pairs of a host's LID and a switch with hosts, which is fixed or is not, that have no route. */
static unsigned count_lost(const struct map *map, bool from_fixed)
{
    unsigned count = 0;
    FOR_EACH_SWITCH(node, map)
        for (unsigned lid = 1; lid <= map->top_lid; lid++)
            count += node->lft_is_fixed == from_fixed && has_host(map, node) &&
                     map->types[map_find_lid(map, lid).node] == NODE_CA &&
                     !judge_delivers(map, node, lid);
    return count;
}

static void assert_same_tables(const struct map *a, const struct map *b)
{
    FOR_EACH_SWITCH(node, a)
        assert_memory_equal(node->lft, map_find_node(b, node->guid)->lft, shared_size(node->lft));
}

static void fixing_and_freeing_a_switch_writes_nothing(void **state)
{
    struct running *running = start("torus:4,3,1,1", 1);
    struct map *whole = draft_from(running->map);
    FOR_EACH_SWITCH(node, whole)
        for (int is_fixed = 1; is_fixed >= 0; is_fixed--) {
            running_fix(running, node->id, is_fixed);
            running_update(running);
            assert_int_equal(running->writes, 0);
            assert_false(running->change.should_settle);
        }
    shared_unref(whole);
    running_free(running);
}

/* Every table is copied to make it longer, and the fixed switch's copy is then replaced. */
static void a_fixed_switch_may_have_an_unconfirmed_block_past_the_others(void **state)
{
    struct running *running = start("fattree:4,2", 1);
    struct map *map = draft_from(running->map);
    struct node *node = draft_edit_node(map, running_any_switch(running));
    size_t size = shared_size(node->lft);
    node->lft_is_fixed = true;
    node->unconfirmed_lft = shared_edit(shared_ref(node->lft), size + LFT_BLOCK_SIZE, NO_ROUTE);
    node->unconfirmed_lft[size] = 1;
    struct change change;
    const struct routes *routes =
        routes_update(&(struct reroute_request){.map = map}, &change, NULL);
    assert_memory_equal(routes_lft(routes, node), node->lft, size);
    assert_int_equal(change.unreachable, 0);
    shared_unref(routes);
    shared_unref(map);
    running_free(running);
}

static void on_a_fat_tree_a_cut_costs_only_the_hosts_of_the_fixed_switch(void **state)
{
    struct running *running = start("fattree:4,3", 2);
    struct map *whole = draft_from(running->map);
    unsigned runs_with_losses = 0;
    FOR_EACH_SWITCH(node, whole)
        for (int cuts = 0; cuts < 6; cuts++) {
            running_fix(running, node->id, true);
            running_cut(running, running_any_link(running), true);
            running_update(running);
            assert_int_equal(running->change.drop_count, 0);
            assert_int_equal(count_lost(running->map, false), 0);
            assert_int_equal(count_lost(running->map, true), running->change.unreachable);
            runs_with_losses += running->change.unreachable > 0;

            running_fix(running, node->id, false);
            running_update(running);
            assert_int_equal(running->change.unreachable, 0);
            running_end_faults(running);
            running_settle(running);
            assert_same_tables(whole, running->map);
        }
    assert_true(runs_with_losses > 0);
    shared_unref(whole);
    running_free(running);
}

static struct port_ref any_host_port(struct running *running)
{
    for (;;) {
        const struct node *node =
            map_node(running->built, random_below(&running->random, running->built->node_limit));
        if (node && node->type == NODE_CA && node->id != running->built->local.node)
            return port_ref(node->id, 1);
    }
}

static void a_new_host_is_reached_around_a_fixed_spine(void **state)
{
    struct running *running = running_new(load_fabric("fattree:6,2", 0, 0), 0, 3);
    uint32_t host = any_host_port(running).node, spines = 0;
    running->is_absent[host] = true;
    running_update(running);
    FOR_EACH_SWITCH(node, running->map)
        if (!has_host(running->map, node) && spines++)
            running_fix(running, map_find_node(running->built, node->guid)->id, true);
    running->is_absent[host] = false;
    running_update(running);
    assert_int_equal(count_lost(running->map, false), 0);
    running_free(running);
}

static void a_new_link_to_a_fixed_switch_is_not_used(void **state)
{
    struct running *running = running_new(load_fabric("torus:3,3,1,1", 0, 0), 0, 4);
    struct port_ref link = running_any_link(running), far = map_port(running->built, link)->peer;
    running_cut(running, link, true);
    running_update(running);
    running_fix(running, far.node, true);
    running_cut(running, link, false);
    running->forces = true;
    running_update(running);
    running_write_steps(running, routes_rebalance);
    const uint8_t *lft = map_node(running->map, link.node)->lft;
    assert_null(memchr(lft, link.port, shared_size(lft)));
    running_free(running);
}

static void entries_above_the_top_of_a_fixed_table_are_not_relied_on(void **state)
{
    struct running *running = start("fattree:4,2", 0);
    const struct node *spine = map_next_switch(running->map, NO_NODE);
    while (has_host(running->map, spine))
        spine = map_next_switch(running->map, spine->id);
    struct node *node = draft_edit_node(running->map, spine->id);
    node->lft_is_fixed = true;
    field_set(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, 1);
    const struct routes *routes = running_reroute(running, routes_update);
    assert_int_equal(running->change.unreachable, 0);
    FOR_EACH_PORT(port, node) {
        const uint8_t *lft =
            routes_lft(routes, map_node(running->map, node->ports[port].peer.node));
        for (unsigned lid = 2; lid <= running->map->top_lid; lid++)
            assert_true(lid == node->ports[0].lid || lft[lid] != node->ports[port].peer.port);
    }
    shared_unref(routes);
    running_free(running);
}

static void nothing_passes_through_a_fixed_switch_whose_table_is_unknown(void **state)
{
    struct running *running = start("torus:4,4,1,1", 5);
    struct node *node = draft_edit_node(running->map, running_any_link(running).node);
    shared_unref(node->lft);
    node->lft = NULL;
    node->lft_is_fixed = true;
    const struct routes *routes = running_reroute(running, routes_update);
    FOR_EACH_PORT(port, node) {
        const uint8_t *lft =
            routes_lft(routes, map_node(running->map, node->ports[port].peer.node));
        for (unsigned lid = 1; lft && lid <= running->map->top_lid; lid++) {
            struct port_ref owner = map_find_lid(running->map, lid);
            if (lft[lid] == node->ports[port].peer.port)
                assert_true(owner.node == node->id ||
                            map_port(running->map, owner)->peer.node == node->id);
        }
    }
    shared_unref(routes);
    running_free(running);
}

/* Returns whether there were any. */
static bool drop_links(struct running *running)
{
    for (unsigned i = 0; i < running->change.drop_count; i++) {
        struct port_ref end = running->change.links_to_drop[i];
        const struct node *near = map_node(running->map, end.node);
        assert_false(near->lft_is_fixed);
        assert_true(map_node(running->map, near->ports[end.port].peer.node)->lft_is_fixed);
        assert_non_null(strstr(running->change.reason, " -> "));
        running_cut(running, port_ref(map_find_node(running->built, near->guid)->id, end.port),
                    true);
    }
    return running->change.drop_count;
}

static void a_link_is_dropped_only_if_hosts_gain_by_it(void **state)
{
    unsigned drops = 0;
    for (unsigned seed = 1; seed <= 40; seed++) {
        struct running *running = start("dragonfly:4,2,1", seed);
        FOR_EACH_SWITCH(node, running->map)
            running_fix(running, node->id, !routes_switch(running->routes, node)->tree_port);
        running->judges_writes = false;
        running_cut(running, running_any_link(running), true);
        running_update(running);
        unsigned others = count_lost(running->map, false), all = running->unreachable;
        if (drop_links(running)) {
            running_update(running);
            assert_true(count_lost(running->map, false) < others);
            assert_true(running->unreachable < all);
            drops++;
        }
        running_free(running);
    }
    assert_in_range(drops, 1, 12);
}

static void a_drain_that_a_fixed_switch_cannot_follow_is_refused(void **state)
{
    struct running *running = start("fattree:4,2", 6);
    struct port_ref link = running_any_link(running);
    running_fix(running, link.node, true);
    running_hold_out(running, link, EXCLUDED_DRAINED);
    running_discover(running);
    struct error why_not;
    assert_false(routes_can_drain(&(struct reroute_request){.map = running->map}, NULL, &why_not));
    assert_non_null(strstr(why_not.text, "cannot be written"));
    running_update(running);
    assert_int_equal(running->writes, 0);
    running_free(running);
}

/* Those that promise nothing on one VL are held to reaching what they can, with no forwarding loop.
 */
static void named_engines_are_fitted_to_a_fixed_switch(void **state)
{
    static const char *const engines[] = {"minhop", "updn", "lash", "dfsssp", "nue"};
    for (unsigned seed = 0; seed < running_rounds(30); seed++) {
        const char *engine = engines[seed % ARRAY_SIZE(engines)];
        struct running *running = running_new(load_fabric("torus:5,3,1,1", 0, seed), 0, seed);
        const struct policy *policy = policy_from_flags((const char *[]){"-R", engine, NULL}, NULL);
        draft_set_policy(running->built, policy);
        shared_unref(policy);
        running->judges_writes = false;
        running->allows_loops = true;
        running_update(running);
        char first[sizeof running->routes->engine];
        memcpy(first, running->routes->engine, sizeof first);
        running_fix(running, running_any_switch(running), true);
        running_cut(running, running_any_link(running), true);
        running_update(running);
        assert_int_equal(running->unreachable, running->change.unreachable);
        assert_in_range(running->unreachable, 0, 15);
        running_end_faults(running);
        running_update(running);
        assert_string_equal(running->routes->engine, first);
        running_free(running);
    }
}

/* Several fixed switches can leave no room for a multicast tree, and then nothing is written. */
static bool has_no_way_out(const struct running *running)
{
    unsigned fixed = 0;
    FOR_EACH_SWITCH(node, running->map)
        fixed += node->lft_is_fixed;
    return fixed > 1 && strstr(running->error.text, "no room for a spanning tree");
}

static void suffer(struct running *running, unsigned events)
{
    running->shuffles_ids = random_below(&running->random, 2);
    running->fixes_in_mid_plan = true;
    for (unsigned event = 0; event < events; event++) {
        if (!random_below(&running->random, 4))
            running_fix(running, running_any_switch(running), true);
        running_random_event(running);
        running_discover(running);
        bool adopts = !random_below(&running->random, 12);
        const struct routes *routes =
            running_reroute(running, adopts ? routes_adopt : routes_update);
        if (!routes && has_no_way_out(running))
            break;
        assert_null(strstr(running->change.reason, "verifier refused"));
        bool abandons = !random_below(&running->random, 5);
        running_write(running, routes, abandons ? random_below(&running->random, 12) : UINT64_MAX);
        if (!abandons && !running->change.has_more)
            assert_in_range(running->unreachable, 0, running->change.unreachable);
        drop_links(running);
        if (!abandons && !random_below(&running->random, 10))
            running_settle(running);
    }
    running_end_faults(running);
    running_settle(running);
    assert_int_equal(running->change.unreachable, 0);
    running_free(running);
}

static void random_faults_make_no_loop_with_fixed_switches(void **state)
{
    static const char *const shapes[] = {
        "fattree:4,3",  "fattree:8,2",     "torus:3,3,2,1", "torus:5,4,1,1",
        "hyperx:3,4,2", "dragonfly:3,1,1", "random:16,3,2", NULL};
    for (unsigned seed = 1; seed <= running_rounds(48); seed++) {
        const char *shape = shapes[seed % ARRAY_SIZE(shapes)];
        suffer(running_start(shape ? load_fabric(shape, 0, seed) : tangled_fabric(seed, 10),
                             seed % 5 == 0, seed),
               25);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(fixing_and_freeing_a_switch_writes_nothing),
        cmocka_unit_test(a_fixed_switch_may_have_an_unconfirmed_block_past_the_others),
        cmocka_unit_test(on_a_fat_tree_a_cut_costs_only_the_hosts_of_the_fixed_switch),
        cmocka_unit_test(a_new_host_is_reached_around_a_fixed_spine),
        cmocka_unit_test(a_new_link_to_a_fixed_switch_is_not_used),
        cmocka_unit_test(entries_above_the_top_of_a_fixed_table_are_not_relied_on),
        cmocka_unit_test(nothing_passes_through_a_fixed_switch_whose_table_is_unknown),
        cmocka_unit_test(a_link_is_dropped_only_if_hosts_gain_by_it),
        cmocka_unit_test(a_drain_that_a_fixed_switch_cannot_follow_is_refused),
        cmocka_unit_test(named_engines_are_fitted_to_a_fixed_switch),
        cmocka_unit_test(random_faults_make_no_loop_with_fixed_switches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
