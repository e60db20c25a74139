/* Virtual ports under a whole SM: coming, going, moving, odd adapters, faults and new masters. */
#include <inttypes.h>

#include "core/base/random.h"
#include "core/ha/job_orders.h"
#include "core/ha/store/kinds.h"
#include "core/ha/store/store.h"
#include "test/support/guests.h"
#include "test/support/rivals.h"
#include "test/support/running.h"
#include "test/support/scratch.h"

static struct testbed *bed;
static struct test_sm *sm;

/* Odd machines up to 8 are red and even ones blue. */
static const char *partitions(void)
{
    return scratch_file("partitions",
                        "Default=0x7fff, ipoib : ALL=full, ALL_VCAS=limited;\n"
                        "red=0x10, ipoib, indx0, defmember=full : 0x5254000000000001, "
                        "0x5254000000000003, 0x5254000000000005, 0x5254000000000007;\n"
                        "blue=0x20, ipoib, indx0, defmember=full : 0x5254000000000002, "
                        "0x5254000000000004, 0x5254000000000006, 0x5254000000000008;\n");
}

static struct test_sm *start_sm(unsigned host, const char *priority)
{
    return testbed_start_sm(bed, HOST(host), "--virt_enabled", "2", "-p", priority, "-P",
                            partitions(), NULL);
}

static void build(const char *shape)
{
    bed = testbed_new(shape, &(struct simulation_settings){.start_hosts = true, .hosts.paths = 1});
}

static int start(void **state)
{
    build("fattree:4,2");
    sm = start_sm(1, "5");
    testbed_await_up(bed, sm);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static struct host_counters hosts(void)
{
    return hosts_counters(bed->simulation->hosts);
}

static uint64_t smps(void)
{
    return sim_counters(bed->sim).gets + sim_counters(bed->sim).sets;
}

static bool is_active(unsigned host, unsigned machine)
{
    return guest_status(bed, host, vm(machine)).state == PORT_ACTIVE;
}

static bool switch_admits(unsigned host, uint16_t pkey)
{
    return port_holds_key(bed, sim_port_status(bed->sim, host_endport(bed, host)).peer, pkey);
}

static void nothing_is_sent_without_virt_enabled(void **state)
{
    uint64_t counts[2];
    for (unsigned has_guest = 0; has_guest < 2; has_guest++) {
        build("fattree:4,2");
        if (has_guest)
            guest_add(bed, 3, vm(1), "");
        testbed_await_up(bed, testbed_start_sm(bed, NULL, NULL));
        testbed_pass(11 * SECOND);
        assert_int_equal(sim_counters(bed->sim).vendor_smps, 0);
        counts[has_guest] = smps();
        if (has_guest)
            assert_int_equal(guest_status(bed, 3, vm(1)).state, PORT_DOWN);
        testbed_free(bed);
    }
    assert_int_equal(counts[0], counts[1]);
}

static void a_new_one_gets_keys_a_lid_and_routes_and_leaves_nothing_behind(void **state)
{
    guest_add(bed, 3, vm(1), "");
    guest_add(bed, 3, vm(2), "shared-lid");
    testbed_quiesce();
    assert_true(is_active(3, 1) && is_active(3, 2));
    assert_int_equal(testbed_await_up(bed, sm), 0);
    uint16_t lid = guest_status(bed, 3, vm(1)).lid, base = testbed_port(bed, HOST(3), 1).lid;
    assert_int_not_equal(lid, base);
    assert_int_equal(guest_status(bed, 3, vm(2)).lid, base);
    assert_true(port_holds_key(bed, guest_port(bed, 3, vm(1)), 0x8010));
    assert_true(port_holds_key(bed, guest_port(bed, 3, vm(1)), 0x7fff));
    assert_false(port_holds_key(bed, guest_port(bed, 3, vm(1)), 0xffff));
    assert_false(port_holds_key(bed, host_endport(bed, 3), 0x8010));
    assert_true(switch_admits(3, 0x8010) && switch_admits(3, 0x8020));
    AWAIT(hosts().settled == 10);
    assert_int_equal(hosts().refused + hosts().timed_out, 0);

    /* The next tenant of the function finds the keys and the LID of the last. */
    guest_remove(bed, 3, vm(1));
    guest_add(bed, 3, vm(4), "");
    testbed_await_up(bed, sm);
    assert_false(port_holds_key(bed, guest_port(bed, 3, vm(4)), 0x8010) ||
                 switch_admits(3, 0x8010));
    assert_int_not_equal(guest_status(bed, 3, vm(4)).lid, lid);

    uint64_t entries = sim_counters(bed->sim).lft_entries_changed;
    guest_add(bed, 3, vm(1), "");
    testbed_await_up(bed, sm);
    assert_int_equal(guest_status(bed, 3, vm(1)).lid, lid);
    assert_int_equal(sim_counters(bed->sim).lft_entries_changed, entries);
}

static void a_shared_lid_costs_few_smps_and_an_own_one_a_block_in_each_switch(void **state)
{
    testbed_pass(SECOND);
    struct sim_counters before = sim_counters(bed->sim);
    guest_add(bed, 3, vm(1), "shared-lid");
    testbed_quiesce();
    assert_true(is_active(3, 1));
    assert_in_range(sim_counters(bed->sim).vendor_smps - before.vendor_smps, 1, 12);
    assert_int_equal(sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_LINEAR_FT],
                     before.sets_of[UMAD_SM_ATTR_LINEAR_FT]);
    guest_add(bed, 4, vm(2), "");
    testbed_quiesce();
    struct sim_counters after = sim_counters(bed->sim);
    assert_int_equal(after.sets_of[UMAD_SM_ATTR_LINEAR_FT] - before.sets_of[UMAD_SM_ATTR_LINEAR_FT],
                     6);
    assert_int_equal(after.sets_of[UMAD_SM_ATTR_SWITCH_INFO],
                     before.sets_of[UMAD_SM_ATTR_SWITCH_INFO]);
}

static void a_guid_stays_with_its_first_claimant_and_then_moves(void **state)
{
    guest_add(bed, 3, vm(1), "");
    testbed_await_up(bed, sm);
    uint16_t lid = guest_status(bed, 3, vm(1)).lid;
    guest_add(bed, 8, vm(1), "");
    guest_add(bed, 7, testbed_port(bed, HOST(2), 1).guid, "");
    testbed_pass(25 * SECOND);
    assert_true(is_active(3, 1) && !is_active(8, 1) && !switch_admits(8, 0x8010));
    assert_int_equal(guest_status(bed, 7, testbed_port(bed, HOST(2), 1).guid).state, PORT_INIT);
    assert_int_equal(testbed_events(bed, "vport-refused", "belongs to"), 2);

    guest_remove(bed, 3, vm(1));
    testbed_quiesce();
    assert_true(is_active(8, 1) && switch_admits(8, 0x8010) && !switch_admits(3, 0x8010));
    assert_int_equal(guest_status(bed, 8, vm(1)).lid, lid);
    testbed_await_up(bed, sm);

    /* The trap from where it was is lost, and then its host dies. */
    testbed_fault(bed, "quirk '%s' no-traps", HOST(8));
    guest_remove(bed, 8, vm(1));
    guest_add(bed, 5, vm(1), "");
    testbed_quiesce();
    assert_true(is_active(5, 1));
    guest_add(bed, 2, vm(1), "");
    testbed_quiesce();
    testbed_fault(bed, "kill '%s'", HOST(5));
    testbed_await_up(bed, sm);
    assert_int_equal(guest_status(bed, 2, vm(1)).lid, lid);
    AWAIT(hosts().settled == 8);
}

static void the_poll_finds_what_no_trap_told(void **state)
{
    testbed_fault(bed, "capacity '%s' vports 200", HOST(3));
    testbed_await_up(bed, sm);
    testbed_fault(bed, "quirk '%s' no-traps", HOST(3));
    for (unsigned machine = 1; machine <= 130; machine++) {
        guest_add(bed, 3, vm(machine), machine > 2 ? "shared-lid" : "");
        if (machine == 1 || machine == 127 || machine == 130)
            assert_in_range(testbed_await_up(bed, sm), 1, 10 * SECOND);
    }
    for (unsigned red = 1; red <= 7; red += 2)
        guest_remove(bed, 3, vm(red));
    testbed_pass(11 * SECOND);
    assert_false(switch_admits(3, 0x8010));
}

static struct fabric *mellanox_fabric(void)
{
    struct fabric *fabric = fabric_load("fattree:6,2", NULL, NULL);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        node->vendor_id = VENDOR_MELLANOX;
    return fabric;
}

static void each_behaviour_that_the_sources_leave_open_works(void **state)
{
    static const char *const quirks[] = {
        "unannounced",     "no-general-info", "blank-states",   "need-armed",    "refuse-armed",
        "state-set-alone", "cleared-by-zero", "cleared-by-get", "never-cleared", "trap-once",
        "trap-on-set",     "generic-traps",   "aliases"};
    bed = testbed_of(mellanox_fabric(), &(struct simulation_settings){.start_hosts = true});
    for (unsigned i = 0; i < ARRAY_SIZE(quirks); i++) {
        testbed_fault(bed, "quirk '%s' vports-%s", HOST(i + 2), quirks[i]);
        guest_add(bed, i + 2, vm(i + 1), "");
    }
    testbed_fault(bed, "quirk '%s' vports-trap-once", HOST(8));
    testbed_fault(bed, "quirk '%s' vports-trap-once", HOST(9));
    sm = start_sm(1, "5");
    testbed_await_up(bed, sm);
    for (unsigned round = 1; round <= 2; round++) {
        for (unsigned i = 0; i < ARRAY_SIZE(quirks); i++) {
            guest_add(bed, i + 2, vm(100 * round + i), round == 1 ? "" : "shared-lid");
            testbed_quiesce();
            if (!is_active(i + 2, i + 1) || !is_active(i + 2, 100 * round + i))
                fail_msg("a virtual port is not Active with vports-%s", quirks[i]);
        }
    }
    AWAIT(hosts().settled == 18 + 3 * ARRAY_SIZE(quirks));
    assert_int_equal(testbed_events(bed, "vports-unmanaged", ""), 0);
}

static void an_adapter_that_disagrees_is_named_once_and_keeps_working(void **state)
{
    static const char *const quirks[] = {"vports-new-revision", "vports-ignore-index",
                                         "vports-pkeys-ignore-index", "no-vendor-smps"};
    build("fattree:4,2");
    for (unsigned i = 0; i < ARRAY_SIZE(quirks); i++) {
        testbed_fault(bed, "quirk '%s' %s", HOST(i + 2), quirks[i]);
        guest_add(bed, i + 2, vm(i + 1), "");
    }
    guest_add(bed, 8, vm(8), "");
    sm = start_sm(1, "5");
    testbed_await_up(bed, sm);
    testbed_pass(35 * SECOND);
    assert_int_equal(hosts().settled, 9);
    assert_int_equal(testbed_events(bed, "sick-agent", ""), 0);
    for (unsigned i = 0; i < ARRAY_SIZE(quirks); i++) {
        assert_int_equal(testbed_events(bed, "vports-unmanaged", HOST(i + 2)), 1);
        assert_false(is_active(i + 2, i + 1));
        assert_int_equal(sim_port_pkey(bed->sim, host_endport(bed, i + 2), 0), 0xffff);
    }
}

static void a_silent_hosts_guest_loses_its_key_at_the_switch(void **state)
{
    guest_add(bed, 3, vm(1), "");
    testbed_await_up(bed, sm);
    testbed_fault(bed, "quirk '%s' silent", HOST(3));
    testbed_pass(30 * SECOND);
    assert_true(switch_admits(3, 0x8010));

    const struct order_book *book = store_hold(sm_store(sm->sm), NULL);
    const struct order_book *amended =
        book_with_partition_change(book, "red=0x0010 : 0x5254000000000001=none;\n");
    store_merge(sm_store(sm->sm), amended);
    shared_unref(amended);
    shared_unref(book);
    AWAIT(!switch_admits(3, 0x8010));
}

static void fill(unsigned host_count)
{
    for (unsigned host = 1; host <= host_count; host++)
        for (unsigned each = 0; each < 3; each++)
            guest_add(bed, host, vm(each * host_count + host), each == 2 ? "shared-lid" : "");
}

static void routes_follow_through_repairs_and_a_deaf_switch(void **state)
{
    fill(8);
    testbed_await_up(bed, sm);
    testbed_fault(bed, "cut leaf002[3]");
    assert_int_equal(testbed_await_up(bed, sm), 0);
    testbed_fault(bed, "restore leaf002[3]");
    testbed_pass(30 * SECOND);
    assert_int_equal(testbed_await_up(bed, sm), 0);

    testbed_fault(bed, "quirk spine001 ignores-sets");
    for (unsigned host = 1; host <= 8; host++)
        guest_add(bed, host, vm(100 + host), "");
    AWAIT(hosts().settled == 40);
    struct sa_user *user = sa_user_new(bed, host_endport(bed, 2), false);
    for (unsigned host = 1; host <= 8; host++) {
        assert_int_equal(sa_user_ask_path(user, testbed_port(bed, HOST(2), 1).guid, vm(100 + host)),
                         0);
        assert_true(sa_user_reaches(user, guest_port(bed, host, vm(100 + host))));
    }
    sa_user_free(user);
    testbed_fault(bed, "heal");
    testbed_await_up(bed, sm);

    testbed_fault(bed, "flap '%s'", HOST(4));
    testbed_fault(bed, "reboot leaf003");
    testbed_await_up(bed, sm);
    AWAIT(hosts().settled == 40);
}

/* The ring's flows from hosts 1 and 2 begin on one link. */
static void routes_follow_those_of_a_job(void **state)
{
    static const unsigned ring[] = {1, 3, 2, 5, 1};
    struct job_flow flows[4];
    fill(8);
    testbed_await_up(bed, sm);
    for (unsigned i = 0; i < ARRAY_SIZE(flows); i++)
        flows[i] = (struct job_flow){testbed_port(bed, HOST(ring[i]), 1).guid,
                                     testbed_port(bed, HOST(ring[i + 1]), 1).guid, 1, 0};
    struct cluster_job *job = job_new("ring", flows, ARRAY_SIZE(flows));
    uint64_t before = smps();
    assert_int_equal(job_orders_store(sm->sm, job->name, job, NULL), 0);
    assert_int_equal(sm_order(sm->sm, &(struct sm_order){.kind = ORDER_STEER}, NULL), 0);
    assert_true(smps() > before);
    const struct map *map = map_hold(sm_maps(sm->sm));
    FOR_EACH_SWITCH(node, map)
        for (unsigned lid = 1; lid <= map->top_lid; lid++)
            if (map_find_lid(map, lid).node)
                assert_int_equal(node_out_port(node, lid),
                                 node_out_port(node, map_port(map, map_find_lid(map, lid))->lid));
    shared_unref(map);
    shared_unref(job);
}

static void assert_new_master_changes_nothing(unsigned host, bool has_file)
{
    struct sim_counters before = sim_counters(bed->sim);
    uint16_t lid = guest_status(bed, 3, vm(3)).lid;
    testbed_stop_sm(bed, sm);
    if (host)
        sm = has_file ? start_sm(host, "5")
                      : testbed_start_sm(bed, HOST(host), "--virt_enabled", "2", NULL);
    else
        sm = bed->sms.items[0];
    await_sole_master(bed, sm);
    testbed_await_up(bed, sm);
    testbed_pass(11 * SECOND);
    AWAIT(hosts().settled == hosts().active);
    struct sim_counters after = sim_counters(bed->sim);
    assert_int_equal(after.lft_entries_changed, before.lft_entries_changed);
    assert_int_equal(guest_status(bed, 3, vm(3)).lid, lid);
    assert_true(after.last_vport_active_time == before.last_vport_active_time);
    assert_int_equal(after.sets_of[UMAD_SM_ATTR_PKEY_TABLE],
                     before.sets_of[UMAD_SM_ATTR_PKEY_TABLE]);
    assert_true(port_holds_key(bed, guest_port(bed, 3, vm(3)), 0x8010));
    assert_false(port_holds_key(bed, guest_port(bed, 3, vm(3)), 0xffff));
    assert_true(after.reregistrations >= before.reregistrations + 24);
}

static void they_survive_a_takeover_and_a_start_with_no_state(void **state)
{
    fill(8);
    testbed_await_up(bed, sm);
    struct test_sm *standby = start_sm(8, "3");
    AWAIT(state_of(standby) == SM_STANDBY && hosts().settled == 32);
    testbed_pass(5 * SECOND);
    assert_new_master_changes_nothing(0, true);
    assert_new_master_changes_nothing(2, true);
    assert_new_master_changes_nothing(4, false);
}

/* With nothing on record, the lowest free LID would be that of a virtual port. */
static void a_new_master_gives_a_new_host_no_lid_that_is_in_use(void **state)
{
    build("fattree:4,2");
    testbed_fault(bed, "kill '%s'", HOST(8));
    guest_add(bed, 3, vm(1), "");
    sm = start_sm(1, "5");
    testbed_await_up(bed, sm);
    uint16_t lid = guest_status(bed, 3, vm(1)).lid;
    testbed_stop_sm(bed, sm);
    testbed_fault(bed, "revive '%s'", HOST(8));
    guest_add(bed, 2, vm(1), "");
    testbed_await_up(bed, start_sm(1, "5"));
    assert_int_equal(guest_status(bed, 3, vm(1)).lid, lid);
    assert_true(is_active(3, 1) && !is_active(2, 1));
}

static void machines_come_go_and_move_among_random_faults(void **state)
{
    enum { MACHINES = 12, HOSTS = 16 };
    for (uint64_t seed = 1; seed <= running_rounds(3); seed++) {
        bed = testbed_new(seed % 2 ? "fattree:4,3" : "torus:4,4,1,1",
                          &(struct simulation_settings){.sim.seed = seed, .start_hosts = true});
        sm = start_sm(1, "5");
        testbed_await_up(bed, sm);
        testbed_fault(bed, "loss all %d", seed % 3 == 2 ? 2 : 0);
        uint64_t random = seed;
        for (unsigned event = 0; event < 60; event++) {
            uint64_t guid = vm(1 + random_below(&random, MACHINES));
            for (unsigned host = 1; host <= HOSTS && event % 3; host++)
                sim_command(bed->sim, NULL, "vport '%s' remove %" PRIu64, HOST(host), guid);
            sim_command(bed->sim, NULL, "vport '%s' add %" PRIu64 " %s",
                        HOST(1 + random_below(&random, HOSTS)), guid,
                        random_below(&random, 4) ? "" : "shared-lid");
            if (event % 4 == 0)
                testbed_fault(bed, "random");
            if (random_below(&random, 2))
                testbed_pass(random_below(&random, 3) * TESTBED_STEP);
        }
        testbed_fault(bed, "heal");
        testbed_await_up(bed, sm);
        AWAIT(hosts().settled == hosts().active);
        testbed_free(bed);
    }
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_is_sent_without_virt_enabled),
        cmocka_unit_test_setup_teardown(
            a_new_one_gets_keys_a_lid_and_routes_and_leaves_nothing_behind, start, stop),
        cmocka_unit_test_setup_teardown(
            a_shared_lid_costs_few_smps_and_an_own_one_a_block_in_each_switch, start, stop),
        cmocka_unit_test_setup_teardown(a_guid_stays_with_its_first_claimant_and_then_moves, start,
                                        stop),
        cmocka_unit_test_setup_teardown(the_poll_finds_what_no_trap_told, start, stop),
        cmocka_unit_test_teardown(each_behaviour_that_the_sources_leave_open_works, stop),
        cmocka_unit_test_teardown(an_adapter_that_disagrees_is_named_once_and_keeps_working, stop),
        cmocka_unit_test_setup_teardown(a_silent_hosts_guest_loses_its_key_at_the_switch, start,
                                        stop),
        cmocka_unit_test_setup_teardown(routes_follow_through_repairs_and_a_deaf_switch, start,
                                        stop),
        cmocka_unit_test_setup_teardown(routes_follow_those_of_a_job, start, stop),
        cmocka_unit_test_setup_teardown(they_survive_a_takeover_and_a_start_with_no_state, start,
                                        stop),
        cmocka_unit_test_teardown(a_new_master_gives_a_new_host_no_lid_that_is_in_use, stop),
        cmocka_unit_test(machines_come_go_and_move_among_random_faults),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
