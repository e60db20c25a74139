/* A running fabric: what each fault costs, and that the fabric comes back to full balance. */
#include <errno.h>
#include <string.h>

#include "core/base/thread.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

static struct testbed *bed;
static struct test_sm *sm;
static struct sim_counters marked;

static void mark(void)
{
    marked = sim_counters(bed->sim);
}

#define SINCE_MARK(counter) (sim_counters(bed->sim).counter - marked.counter)

static int start(void **state)
{
    bed = testbed_new("fattree:8,3", NULL);
    sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    testbed_pass(SECOND);
    mark();
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static const struct port *port_in_map(const char *name, unsigned number)
{
    static struct port copy;
    const struct map *map = map_hold(sm_maps(sm->sm));
    copy = map_find_node(map, sim_node(bed->sim, testbed_port(bed, name, number).node)->guid)
               ->ports[number];
    shared_unref(map);
    return &copy;
}

static unsigned entries_through(const char *name, unsigned number)
{
    unsigned count = 0;
    for (unsigned lid = 1; lid < 300; lid++)
        count += sim_lft(bed->sim, testbed_port(bed, name, 0).node, lid) == number;
    return count;
}

static int order(enum sm_order_kind kind, const char *name, unsigned port)
{
    uint64_t guid = sim_node(bed->sim, testbed_port(bed, name, 0).node)->guid;
    return sm_order(sm->sm, &(struct sm_order){kind, .guid = guid, .port = port}, NULL);
}

static void test_an_idle_fabric_gets_no_sets(void **state)
{
    const struct map *before = map_hold(sm_maps(sm->sm));
    testbed_pass(25 * SECOND);
    assert_int_equal(SINCE_MARK(sets), 0);
    assert_int_equal(SINCE_MARK(gets_of[UMAD_SM_ATTR_SWITCH_INFO]), 2 * 80);
    assert_in_range(SINCE_MARK(gets), 2 * 80, 2 * 80 + 30);
    assert_int_equal(sm_order(sm->sm, &(struct sm_order){.kind = ORDER_SWEEP}, NULL), 0);
    assert_int_equal(SINCE_MARK(sets), 0);
    const struct map *after = map_hold(sm_maps(sm->sm));
    assert_ptr_equal(before, after);
    shared_unref(before);
    shared_unref(after);
}

static void test_any_cut_is_mended_with_no_timeout(void **state)
{
    /* The first of these carry the SM's own directed paths. */
    static const char *const links[] = {"leaf001[5]", "spine1-002[5]", "core006[3]", "leaf020[7]"};
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        mark();
        testbed_fault(bed, "cut %s", links[i]);
        assert_int_equal(testbed_await_up(bed, sm), 0);
        assert_in_range(SINCE_MARK(gets), 1, 50);
        assert_in_range(SINCE_MARK(lft_entries_changed), 1, 80 * 208 / 20);
        assert_int_equal(testbed_events(bed, "link-down", ""), i + 1);
    }
    assert_int_equal(testbed_events(bed, "link-down", "\"leaf020\" (0x0002c90300001400) port 7"),
                     1);
}

static void test_a_dead_switch_is_routed_around_and_taken_back(void **state)
{
    static const char *const switches[] = {"spine1-001", "core001", "leaf009"};
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        testbed_fault(bed, "kill %s", switches[i]);
        assert_int_equal(testbed_await_up(bed, sm), 0);
        assert_int_equal(testbed_events(bed, "node-gone", switches[i]), 1);
        testbed_fault(bed, "revive %s", switches[i]);
        assert_int_equal(testbed_await_up(bed, sm), 0);
        testbed_fault(bed, "reboot %s", switches[i]);
        assert_int_equal(testbed_await_up(bed, sm), 0);
    }
}

static void test_a_host_reboot_touches_no_table(void **state)
{
    uint16_t lid = testbed_port(bed, "node00077 HCA-1", 1).lid;
    testbed_fault(bed, "kill \"node00077 HCA-1\"");
    testbed_await_up(bed, sm);
    testbed_fault(bed, "revive \"node00077 HCA-1\"");
    assert_int_equal(testbed_await_up(bed, sm), 0);
    testbed_pass(8 * SECOND);
    assert_int_equal(testbed_port(bed, "node00077 HCA-1", 1).lid, lid);
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_LINEAR_FT]), 0);
    assert_in_range(SINCE_MARK(sets), 4, 12);
    assert_int_equal(SINCE_MARK(reregistrations), 1);
}

static void test_a_light_sweep_catches_lost_traps(void **state)
{
    testbed_fault(bed, "quirk all no-traps");
    testbed_fault(bed, "cut leaf001[5]");
    testbed_fault(bed, "reboot leaf007");
    assert_in_range(testbed_await_up(bed, sm), SECOND, 10 * SECOND);
    struct pipeline_stats stats;
    pipeline_read_stats(sm_pipeline(sm->sm), &stats);
    assert_int_equal(stats.smps.timeouts, 0);
}

static void test_a_returning_link_carries_routes_after_the_hold_down(void **state)
{
    unsigned before = entries_through("leaf009", 6);
    testbed_fault(bed, "cut leaf009[6]");
    testbed_await_up(bed, sm);
    testbed_fault(bed, "restore leaf009[6]");
    testbed_pass(SECOND);
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_ACTIVE);
    assert_int_equal(entries_through("leaf009", 6), 0);
    testbed_pass(5 * SECOND);
    assert_int_equal(entries_through("leaf009", 6), before);
}

static void flap(const char *link, unsigned times)
{
    while (times--) {
        testbed_fault(bed, "flap %s 200ms", link);
        testbed_pass(SECOND / 2);
    }
}

static void test_a_flapping_link_is_held_out_for_ever_longer(void **state)
{
    flap("leaf009[6]", 3);
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_INIT);
    assert_int_equal(entries_through("leaf009", 6), 0);
    mark();
    flap("leaf009[6]", 1);
    assert_int_equal(SINCE_MARK(sets_of[UMAD_SM_ATTR_LINEAR_FT]), 0);
    testbed_pass(15 * SECOND);
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_INIT);
    testbed_pass(11 * SECOND);
    assert_int_not_equal(entries_through("leaf009", 6), 0);
}

static void test_a_flapping_link_is_used_if_it_is_the_only_way(void **state)
{
    flap("leaf009[6]", 4);
    testbed_fault(bed, "cut leaf009[5]");
    testbed_fault(bed, "cut leaf009[7]");
    testbed_fault(bed, "cut leaf009[8]");
    assert_in_range(testbed_await_up(bed, sm), 0, 2 * SECOND);
}

static void test_a_moved_cable_is_no_duplicate(void **state)
{
    /* With two unknown cuts, an SMP about one could be lost in the other. */
    testbed_fault(bed, "cut leaf020[5]");
    testbed_await_up(bed, sm);
    sim_lock(bed->sim);
    testbed_fault(bed, "cut leaf009[1]");
    testbed_fault(bed, "cut leaf020[1]");
    testbed_fault(bed, "connect leaf009[1] \"node00077 HCA-1\"[1]");
    testbed_fault(bed, "connect leaf020[1] \"node00033 HCA-1\"[1]");
    testbed_fault(bed, "cut leaf009[5]");
    testbed_fault(bed, "connect leaf009[5] leaf020[5]");
    sim_unlock(bed->sim);
    assert_int_equal(testbed_await_up(bed, sm), 0);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
    assert_int_equal(testbed_port(bed, "leaf009", 5).state, PORT_ACTIVE);
}

static void test_the_local_port_may_go_away(void **state)
{
    static const char *const faults[][2] = {{"cut", "restore"}, {"remove", "revive"}};
    for (unsigned i = 0; i < 2; i++) {
        testbed_fault(bed, "%s \"node00001 HCA-1\"", faults[i][0]);
        AWAIT(testbed_status(sm).state == SM_DISCOVERING);
        testbed_pass(12 * SECOND);
        assert_int_equal(testbed_events(bed, "local-down", ""), i + 1);
        testbed_fault(bed, "%s \"node00001 HCA-1\"", faults[i][1]);
        assert_in_range(testbed_await_up(bed, sm), 0, 3 * SECOND);
    }
    assert_int_equal(SINCE_MARK(lft_entries_changed), 0);
}

static void test_a_flood_of_traps_is_limited(void **state)
{
    for (unsigned i = 0; i < 200; i++) {
        testbed_fault(bed, "trap leaf009 128");
        testbed_quiesce();
    }
    testbed_pass(2 * SECOND);
    /* Each reading takes the switch's 9 ports, and one for each of the 5 links on the way. */
    assert_in_range(SINCE_MARK(gets_of[UMAD_SM_ATTR_PORT_INFO]), 10 * 9, 12 * (9 + 5));
    /* A trap that was not repressed would have been repeated. */
    assert_int_equal(SINCE_MARK(traps), 200);
    testbed_fault(bed, "cut leaf009[1]");
    testbed_pass(SECOND + TESTBED_STEP);
    assert_int_equal(testbed_events(bed, "link-down", "leaf009"), 1);
}

static void test_a_link_with_endless_errors_is_avoided_then_disabled(void **state)
{
    testbed_stop_sm(bed, sm);
    sm = testbed_start_sm(bed, NULL, "--babbling_port_policy", NULL);
    testbed_await_up(bed, sm);
    testbed_fault(bed, "repeat 30 10ms trap leaf009[6] 129");
    testbed_pass(3 * SECOND);
    assert_int_equal(testbed_events(bed, "trap", "\"leaf009\""), 1);
    assert_int_equal(entries_through("leaf009", 6), 0);
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_ACTIVE);
    for (unsigned i = 0; i < 250; i++) {
        testbed_fault(bed, "trap leaf009[6] 129");
        testbed_quiesce();
    }
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_DOWN);
    assert_int_equal(testbed_events(bed, "disabled", ""), 1);
}

static void test_a_new_name_is_read_and_made_safe(void **state)
{
    testbed_fault(bed, "rename \"node00077 HCA-1\" \"new\033[2Jname\"");
    testbed_quiesce();
    assert_in_range(SINCE_MARK(gets), 1, 10);
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_string_equal(map_node(map, port_in_map("leaf020", 1)->peer.node)->description,
                        "new?[2Jname");
    shared_unref(map);
}

static void test_drain_and_undrain(void **state)
{
    unsigned before = entries_through("leaf009", 6);
    assert_int_equal(order(ORDER_DRAIN, "leaf009", 6), 0);
    assert_int_equal(entries_through("leaf009", 6), 0);
    assert_int_equal(testbed_port(bed, "leaf009", 6).state, PORT_ACTIVE);
    assert_int_equal(order(ORDER_DRAIN, "core001", 0), 0);
    assert_int_equal(entries_through("spine1-001", 5), 0);
    assert_int_equal(order(ORDER_DRAIN, "leaf009", 1), EBUSY);
    assert_int_equal(order(ORDER_DRAIN, "leaf009", 0), EBUSY);
    assert_int_equal(testbed_events(bed, "held", ""), 2);
    assert_int_equal(port_in_map("leaf009", 0)->exclusion, NOT_EXCLUDED);

    testbed_fault(bed, "reboot core001");
    testbed_pass(6 * SECOND);
    assert_int_equal(entries_through("spine1-001", 5), 0);
    assert_int_equal(order(ORDER_UNDRAIN, "core001", 0), 0);
    assert_int_equal(order(ORDER_UNDRAIN, "leaf009", 6), 0);
    assert_int_equal(testbed_await_up(bed, sm), 0);
    assert_int_equal(entries_through("leaf009", 6), before);
}

struct timed_order {
    enum sm_order_kind kind;
    const char *name;
    unsigned port;
    _Atomic int64_t done_at;
};

static void run_timed_order(void *context)
{
    struct timed_order *timed = context;
    timed->done_at = order(timed->kind, timed->name, timed->port) ? -1 : clock_now();
}

static void test_a_drain_does_not_wait_for_settling(void **state)
{
    assert_int_equal(order(ORDER_DRAIN, "core001", 0), 0);
    testbed_fault(bed, "service all 20ms");
    struct timed_order undrain = {ORDER_UNDRAIN, "core001"}, drain = {ORDER_DRAIN, "leaf009", 6};
    struct thread *first = thread_start("undrain", run_timed_order, &undrain);
    testbed_quiesce();
    struct thread *second = thread_start("drain", run_timed_order, &drain);
    AWAIT(undrain.done_at && drain.done_at);
    thread_join(first);
    thread_join(second);
    assert_in_range(drain.done_at, 1, undrain.done_at - 1);
    assert_int_equal(entries_through("leaf009", 6), 0);
    assert_int_not_equal(entries_through("spine1-001", 5), 0);
}

static void test_a_ring_is_drained_in_steps(void **state)
{
    bed = testbed_new("torus:8,1,1,1", NULL);
    sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    for (char name[] = "switch-0-0-0"; name[7] < '8'; name[7]++) {
        assert_int_equal(order(ORDER_DRAIN, name, 2), 0);
        assert_int_equal(entries_through(name, 2), 0);
        testbed_await_up(bed, sm);
        assert_int_equal(order(ORDER_UNDRAIN, name, 2), 0);
        testbed_await_up(bed, sm);
    }
    assert_true(testbed_events(bed, "routing", "step aside") > 0);
    testbed_free(bed);
}

static void test_a_drained_switch_is_used_while_it_is_the_only_way(void **state)
{
    bed = testbed_new("fattree:4,2", &(struct simulation_settings){.sim.count_outages = true});
    sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    assert_int_equal(order(ORDER_DRAIN, "spine001", 0), 0);
    testbed_fault(bed, "kill spine002");
    testbed_await_up(bed, sm);
    assert_int_equal(port_in_map("spine001", 0)->exclusion, NOT_EXCLUDED);

    mark();
    testbed_fault(bed, "training 500ms");
    testbed_fault(bed, "revive spine002");
    testbed_pass(6 * SECOND);
    assert_int_equal(port_in_map("spine001", 0)->exclusion, EXCLUDED_DRAINED);
    assert_int_equal(entries_through("leaf001", 3), 0);
    assert_int_equal(SINCE_MARK(outage_time), 0);
    testbed_free(bed);
}

/* The fault lands after each number of steps in turn, and so in every phase of a slow sweep. */
static void test_faults_in_mid_sweep(void **state)
{
    static const char *const faults[] = {"reboot spine001", "cut leaf001[3]", "kill leaf003"};
    for (unsigned run = 0; run < 45; run++) {
        bed = testbed_new("fattree:4,2", NULL);
        testbed_fault(bed, "delay all 10ms");
        sm = testbed_start_sm(bed, NULL, "-t", "1000", NULL);
        testbed_pass(run * 2 * TESTBED_STEP);
        testbed_fault(bed, "%s", faults[run % ARRAY_SIZE(faults)]);
        testbed_fault(bed, "delay all 0ms");
        testbed_await_up(bed, sm);
        testbed_free(bed);
    }
}

int main(int argc, char **argv)
{
#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, start, stop)
    const struct CMUnitTest tests[] = {
        ON_A_TREE(test_an_idle_fabric_gets_no_sets),
        ON_A_TREE(test_any_cut_is_mended_with_no_timeout),
        ON_A_TREE(test_a_dead_switch_is_routed_around_and_taken_back),
        ON_A_TREE(test_a_host_reboot_touches_no_table),
        ON_A_TREE(test_a_light_sweep_catches_lost_traps),
        ON_A_TREE(test_a_returning_link_carries_routes_after_the_hold_down),
        ON_A_TREE(test_a_flapping_link_is_held_out_for_ever_longer),
        ON_A_TREE(test_a_flapping_link_is_used_if_it_is_the_only_way),
        ON_A_TREE(test_a_moved_cable_is_no_duplicate),
        ON_A_TREE(test_the_local_port_may_go_away),
        ON_A_TREE(test_a_flood_of_traps_is_limited),
        ON_A_TREE(test_a_link_with_endless_errors_is_avoided_then_disabled),
        ON_A_TREE(test_a_new_name_is_read_and_made_safe),
        ON_A_TREE(test_drain_and_undrain),
        ON_A_TREE(test_a_drain_does_not_wait_for_settling),
        cmocka_unit_test(test_a_ring_is_drained_in_steps),
        cmocka_unit_test(test_a_drained_switch_is_used_while_it_is_the_only_way),
        cmocka_unit_test(test_faults_in_mid_sweep),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
