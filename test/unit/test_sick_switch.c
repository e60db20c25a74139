/*
 * Switches that forward while their management agents fail. The referee has a finding for each
 * link that is taken down needlessly, and the emulator counts how long healthy hosts had no route.
 */
#include <string.h>

#include "test/support/rivals.h"

static struct testbed *bed;
static struct test_sm *sm;
static struct sim_counters marked;

#define SINCE_MARK(counter) (sim_counters(bed->sim).counter - marked.counter)

static int start(void **state)
{
    bed = testbed_new("fattree:6,2", &(struct simulation_settings){.sim.check_links = true,
                                                                   .sim.count_outages = true,
                                                                   .start_hosts = true});
    sm = testbed_start_sm(bed, NULL, "--link_hold_down", "300", NULL);
    testbed_await_up(bed, sm);
    testbed_pass(SECOND);
    marked = sim_counters(bed->sim);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

/* How many LIDs of hosts the switch sends out of a port. */
static unsigned host_entries(const char *name, unsigned number)
{
    unsigned count = 0;
    for (unsigned host = 1; host <= 18; host++)
        count +=
            sim_lft(bed->sim, testbed_port(bed, name, 0).node, host_port(bed, host).lid) == number;
    return count;
}

static bool works(void)
{
    return sim_check_fabric(bed->sim, sm->port, NULL) == 0;
}

static unsigned faults_of(const char *name, unsigned number)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    uint64_t guid = sim_node(bed->sim, testbed_port(bed, name, 0).node)->guid;
    unsigned faults = map_find_node(map, guid)->ports[number].agent_faults;
    shared_unref(map);
    return faults;
}

static const char *const sicknesses[] = {
    "quirk %s silent",  "quirk %s ignores-sets", "quirk %s refuses-sets",
    "service %s 150ms", "unreadable %s[2]",      "quirk %s refuses-switch-info",
};

static void fall_sick(const char *sickness, const char *name)
{
    char command[128];
    snprintf(command, sizeof command, sickness, name);
    testbed_fault(bed, "%s", command);
}

static void heal(const char *name)
{
    testbed_fault(bed, "heal");
    testbed_fault(bed, "service %s 0ms", name);
}

/* The first of these is the SM's own switch. A host of each reboots meanwhile. */
static void a_sick_switch_keeps_its_links_and_its_traffic(void **state)
{
    static const char *const victims[][2] = {{"leaf001", "node00003 HCA-1"},
                                             {"leaf004", "node00012 HCA-1"},
                                             {"spine001", "node00012 HCA-1"}};
    for (size_t i = 0; i < ARRAY_SIZE(sicknesses) * ARRAY_SIZE(victims); i++) {
        const char *const *victim = victims[i % ARRAY_SIZE(victims)];
        start(state);
        fall_sick(sicknesses[i / ARRAY_SIZE(victims)], victim[0]);
        testbed_fault(bed, "reboot \"%s\"", victim[1]);
        pass_seconds(9);
        testbed_pass(4 * SECOND);
        assert_int_equal(SINCE_MARK(link_bounces), 0);
        assert_int_equal(SINCE_MARK(lft_entries_changed), 0);
        assert_int_equal(testbed_events(bed, "node-gone", "switch"), 0);
        assert_int_equal(host_port(bed, 11).state, PORT_ACTIVE);
        heal(victim[0]);
        assert_in_range(testbed_await_up(bed, sm), 0, 2 * SECOND);
        assert_int_equal(SINCE_MARK(reregistrations), 1);
        stop(state);
    }
}

/* The spine goes on sending the hosts of leaf003 into the cut cable. */
static void routes_go_around_a_fixed_table(void **state)
{
    for (size_t i = 0; i < 4; i++) {
        start(state);
        fall_sick(sicknesses[i], "spine002");
        testbed_fault(bed, "cut spine002[3]");
        testbed_pass(i == 3 ? 3 * SECOND : SECOND);
        for (unsigned host = 7; host <= 9; host++)
            assert_int_not_equal(
                sim_lft(bed->sim, testbed_port(bed, "leaf005", 0).node, host_port(bed, host).lid),
                5);
        assert_int_not_equal(host_entries("leaf005", 5), 0);
        assert_int_equal(SINCE_MARK(link_bounces), 0);

        testbed_pass(5 * SECOND);
        assert_true(i == 3 || faults_of("spine002", 0));
        assert_true(i == 3 || host_entries("spine002", 3) > 0);
        testbed_fault(bed, "quirk spine002 %s off",
                      (const char *[]){"silent", "ignores-sets", "refuses-sets", "silent"}[i]);
        testbed_pass(2 * SECOND);
        assert_int_equal(host_entries("spine002", 3), 0);
        assert_true(works());
        testbed_pass(SECOND);
        assert_int_equal(faults_of("spine002", 0), 0);
        assert_int_equal(testbed_events(bed, "sick-agent", ""),
                         testbed_events(bed, "recovered", ""));
        stop(state);
    }
}

static void a_silent_switch_is_named_once(void **state)
{
    testbed_fault(bed, "quirk spine001 silent");
    AWAIT(testbed_events(bed, "sick-agent", "\"spine001\""));
    testbed_pass(20 * SECOND);
    assert_int_equal(faults_of("spine001", 0), AGENT_SILENT);
    assert_int_equal(testbed_events(bed, "sick-agent", ""), 1);
    assert_int_equal(SINCE_MARK(sets), 0);
    assert_int_equal(SINCE_MARK(outage_time), 0);
}

static void another_path_is_tried_before_any_blame(void **state)
{
    static const char *const faults[] = {
        "link-loss spine001[3] 100", "quirk spine001 blocks-directed", "link-loss spine001[1] 100"};
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        start(state);
        testbed_fault(bed, "%s", faults[i]);
        assert_int_equal(give_order(sm, (struct sm_order){.kind = ORDER_SWEEP}), 0);
        testbed_fault(bed, "cut leaf003[1]");
        testbed_fault(bed, "restore leaf003[1]");
        AWAIT(host_port(bed, 7).state == PORT_ACTIVE);
        assert_int_equal(testbed_events(bed, "sick-agent", ""), 0);
        assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
        stop(state);
    }
}

static void a_stall_costs_no_set_and_no_takeover(void **state)
{
    static const char *const stalls[] = {"stall all 5s", "stall \"node00001 HCA-1\" 5s"};
    struct test_sm *standby = testbed_start_sm(bed, HOST(18), NULL);
    AWAIT(state_of(standby) == SM_STANDBY);
    testbed_pass(SECOND);
    marked = sim_counters(bed->sim);
    for (size_t i = 0; i < ARRAY_SIZE(stalls); i++) {
        testbed_fault(bed, "%s", stalls[i]);
        assert_int_equal(give_order(sm, (struct sm_order){.kind = ORDER_SWEEP}), 0);
        testbed_pass(8 * SECOND);
        assert_true(works());
    }
    assert_int_equal(SINCE_MARK(sets), 0);
    assert_int_equal(testbed_events(bed, "state", ""), 2);
    assert_int_equal(testbed_events(bed, "sick-agent", ""), testbed_events(bed, "recovered", ""));
}

static void a_restart_leaves_a_sick_switch_alone(void **state)
{
    for (size_t i = 0; i < ARRAY_SIZE(sicknesses); i++) {
        start(state);
        testbed_stop_sm(bed, sm);
        fall_sick(sicknesses[i], "leaf004");
        sm = testbed_start_sm(bed, NULL, NULL);
        AWAIT(testbed_status(sm).subnet_up);
        assert_int_equal(SINCE_MARK(link_bounces), 0);
        assert_int_equal(SINCE_MARK(outage_time), 0);
        heal("leaf004");
        assert_in_range(testbed_await_up(bed, sm), 0, 2 * SECOND);
        assert_int_equal(SINCE_MARK(outage_time), 0);
        stop(state);
    }
}

/* With a frozen clock, a repair that waited for any timeout would never end. */
/* It gets its LID while the first plan is being written. */
static void the_own_switch_may_be_deaf_at_the_start(void **state)
{
    testbed_stop_sm(bed, sm);
    testbed_fault(bed, "reboot leaf001");
    testbed_fault(bed, "quirk leaf001 ignores-sets");
    testbed_fault(bed, "after 3s quirk leaf001 ignores-sets off");
    sm = testbed_start_sm(bed, NULL, NULL);
    assert_in_range(testbed_await_up(bed, sm), 3 * SECOND, 10 * SECOND);
}

static void a_repair_does_not_wait_for_a_silent_host(void **state)
{
    testbed_fault(bed, "quirk \"%s\" silent", HOST(11));
    testbed_fault(bed, "flap leaf004[2]");
    testbed_pass(TESTBED_STEP);
    testbed_fault(bed, "cut leaf004[5]");
    testbed_quiesce();
    assert_int_equal(host_entries("leaf004", 5), 0);
    assert_int_equal(host_entries("spine002", 4), 0);
}

int main(int argc, char **argv)
{
#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, start, stop)
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sick_switch_keeps_its_links_and_its_traffic),
        cmocka_unit_test(routes_go_around_a_fixed_table),
        ON_A_TREE(a_silent_switch_is_named_once),
        cmocka_unit_test(another_path_is_tried_before_any_blame),
        ON_A_TREE(a_stall_costs_no_set_and_no_takeover),
        cmocka_unit_test(a_restart_leaves_a_sick_switch_alone),
        ON_A_TREE(the_own_switch_may_be_deaf_at_the_start),
        ON_A_TREE(a_repair_does_not_wait_for_a_silent_host),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
