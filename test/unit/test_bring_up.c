/* From cold to Active: odd topologies, odd devices, LIDs, and devices that must be left out. */
#include <string.h>

#include "core/policy/state_files.h"
#include "core/wire/field.h"
#include "test/support/scratch.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

static const struct link_rate HDR = {4, SPEED_HDR};

static struct map_counts counts_of(struct test_sm *sm)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    struct map_counts counts = map_count(map);
    shared_unref(map);
    return counts;
}

static struct map_counts bring_up(struct fabric *fabric, const char *endport, const char *lmc)
{
    struct testbed *bed = testbed_of(fabric, NULL);
    struct test_sm *sm = testbed_start_sm(bed, endport, "-l", lmc, NULL);
    assert_int_equal(testbed_await_up(bed, sm), 0);
    struct map_counts counts = counts_of(sm);
    assert_int_equal(counts.active_links, counts.links);
    assert_int_equal(counts.excluded_ports, 0);
    testbed_free(bed);
    return counts;
}

static void test_every_shape_comes_up(void **state)
{
    static const char *const shapes[] = {"fattree:6,3", "torus:3,3,2,2", "dragonfly:3,2,1",
                                         "hyperx:3,3,2", "random:12,4,2"};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(shapes); i++) {
        struct fabric_variation variation = {i % 2 ? 10 : 0, i % 2, i};
        struct fabric *fabric = fabric_load(shapes[i / 2], &variation, NULL);
        size_t nodes = fabric->nodes.count;
        struct map_counts counts = bring_up(fabric, NULL, "0");
        assert_int_equal(counts.switches + counts.cas, nodes);
    }
}

/* Two switches with parallel links and a looped cable, a router, and adapters with two ports. */
static struct fabric *odd_fabric(void)
{
    struct fabric *fabric = fabric_new();
    uint32_t dual = fabric_add_node(fabric, NODE_CA, 0x100, 2, "dual");
    uint32_t left = fabric_add_node(fabric, NODE_SWITCH, 0x200, 12, "left");
    uint32_t right = fabric_add_node(fabric, NODE_SWITCH, 0x300, 12, "right");
    uint32_t router = fabric_add_node(fabric, NODE_ROUTER, 0x400, 2, "router");
    uint32_t half = fabric_add_node(fabric, NODE_CA, 0x500, 2, "half");
    uint32_t elsewhere = fabric_add_node(fabric, NODE_CA, 0x600, 1, "elsewhere");
    fabric->nodes.items[right].enhanced_port0 = true;
    fabric_connect(fabric, dual, 1, left, 1, HDR);
    fabric_connect(fabric, dual, 2, right, 1, (struct link_rate){4, SPEED_QDR});
    fabric_connect(fabric, left, 2, right, 3, HDR);
    fabric_connect(fabric, left, 3, right, 2, (struct link_rate){2, SPEED_NDR});
    fabric_connect(fabric, left, 4, left, 5, HDR);
    fabric_connect(fabric, router, 2, right, 6, (struct link_rate){1, SPEED_SDR});
    fabric_connect(fabric, half, 2, left, 7, HDR);
    fabric_connect(fabric, half, 1, elsewhere, 1, HDR);
    return fabric;
}

static void test_odd_topology_from_every_seat(void **state)
{
    static const char *const seats[] = {"dual[1]", "dual[2]", "left", "right", "router[2]"};
    for (size_t i = 0; i < ARRAY_SIZE(seats); i++) {
        struct map_counts counts = bring_up(odd_fabric(), seats[i], "2");
        assert_int_equal(counts.cas, 2);
        assert_int_equal(counts.routers, 1);
        assert_int_equal(counts.links, 7);
        assert_int_equal(counts.lids, 2 + 4 * 4);
    }
}

static void test_two_hosts_with_no_switch(void **state)
{
    struct fabric *fabric = fabric_new();
    uint32_t near = fabric_add_node(fabric, NODE_CA, 0x100, 1, "near");
    fabric_connect(fabric, near, 1, fabric_add_node(fabric, NODE_CA, 0x200, 1, "far"), 1, HDR);
    struct testbed *bed = testbed_of(fabric, NULL);
    struct test_sm *sm = testbed_start_sm(bed, "near", NULL);
    testbed_await_up(bed, sm);
    uint16_t lid = testbed_port(bed, "far", 1).lid;
    testbed_fault(bed, "reboot far");
    testbed_await_up(bed, sm);
    assert_int_equal(testbed_port(bed, "far", 1).lid, lid);
    testbed_free(bed);
}

static void test_fdr10_and_extended_speeds_are_seen(void **state)
{
    struct fabric *fabric = fabric_new();
    uint32_t hub = fabric_add_node(fabric, NODE_SWITCH, 0x100, 12, "hub");
    fabric->nodes.items[hub].device_id = 0xc738;
    for (enum speed speed = SPEED_SDR; speed <= SPEED_NDR; speed++) {
        uint32_t host = fabric_add_node(fabric, NODE_CA, 0x200 + 0x10 * speed, 1, "host");
        fabric->nodes.items[host].device_id = 0x1003;
        fabric_connect(fabric, host, 1, hub, speed + 1, (struct link_rate){4, speed});
    }
    struct testbed *bed = testbed_of(fabric, NULL);
    testbed_fault(bed, "quirk all hides-extended");
    struct test_sm *sm = testbed_start_sm(bed, "hub", NULL);
    testbed_await_up(bed, sm);
    const struct map *map = map_hold(sm_maps(sm->sm));
    for (enum speed speed = SPEED_SDR; speed <= SPEED_NDR; speed++) {
        const struct port *port = &map_find_node(map, 0x100)->ports[speed + 1];
        assert_int_equal(port->rate.speed, speed);
        assert_int_equal(map_port(map, port->peer)->rate.speed, speed);
    }
    shared_unref(map);
    testbed_free(bed);
}

static void test_links_agree_on_mtu_and_vls(void **state)
{
    struct testbed *bed = testbed_new("fattree:4,2", NULL);
    testbed_fault(bed, "capacity leaf002 mtu 3");
    testbed_fault(bed, "capacity leaf002 vls 2");
    struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    for (unsigned number = 1; number <= 4; number++) {
        uint8_t info[ATTRIBUTE_SIZE];
        sim_port_info(bed->sim, testbed_port(bed, "leaf002", number).peer, info);
        assert_int_equal(mtu_bytes(field_get(info, IB_PORT_NEIGHBOR_MTU_F)), 1024);
        assert_int_equal(vl_count(field_get(info, IB_PORT_OPER_VLS_F)), 2);
        assert_int_equal(mtu_bytes(testbed_port(bed, "leaf001", number).mtu), 4096);
    }
    /* An adapter takes new VLs only with a reset of its link, and that leaf has two. */
    assert_int_equal(sim_counters(bed->sim).link_bounces, 2);
    testbed_free(bed);
}

static void test_quirks_do_not_stop_a_start_or_cause_rewrites(void **state)
{
    static const char *const quirks[] = {"bad-lid",    "bad-lft-top",       "refuses-mft-top",
                                         "zero-caps",  "false-enforcement", "sticky-reregister",
                                         "port0-down", "keeps-prefix",      "trap-from-lid0"};
    for (size_t i = 0; i < 2 * ARRAY_SIZE(quirks); i++) {
        struct testbed *bed = testbed_new("fattree:4,2", NULL);
        testbed_fault(bed, "quirk all %s", quirks[i / 2]);
        struct test_sm *sm = testbed_start_sm(bed, i % 2 ? "leaf001" : NULL, "--subnet_prefix",
                                              "0xfe80000000000007", NULL);
        testbed_await_up(bed, sm);
        testbed_pass(SECOND);
        uint64_t sets = sim_counters(bed->sim).sets;
        assert_int_equal(sm_order(sm->sm, &(struct sm_order){.kind = ORDER_SWEEP}, NULL), 0);
        if (sim_counters(bed->sim).sets != sets)
            fail_msg("with %s a second sweep wrote again", quirks[i / 2]);
        if (strcmp(quirks[i / 2], "keeps-prefix") == 0)
            assert_int_equal(testbed_events(bed, "ignored-setting", "GidPrefix"), 1);
        testbed_free(bed);
    }
}

static void test_a_sick_device_is_left_out_and_named_once(void **state)
{
    static const struct {
        const char *fault, *named;
        unsigned active_links;
    } cases[] = {
        {"quirk \"node00005 HCA-1\" silent", "\"leaf003\"", 15},
        {"quirk \"node00005 HCA-1\" zero-guid", "\"leaf003\"", 15},
        {"quirk \"node00005 HCA-1\" bad-local-port", "\"leaf003\"", 15},
        {"quirk \"node00005 HCA-1\" ignores-sets", "\"node00005 HCA-1\"", 15},
        {"mkey \"node00005 HCA-1\" 0x77 2", "\"leaf003\"", 15},
        {"clone \"node00005 HCA-1\" \"node00002 HCA-1\"", "\"leaf003\"", 15},
        {"quirk spine002 ignores-sets", "\"spine002\"", 12},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct testbed *bed = testbed_new("fattree:4,2", NULL);
        testbed_fault(bed, "%s", cases[i].fault);
        struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
        AWAIT(testbed_status(sm).subnet_up);
        assert_int_equal(counts_of(sm).active_links, cases[i].active_links);
        testbed_pass(10 * SECOND);
        assert_int_equal(testbed_events(bed, "set-aside", ""), 1);
        assert_int_equal(testbed_events(bed, "set-aside", cases[i].named), 1);
        assert_int_equal(testbed_events(bed, "subnet-up", ""), 1);

        testbed_fault(bed, "heal");
        testbed_fault(bed, "guid \"node00005 HCA-1\" 0x7700");
        testbed_await_up(bed, sm);
        assert_int_equal(counts_of(sm).active_links, 16);
        testbed_free(bed);
    }
}

static void test_a_duplicate_switch_is_left_out(void **state)
{
    for (unsigned run = 0; run < 6; run++) {
        struct testbed *bed = testbed_new("fattree:6,2", NULL);
        testbed_fault(bed, run % 2 ? "clone spine003 spine001" : "clone leaf005 leaf002");
        testbed_fault(bed, "delay all 1ms 1ms");
        struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
        AWAIT(testbed_status(sm).subnet_up);
        struct map_counts counts = counts_of(sm);
        assert_int_equal(counts.switches, 8);
        assert_int_equal(counts.cas, run % 2 ? 18 : 15);
        assert_int_equal(counts.active_links, 30);
        assert_int_equal(counts.excluded_ports, run % 2 ? 6 : 3);
        testbed_free(bed);
    }
}

static void test_lids_come_from_the_record_then_the_port(void **state)
{
    struct testbed *bed = testbed_new("fattree:4,2", NULL);
    struct guid_table *saved = NULL;
    guid_table_put(&saved, testbed_port(bed, "node00002 HCA-1", 1).guid, lid_range(200, 201));
    guid_table_put(&saved, 0xabcd, lid_range(2, 3));
    assert_int_equal(guid2lid_write(scratch_path("lids"), saved, NULL), 0);
    shared_unref(saved);
    testbed_fault(bed, "lid \"node00002 HCA-1\" 90");
    testbed_fault(bed, "lid \"node00003 HCA-1\" 80");
    testbed_fault(bed, "lid \"node00004 HCA-1\" 80");
    testbed_fault(bed, "lid \"node00005 HCA-1\" 71");
    testbed_fault(bed, "lid leaf002 61");
    struct test_sm *sm =
        testbed_start_sm(bed, NULL, "-l", "1", "--cache_dir", scratch_path("lids"), NULL);
    testbed_await_up(bed, sm);

    assert_int_equal(testbed_port(bed, "node00002 HCA-1", 1).lid, 200);
    assert_int_equal(testbed_port(bed, "node00003 HCA-1", 1).lid, 80);
    assert_int_equal(testbed_port(bed, "node00005 HCA-1", 1).lid % 2, 0);
    assert_int_equal(testbed_port(bed, "leaf002", 0).lid, 61);
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_int_equal(map_find_lid(map, 2).node + map_find_lid(map, 3).node, NO_NODE);
    shared_unref(map);

    uint64_t guid = testbed_port(bed, "node00003 HCA-1", 1).guid, range;
    testbed_free(bed);
    saved = guid2lid_read(scratch_path("lids"));
    assert_int_equal(guid_table_count(saved), 14 + 1);
    assert_true(guid_table_find(saved, guid, &range));
    assert_int_equal(range, lid_range(80, 81));
    shared_unref(saved);
}

static void test_ports_past_the_smallest_table_wait_for_a_lid(void **state)
{
    struct testbed *bed = testbed_new("fattree:4,2", NULL);
    testbed_fault(bed, "capacity spine001 lft 64");
    struct test_sm *sm = testbed_start_sm(bed, NULL, "-l", "3", NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(counts_of(sm).lids, 6 + 7 * 8);
    assert_int_equal(counts_of(sm).active_links, 15);
    assert_int_equal(testbed_events(bed, "set-aside", "no free LID"), 1);
    testbed_fault(bed, "kill \"node00002 HCA-1\"");
    testbed_await_up(bed, sm);
    testbed_free(bed);
}

static void test_the_subnet_ends_at_63_hops(void **state)
{
    struct fabric *fabric = fabric_new();
    uint32_t last = fabric_add_node(fabric, NODE_CA, 0x10, 1, "head");
    for (unsigned hop = 1; hop <= 66; hop++) {
        uint32_t next = fabric_add_node(fabric, NODE_SWITCH, 0x100 * hop, 2, "link");
        fabric_connect(fabric, last, 1, next, 2, HDR);
        last = next;
    }
    struct testbed *bed = testbed_of(fabric, NULL);
    struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(counts_of(sm).switches, 63);
    assert_int_equal(testbed_events(bed, "set-aside", "63 hops"), 1);
    testbed_free(bed);
}

static void test_loss_delay_and_duplicates(void **state)
{
    for (unsigned seed = 1; seed <= 6; seed++) {
        struct testbed *bed =
            testbed_new("fattree:6,3", &(struct simulation_settings){.sim.seed = seed});
        testbed_fault(bed, "loss all %u", seed % 2 ? 2 : 5);
        testbed_fault(bed, "duplicate all 2");
        struct test_sm *sm = testbed_start_sm(bed, NULL, "--threads", seed % 3 ? "3" : "1", NULL);
        AWAIT(testbed_status(sm).subnet_up);
        assert_int_equal(counts_of(sm).active_links, 162);
        testbed_await_up(bed, sm);
        testbed_free(bed);
    }
}

static void test_a_stop_is_prompt_in_any_phase(void **state)
{
    for (unsigned steps = 0; steps < 60; steps += 4) {
        struct testbed *bed = testbed_new("fattree:4,2", NULL);
        testbed_fault(bed, "delay all 20ms");
        struct test_sm *sm = testbed_start_sm(bed, NULL, "-t", "60000", NULL);
        testbed_pass(steps * TESTBED_STEP);
        int64_t before = clock_now();
        testbed_fault(bed, "delay all 0ms");
        testbed_stop_sm(bed, sm);
        assert_int_equal(clock_now(), before);
        testbed_pass(TESTBED_STEP);
        testbed_await_up(bed, testbed_start_sm(bed, NULL, NULL));
        testbed_free(bed);
    }
}

static void test_a_single_run_balances_what_arrived_late(void **state)
{
    struct testbed *bed = testbed_new("fattree:4,2", NULL);
    for (unsigned host = 3; host <= 6; host += 3) {
        testbed_fault(bed, "quirk \"node%05u HCA-1\" ignores-sets", host);
        testbed_fault(bed, "after 500ms quirk \"node%05u HCA-1\" ignores-sets off", host);
    }
    struct test_sm *sm = testbed_start_sm(bed, NULL, "-o", NULL);
    testbed_await_up(bed, sm);
    testbed_stop_sm(bed, sm);
    assert_int_equal(testbed_events(bed, "routing", "rebalancing takes"), 1);
    testbed_free(bed);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_shape_comes_up),
        cmocka_unit_test(test_odd_topology_from_every_seat),
        cmocka_unit_test(test_two_hosts_with_no_switch),
        cmocka_unit_test(test_fdr10_and_extended_speeds_are_seen),
        cmocka_unit_test(test_links_agree_on_mtu_and_vls),
        cmocka_unit_test(test_quirks_do_not_stop_a_start_or_cause_rewrites),
        cmocka_unit_test(test_a_sick_device_is_left_out_and_named_once),
        cmocka_unit_test(test_a_duplicate_switch_is_left_out),
        cmocka_unit_test(test_lids_come_from_the_record_then_the_port),
        cmocka_unit_test(test_ports_past_the_smallest_table_wait_for_a_lid),
        cmocka_unit_test(test_the_subnet_ends_at_63_hops),
        cmocka_unit_test(test_loss_delay_and_duplicates),
        cmocka_unit_test(test_a_stop_is_prompt_in_any_phase),
        cmocka_unit_test(test_a_single_run_balances_what_arrived_late),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
