/* Settling, rebalancing and draining lose nothing, come in steps, and give way to a repair. */
#include <string.h>

#include "core/base/random.h"
#include "core/base/thread.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "routing/live/plan.h"
#include "routing/live/rehearsal.h"
#include "test/support/judge.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

enum { MOST_WRITES_IN_A_STEP = 512 };

static struct running *start(const char *shape, unsigned lmc, uint64_t seed)
{
    return running_start(load_fabric(shape, 0, seed), lmc, seed);
}

/* Its tables are far from those of a cold start. */
static struct running *start_foreign(const char *shape, unsigned lmc, uint64_t seed)
{
    struct running *running = start(shape, lmc, seed);
    running->judges_writes = false;
    running_hold_foreign_tables(running, false);
    running_adopt(running);
    return running;
}

static void a_large_rebalance_comes_in_small_lossless_steps(void **state)
{
    struct running *running = start_foreign("fattree:6,3", 4, 1);
    struct routes *cold = routes_compute(&(struct routes_request){.map = running->map}, NULL);
    unsigned steps = 0;
    running->judges_writes = true;
    do {
        running_write(running, running_reroute(running, routes_rebalance), UINT64_MAX);
        assert_in_range(running->writes, 0, MOST_WRITES_IN_A_STEP);
        assert_int_equal(running->interrupted, 0);
        assert_int_equal(running->unreachable, 0);
        steps++;
    } while (running->change.has_more);
    assert_true(steps > 2);
    FOR_EACH_SWITCH(node, running->map)
        for (unsigned lid = 1; lid <= running->map->top_lid; lid++)
            if (running->map->types[map_find_lid(running->map, lid).node] == NODE_CA)
                assert_int_equal(node->lft[lid], routes_lft(cold, node)[lid]);
    shared_unref(cold);
    running_free(running);
}

static void a_repair_overtakes_a_step_without_finishing_the_change(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(8); seed++) {
        bool is_tree = seed % 2;
        struct running *running =
            start_foreign(is_tree ? "fattree:6,3" : "torus:4,4,3,1", 4 + is_tree, seed);
        running->forces = !is_tree;
        const struct routes *step = running_reroute(running, routes_rebalance);
        for (unsigned more = is_tree ? 0 : random_below(&running->random, 6);
             more-- && running->change.has_more;) {
            running_write(running, step, UINT64_MAX);
            step = running_reroute(running, routes_rebalance);
        }
        assert_true(running->change.has_more);
        running->fixes_in_mid_plan = seed % 4 == 3;
        running_write(running, step, random_below(&running->random, 100));

        running_cut(running, running_any_link(running), true);
        running->judges_writes = seed % 8 < 2;
        running_update(running);
        assert_int_not_equal(running->change.scope, CHANGE_RECOMPUTED);
        assert_true(running->change.should_settle);
        running->judges_writes = false;
        running_end_faults(running);
        running_update(running);
        running_write_steps(running, routes_rebalance);
        running_free(running);
    }
}

static void a_rebalance_that_would_interrupt_needs_force(void **state)
{
    unsigned refusals = 0;
    for (unsigned seed = 1; seed <= 6; seed++) {
        struct running *running = start_foreign("torus:4,4,1,1", 0, seed);
        running->judges_writes = true;
        const struct routes *routes = running_reroute(running, routes_rebalance);
        bool is_refused = !routes;
        shared_unref(routes);
        if (is_refused)
            assert_non_null(strstr(running->error.text, "interrupts traffic"));
        running->forces = is_refused;
        running_write_steps(running, routes_rebalance);
        assert_int_equal(running->interrupted > 0, is_refused);
        refusals += is_refused;
        running_free(running);
    }
    assert_true(refusals > 0);
}

static void a_drain_is_allowed_just_if_it_turns_out_lossless(void **state)
{
    static const char *const shapes[] = {"torus:4,3,1,1", "random:14,3,1", "torus:7,1,1,1"};
    unsigned allowed = 0;
    for (unsigned seed = 1; seed <= running_rounds(12); seed++) {
        struct running *running = start(shapes[seed % ARRAY_SIZE(shapes)], 0, seed);
        unsigned hosts = map_count(running->map).cas;
        for (int drains = 0; drains < 4; drains++) {
            running_hold_out(running, running_any_link(running), EXCLUDED_DRAINED);
            running_discover(running);
            struct error why_not;
            bool can =
                routes_can_drain(&(struct reroute_request){.map = running->map}, NULL, &why_not);
            running_update(running);
            struct graph *graph = graph_build(running->map);
            assert_int_equal(can, !running->interrupted && graph->host_count == hosts);
            hosts = graph->host_count;
            graph_free(graph);
            allowed += can;
        }
        running_free(running);
    }
    assert_true(allowed > 24);
}

static const struct routes *update_with(const struct map *map, const struct foresight *foresight)
{
    struct change change;
    struct error error;
    return routes_update(&(struct reroute_request){.map = map, .foresight = foresight}, &change,
                         &error);
}

static void what_the_check_of_a_drain_found_serves_only_the_same_map(void **state)
{
    struct running *running = start("fattree:8,3", 0, 1);
    struct map *checked = draft_from(running->map), *same = draft_from(running->map);
    struct port_ref link = running_any_link(running);
    draft_edit_port(checked, link)->exclusion = EXCLUDED_DRAINED;
    draft_edit_port(same, link)->exclusion = EXCLUDED_DRAINED;
    struct map *other = draft_from(same);
    draft_edit_node(other, link.node)->lft_is_fixed = true;

    const struct foresight *foresight;
    assert_true(routes_can_drain(&(struct reroute_request){.map = checked}, &foresight, NULL));
    const struct routes *foreseen = update_with(checked, foresight),
                        *reused = update_with(same, foresight), *fresh = update_with(same, NULL),
                        *unlike = update_with(other, foresight);
    assert_ptr_equal(reused, foreseen);
    assert_ptr_not_equal(unlike, foreseen);
    FOR_EACH_SWITCH(node, same)
        assert_memory_equal(routes_lft(reused, node), routes_lft(fresh, node), same->top_lid + 1);

    const void *blocks[] = {foreseen, reused, fresh, unlike, foresight, checked, same, other};
    for (size_t i = 0; i < ARRAY_SIZE(blocks); i++)
        shared_unref(blocks[i]);
    running_free(running);
}

/* The routes between switches all pass through the first leaf, and so through its spines. */
static void a_spine_of_a_large_tree_can_be_drained(void **state)
{
    struct fabric *fabric = load_fabric("fattree:36,3", 0, 0);
    struct map *map = map_from_fabric(fabric, 0);
    fabric_free(fabric);
    struct change change;
    const struct routes *routes =
        routes_update(&(struct reroute_request){.map = map}, &change, NULL);
    struct map *later = rehearsal_map_holding(map, routes);
    FOR_EACH_SWITCH(node, map)
        if (strcmp(node->description, "spine1-001") == 0)
            draft_edit_port(later, port_ref(node->id, 0))->exclusion = EXCLUDED_DRAINED;
    struct error why_not;
    if (!routes_can_drain(&(struct reroute_request){.map = later}, NULL, &why_not))
        fail_msg("%s", why_not.text);
    shared_unref(later);
    shared_unref(routes);
    shared_unref(map);
}

static bool ends_a_break(const struct map *map, const struct lft_write *write)
{
    const struct node *node = map_node(map, write->node);
    for (unsigned entry = 0; entry < LFT_BLOCK_SIZE; entry++) {
        unsigned lid = write->block * LFT_BLOCK_SIZE + entry;
        if (write->out_ports[entry] != node->lft[lid] &&
            map->types[map_find_lid(map, lid).node] == NODE_CA && !judge_delivers(map, node, lid))
            return true;
    }
    return false;
}

static void blocks_that_end_a_break_come_first(void **state)
{
    struct running *running = start_foreign("fattree:6,3", 4, 2);
    running_write(running, running_reroute(running, routes_rebalance), 0);
    running_cut(running, running_any_link(running), true);
    running_discover(running);
    const struct routes *routes = running_reroute(running, routes_update);
    struct plan *plan = plan_new(running->map, routes);
    unsigned urgent = 0, others = 0;
    assert_true(plan_next_stage(plan));
    for (struct lft_write write; plan_next_write(plan, &write);) {
        bool is_urgent = ends_a_break(running->map, &write);
        assert_false(is_urgent && others);
        *(is_urgent ? &urgent : &others) += 1;
    }
    assert_true(urgent && others);
    plan_free(plan);
    shared_unref(routes);
    running_free(running);
}

static reroute_call *const calls[] = {routes_update, routes_adopt, routes_settle, routes_rebalance};

static void a_cancelled_call_gives_no_routes(void **state)
{
    struct running *running = start("fattree:4,3", 0, 3);
    running_cut(running, running_any_link(running), true);
    running_discover(running);
    atomic_bool cancel = true;
    struct reroute_request request = {.map = running->map, .cancel = &cancel};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        struct error error = {0};
        assert_null(calls[i](&request, &running->change, &error));
        assert_non_null(strstr(error.text, "cancelled"));
    }
    assert_false(routes_can_drain(&request, NULL, NULL));
    assert_false(routes_are_unbalanced(&request, NULL));
    running_free(running);
}

static void two_hosts_with_no_switch_take_every_call(void **state)
{
    struct fabric *fabric = fabric_new();
    fabric_add_node(fabric, NODE_CA, 0x10, 1, "a");
    fabric_add_node(fabric, NODE_CA, 0x20, 1, "b");
    fabric_connect(fabric, 0, 1, 1, 1, (struct link_rate){0});
    struct routed routed = route_fabric(fabric, 0);
    draft_set_routes(routed.map, routed.routes);
    for (size_t i = 0; i < 2 * ARRAY_SIZE(calls); i++) {
        struct change change;
        const struct routes *routes = calls[i % ARRAY_SIZE(calls)](
            &(struct reroute_request){.map = routed.map}, &change, NULL);
        assert_non_null(routes);
        assert_false(change.has_more);
        draft_set_routes(routed.map, routes);
        shared_unref(routes);
    }
    routed_free(&routed);
}

struct caller {
    reroute_call *call;
    struct reroute_request request;
    struct change change;
    const struct routes *routes;
};

static void make_call(void *context)
{
    struct caller *caller = context;
    caller->routes = caller->call(&caller->request, &caller->change, NULL);
}

static void calls_at_once_give_what_they_give_alone(void **state)
{
    struct running *running = start("fattree:8,3", 0, 4);
    running_cut(running, running_any_link(running), true);
    running_discover(running);
    struct caller *callers = NEW_ARRAY(struct caller, ARRAY_SIZE(calls));
    struct thread *threads[ARRAY_SIZE(calls)];
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        callers[i] = (struct caller){.call = calls[i], .request.map = running->map};
        threads[i] = thread_start("caller", make_call, &callers[i]);
    }
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
        thread_join(threads[i]);
        const struct routes *alone = calls[i](&callers[i].request, &running->change, NULL);
        FOR_EACH_SWITCH(node, running->map)
            assert_memory_equal(routes_lft(alone, node), routes_lft(callers[i].routes, node),
                                shared_size(node->lft));
        shared_unref(alone);
        shared_unref(callers[i].routes);
    }
    free(callers);
    running_free(running);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_large_rebalance_comes_in_small_lossless_steps),
        cmocka_unit_test(a_repair_overtakes_a_step_without_finishing_the_change),
        cmocka_unit_test(a_rebalance_that_would_interrupt_needs_force),
        cmocka_unit_test(a_drain_is_allowed_just_if_it_turns_out_lossless),
        cmocka_unit_test(what_the_check_of_a_drain_found_serves_only_the_same_map),
        cmocka_unit_test(a_spine_of_a_large_tree_can_be_drained),
        cmocka_unit_test(blocks_that_end_a_break_come_first),
        cmocka_unit_test(a_cancelled_call_gives_no_routes),
        cmocka_unit_test(two_hosts_with_no_switch_take_every_call),
        cmocka_unit_test(calls_at_once_give_what_they_give_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
