/* A takeover from the copy and a restart from the saved map: what each reads, keeps and refuses. */
#include <errno.h>
#include <unistd.h>

#include "core/ha/replication/message.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

enum { SWITCHES = 20, HOSTS = 16 };

static struct testbed *bed;
static struct test_sm *master, *standby;
static struct sim_counters before;
static uint64_t digest;
static unsigned run;

static const char *folder_of(unsigned host)
{
    char name[32];
    snprintf(name, sizeof name, "state-%u-%u", run, host);
    return scratch_path(name);
}

static struct test_sm *start_sm(unsigned host, const char *priority)
{
    return testbed_start_sm(bed, HOST(host), "-p", priority, "-Q", "--sm_key", "0x77", "--m_key",
                            "0x99", "--m_key_protection_level", "2", "--cache_dir", folder_of(host),
                            NULL);
}

static void note_fabric(void)
{
    before = sim_counters(bed->sim);
    digest = fabric_digest(bed);
}

static uint64_t gets_of(unsigned attribute)
{
    return sim_counters(bed->sim).gets_of[attribute] - before.gets_of[attribute];
}

static int start_alone(void **state)
{
    run++;
    bed = testbed_new("fattree:4,3", &(struct simulation_settings){.start_hosts = true});
    master = start_sm(1, "5");
    testbed_await_up(bed, master);
    AWAIT(hosts_counters(bed->simulation->hosts).settled == HOSTS);
    testbed_pass(TESTBED_STEP);
    note_fabric();
    return 0;
}

static void await_current_copy(void)
{
    int64_t began = clock_now();
    AWAIT(copied_at(standby) > began);
    note_fabric();
}

static int start_both(void **state)
{
    start_alone(state);
    standby = start_sm(HOSTS, "3");
    await_current_copy();
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static void step(void)
{
    testbed_pass(MILLISECOND);
}

#define STEP_UNTIL(condition)                                                                      \
    for (unsigned steps = 0; testbed_quiesce(), !(condition); step())                              \
    assert_true(steps++ < 5000)

/* The SMs' own adapters stay quick, since an SM that stops sends its own an SMP. */
static void slow_down_devices(void)
{
    testbed_fault(bed, "service all 1ms");
    testbed_fault(bed, "service \"%s\" 0ms", HOST(1));
    testbed_fault(bed, "service \"%s\" 0ms", HOST(HOSTS));
}

static void finish(struct test_sm *heir)
{
    testbed_fault(bed, "service all 0ms");
    await_sole_master(bed, heir);
    assert_int_equal(give_order(heir, (struct sm_order){ORDER_SWEEP}), 0);
}

static struct port port_in_map(struct test_sm *sm, const char *name, unsigned number)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    uint64_t guid = sim_node(bed->sim, testbed_port(bed, name, number).node)->guid;
    struct port port = map_find_node(map, guid)->ports[number];
    shared_unref(map);
    return port;
}

static struct sm_order drain_of(const char *name, unsigned number)
{
    return (struct sm_order){ORDER_DRAIN,
                             .guid = sim_node(bed->sim, testbed_port(bed, name, number).node)->guid,
                             .port = number};
}

static bool all_hosts_name(unsigned host)
{
    for (unsigned other = 1; other <= HOSTS; other++)
        if (host_port(bed, other).sm_lid != host_port(bed, host).lid)
            return false;
    return true;
}

static void assert_no_table_was_read(void)
{
    assert_int_equal(gets_of(UMAD_SM_ATTR_LINEAR_FT) + gets_of(UMAD_SM_ATTR_SLVL_TABLE), 0);
}

static void assert_nothing_moved(void)
{
    assert_int_equal(fabric_digest(bed), digest);
    assert_int_equal(sim_counters(bed->sim).mft_entries_changed, before.mft_entries_changed);
    assert_int_equal(sim_counters(bed->sim).reregistrations - before.reregistrations, HOSTS);
}

static void a_takeover_serves_first_and_reads_back_afterwards(void **state)
{
    slow_down_devices();
    testbed_stop_sm(bed, master);
    STEP_UNTIL(all_hosts_name(HOSTS));
    assert_true(sa_answers(bed, 4));
    assert_no_table_was_read();
    assert_in_range(sim_counters(bed->sim).gets - before.gets, 1, 3 * (SWITCHES + HOSTS));
    STEP_UNTIL(testbed_events(bed, "subnet-up", "") == 2);
    assert_true(gets_of(UMAD_SM_ATTR_LINEAR_FT) >= SWITCHES);
    assert_true(gets_of(UMAD_SM_ATTR_PKEY_TABLE) >= SWITCHES + HOSTS);
    finish(standby);
    assert_nothing_moved();
    assert_int_equal(testbed_events(bed, "subnet-up", "another manager"), 0);
}

static void a_handover_begins_from_the_copy_too(void **state)
{
    assert_int_equal(give_order(master, (struct sm_order){ORDER_HANDOVER}), 0);
    finish(standby);
    assert_int_equal(testbed_events(bed, "restored", "need not wait"), 1);
    assert_nothing_moved();
}

static void a_repair_does_not_wait_for_the_reading_back(void **state)
{
    slow_down_devices();
    testbed_stop_sm(bed, master);
    testbed_fault(bed, "cut leaf003[3]");
    STEP_UNTIL(sim_counters(bed->sim).lft_entries_changed > before.lft_entries_changed);
    assert_no_table_was_read();
    finish(standby);
}

static void writes_in_flight_are_read_before_any_is_added(void **state)
{
    slow_down_devices();
    testbed_fault(bed, "cut spine1-003[3]");
    STEP_UNTIL(sim_counters(bed->sim).lft_entries_changed > before.lft_entries_changed);
    testbed_stop_sm(bed, master);
    assert_int_not_equal(sim_check_fabric(bed->sim, standby->port, NULL), 0);
    STEP_UNTIL(state_of(standby) == SM_MASTER);
    note_fabric();
    STEP_UNTIL(sim_counters(bed->sim).lft_entries_changed > before.lft_entries_changed);
    assert_true(gets_of(UMAD_SM_ATTR_LINEAR_FT) >= SWITCHES);
    assert_int_equal(testbed_events(bed, "restored", "repairs wait"), 1);
    finish(standby);
}

static void a_write_that_nothing_warned_of_is_found_and_undone(void **state)
{
    struct mad set = {.address.lid = testbed_port(bed, "leaf004", 0).lid,
                      .smp = {.base_version = UMAD_BASE_VERSION,
                              .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                              .class_version = 1,
                              .method = UMAD_METHOD_SET,
                              .attr_id = htobe16(UMAD_SM_ATTR_LINEAR_FT),
                              .mkey = htobe64(0x99)}};
    for (unsigned lid = 0; lid < LFT_BLOCK_SIZE; lid++)
        set.smp.data[lid] = sim_lft(bed->sim, testbed_port(bed, "leaf004", 0).node, lid);
    set.smp.data[host_port(bed, 12).lid] = NO_ROUTE;
    assert_true(host_transact(bed, 4, &set));
    assert_int_not_equal(fabric_digest(bed), digest);
    testbed_stop_sm(bed, master);
    finish(standby);
    assert_int_equal(testbed_events(bed, "tables-differ", "1 block"), 1);
    assert_int_equal(fabric_digest(bed), digest);
}

static void drains_and_holds_pass_to_the_standby(void **state)
{
    assert_int_equal(give_order(master, drain_of("core003", 0)), 0);
    for (unsigned i = 0; i < 3; i++) {
        testbed_fault(bed, "flap leaf003[4] 200ms");
        testbed_pass(SECOND / 2);
    }
    assert_int_equal(port_in_map(master, "leaf003", 4).exclusion, EXCLUDED_FLAPPING);
    await_current_copy();
    testbed_stop_sm(bed, master);
    AWAIT(testbed_status(standby).subnet_up);
    pass_seconds(5);
    assert_int_equal(port_in_map(standby, "core003", 0).exclusion, EXCLUDED_DRAINED);
    assert_int_equal(port_in_map(standby, "leaf003", 4).exclusion, EXCLUDED_FLAPPING);
    assert_int_equal(fabric_digest(bed), digest);
    pass_seconds(6);
    assert_int_equal(port_in_map(standby, "leaf003", 4).exclusion, NOT_EXCLUDED);
}

static void a_host_keeps_its_lid_when_it_reboots_after_a_takeover(void **state)
{
    unsigned lid = host_port(bed, 9).lid;
    testbed_stop_sm(bed, master);
    finish(standby);
    testbed_fault(bed, "kill \"%s\"", HOST(3));
    testbed_fault(bed, "kill \"%s\"", HOST(9));
    testbed_await_up(bed, standby);
    testbed_fault(bed, "revive \"%s\"", HOST(9));
    testbed_await_up(bed, standby);
    assert_int_equal(host_port(bed, 9).lid, lid);
}

static void a_switch_that_is_deaf_delays_nothing_and_keeps_its_hosts(void **state)
{
    testbed_fault(bed, "quirk leaf004 silent");
    testbed_stop_sm(bed, master);
    int64_t began = clock_now();
    AWAIT(host_port(bed, 5).sm_lid == host_port(bed, HOSTS).lid);
    assert_true(clock_now() - began < SECOND);
    pass_seconds(5);
    assert_int_equal(port_in_map(standby, HOST(7), 1).lid, host_port(bed, 7).lid);
    testbed_fault(bed, "heal");
    finish(standby);
    assert_nothing_moved();
}

static void assert_discovered_afresh(struct test_sm *heir)
{
    finish(heir);
    assert_int_equal(testbed_events(bed, "restored", ""), 0);
}

static bool swallow_stream(struct sim_listener *listener, const struct sim_packet *packet)
{
    return be16toh(((const struct umad_hdr *)packet->message)->attr_id) == STREAM_ATTRIBUTE;
}

static void a_copy_that_is_old_is_not_used(void **state)
{
    struct sim_listener listener = {.receive = swallow_stream};
    sim_listen(bed->sim, standby->port, &listener);
    pass_seconds(6);
    testbed_stop_sm(bed, master);
    assert_discovered_afresh(standby);
    assert_int_equal(fabric_digest(bed), digest);
    sim_unlisten(bed->sim, &listener);
}

static void nor_is_one_that_the_fabric_contradicts(void **state)
{
    testbed_stop_sm(bed, master);
    testbed_fault(bed, "lid \"%s\" 99", HOST(7));
    assert_discovered_afresh(standby);
    assert_int_equal(host_port(bed, 7).lid, 99);
}

static void a_standby_passes_orders_on(void **state)
{
    assert_int_equal(give_order(standby, drain_of("leaf003", 4)), 0);
    assert_int_equal(port_in_map(master, "leaf003", 4).exclusion, EXCLUDED_DRAINED);
    for (unsigned lid = 1; lid <= SWITCHES + HOSTS; lid++)
        assert_int_not_equal(sim_lft(bed->sim, testbed_port(bed, "leaf003", 0).node, lid), 4);
    assert_int_equal(give_order(standby, drain_of("leaf003", 3)), EBUSY);
    assert_int_equal(give_order(standby, (struct sm_order){ORDER_REBALANCE}), EPERM);
}

static void a_restart_serves_before_it_reads_any_table(void **state)
{
    testbed_stop_sm(bed, master);
    slow_down_devices();
    master = start_sm(1, "5");
    STEP_UNTIL(sim_counters(bed->sim).reregistrations - before.reregistrations == HOSTS);
    assert_true(sa_answers(bed, 4));
    assert_no_table_was_read();
    finish(master);
    assert_true(gets_of(UMAD_SM_ATTR_SLVL_TABLE) > 0);
    assert_nothing_moved();
}

static void a_restart_follows_what_changed_while_no_sm_ran(void **state)
{
    testbed_stop_sm(bed, master);
    testbed_fault(bed, "cut leaf001[3]");
    testbed_fault(bed, "reboot spine1-005");
    testbed_fault(bed, "reboot \"%s\"", HOST(6));
    testbed_fault(bed, "kill leaf007");
    master = start_sm(1, "5");
    finish(master);
    assert_int_equal(testbed_events(bed, "restored", "saved map"), 1);
}

static void a_drain_outlives_a_restart_while_its_switch_is_off(void **state)
{
    assert_int_equal(give_order(master, drain_of("core003", 0)), 0);
    testbed_fault(bed, "kill core003");
    testbed_pass(SECOND);
    testbed_stop_sm(bed, master);
    master = start_sm(1, "5");
    testbed_await_up(bed, master);
    note_fabric();
    testbed_fault(bed, "revive core003");
    pass_seconds(30);
    assert_int_equal(port_in_map(master, "core003", 0).exclusion, EXCLUDED_DRAINED);
    assert_int_equal(sim_counters(bed->sim).lft_entries_changed, before.lft_entries_changed);
}

static void a_saved_map_is_not_used_after_another_master(void **state)
{
    testbed_stop_sm(bed, master);
    standby = start_sm(HOSTS, "3");
    testbed_await_up(bed, standby);
    testbed_stop_sm(bed, standby);
    assert_discovered_afresh(start_sm(1, "5"));
    assert_int_equal(fabric_digest(bed), digest);
}

static void nor_one_that_is_cut_short(void **state)
{
    testbed_stop_sm(bed, master);
    char *path = xasprintf("%s/map", folder_of(1));
    assert_int_equal(truncate(path, 200), 0);
    free(path);
    assert_discovered_afresh(start_sm(1, "5"));
    assert_nothing_moved();
}

#define TAKEOVER(name) cmocka_unit_test_setup_teardown(name, start_both, stop)
#define RESTART(name) cmocka_unit_test_setup_teardown(name, start_alone, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TAKEOVER(a_takeover_serves_first_and_reads_back_afterwards),
        TAKEOVER(a_handover_begins_from_the_copy_too),
        TAKEOVER(a_repair_does_not_wait_for_the_reading_back),
        TAKEOVER(writes_in_flight_are_read_before_any_is_added),
        TAKEOVER(a_write_that_nothing_warned_of_is_found_and_undone),
        TAKEOVER(drains_and_holds_pass_to_the_standby),
        TAKEOVER(a_host_keeps_its_lid_when_it_reboots_after_a_takeover),
        TAKEOVER(a_switch_that_is_deaf_delays_nothing_and_keeps_its_hosts),
        TAKEOVER(a_copy_that_is_old_is_not_used),
        TAKEOVER(nor_is_one_that_the_fabric_contradicts),
        TAKEOVER(a_standby_passes_orders_on),
        RESTART(a_restart_serves_before_it_reads_any_table),
        RESTART(a_restart_follows_what_changed_while_no_sm_ran),
        RESTART(a_drain_outlives_a_restart_while_its_switch_is_off),
        RESTART(a_saved_map_is_not_used_after_another_master),
        RESTART(nor_one_that_is_cut_short),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
