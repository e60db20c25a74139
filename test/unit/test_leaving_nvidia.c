/* Taking a fabric over from NVIDIA's SM: its adaptive routing, its keys, and XDR. */
#include <errno.h>
#include <stdio.h>

#include "core/map/draft.h"
#include "core/sweep/ports/desired_port_info.h"
#include "core/wire/field.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

/* With LMC 3, its tables have three blocks. */
#define SHAPE "fattree:6,2"
enum { SWITCHES = 9 };

static struct testbed *bed;
static char folder[256];

static int start(void **state)
{
    static unsigned runs;
    char name[32];
    sprintf(name, "cache%u", runs++);
    snprintf(folder, sizeof folder, "%s", scratch_path(name));
    struct fabric *fabric = fabric_load(SHAPE, NULL, NULL);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        node->vendor_id = VENDOR_MELLANOX;
    bed = testbed_of(fabric, NULL);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static uint64_t lft_sets(void)
{
    return sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_LINEAR_FT];
}

/* Leaves a running fabric, of which `folder` knows nothing. Returns how many blocks it has. */
static uint64_t run_another_sm(void)
{
    struct test_sm *other = testbed_start_sm(bed, HOST(1), "--lmc=3", NULL);
    testbed_await_up(bed, other);
    const struct map *map = map_hold(sm_maps(other->sm));
    unsigned blocks = map->top_lid / LFT_BLOCK_SIZE + 1;
    shared_unref(map);
    testbed_stop_sm(bed, other);
    assert_true(blocks > 1);
    return (uint64_t)SWITCHES * blocks;
}

static struct test_sm *take_over(void)
{
    struct test_sm *sm = testbed_start_sm(bed, HOST(1), "--lmc=3", "--cache_dir", folder, NULL);
    AWAIT(testbed_status(sm).subnet_up);
    return sm;
}

static bool has_concern(struct test_sm *sm, const char *text)
{
    struct sm_status status = testbed_status(sm);
    for (unsigned i = 0; i < status.concern_count; i++)
        if (strstr(status.concerns[i], text))
            return true;
    return false;
}

static void adopted_tables_are_written_back_once(void **state)
{
    uint64_t blocks = run_another_sm(), digest = fabric_digest(bed), before = lft_sets();
    testbed_fault(bed, "quirk all adaptive-routing");
    assert_int_equal(sim_check_fabric(bed->sim, sim_find_endport(bed->sim, HOST(1), NULL), NULL),
                     EPROTO);
    struct test_sm *sm = take_over();
    assert_int_equal(testbed_await_up(bed, sm), 0);
    pass_seconds(40);
    assert_int_equal(lft_sets() - before, blocks);
    assert_int_equal(fabric_digest(bed), digest);
    assert_int_equal(testbed_events(bed, "adaptive-routing", "now have it off: 9"), 1);
    assert_int_equal(testbed_status(sm).concern_count, 0);

    testbed_stop_sm(bed, sm);
    take_over();
    pass_seconds(15);
    assert_int_equal(lft_sets() - before, blocks);
}

static void tables_are_written_back_where_no_switch_tells(void **state)
{
    uint64_t blocks = run_another_sm(), before = lft_sets();
    testbed_fault(bed, "quirk all adaptive-routing");
    testbed_fault(bed, "quirk all no-vendor-smps");
    struct test_sm *sm = testbed_start_sm(bed, HOST(1), "--lmc=3", "--once", NULL);
    testbed_await_up(bed, sm);
    pass_seconds(5);
    assert_int_equal(lft_sets() - before, blocks);
    assert_int_equal(testbed_status(sm).concern_count, 0);
}

static void adaptive_routing_is_ended_although_the_tables_are_ours(void **state)
{
    uint64_t blocks = run_another_sm();
    testbed_stop_sm(bed, take_over());
    uint64_t before = lft_sets();
    testbed_fault(bed, "quirk leaf002 adaptive-routing");
    testbed_await_up(bed, take_over());
    assert_int_equal(lft_sets() - before, blocks / SWITCHES);
}

static void a_saved_map_does_not_hide_an_sm_that_came_between(void **state)
{
    run_another_sm();
    testbed_stop_sm(bed, take_over());
    struct test_sm *other =
        testbed_start_sm(bed, HOST(1), "--lmc=3", "-Rupdn", "--scatter-ports=3", NULL);
    testbed_await_up(bed, other);
    assert_int_equal(give_order(other, (struct sm_order){ORDER_REBALANCE, .force = true}), 0);
    testbed_stop_sm(bed, other);
    testbed_fault(bed, "quirk all adaptive-routing");
    testbed_fault(bed, "quirk all no-vendor-smps");
    testbed_await_up(bed, take_over());
    assert_int_equal(testbed_events(bed, "restored", "saved map"), 1);
}

static void a_switch_that_stays_adaptive_is_named_until_it_stops(void **state)
{
    uint64_t blocks = run_another_sm(), before = lft_sets();
    testbed_fault(bed, "quirk leaf002 stays-adaptive");
    testbed_fault(bed, "quirk spine001 stays-adaptive");
    struct test_sm *sm = take_over();
    assert_true(has_concern(sm, "still on at 2 switches"));
    pass_seconds(70);
    assert_int_equal(lft_sets() - before, blocks);
    assert_int_equal(testbed_events(bed, "adaptive-routing", "still on"), 1);

    testbed_fault(bed, "reboot spine001");
    AWAIT(has_concern(sm, "reboot \"leaf002\""));
    assert_true(testbed_status(sm).routes_adaptively);
    testbed_fault(bed, "quirk leaf002 stays-adaptive off");
    pass_seconds(31);
    assert_false(testbed_status(sm).routes_adaptively);
    testbed_await_up(bed, sm);
}

/* The referee judges every Set, so an old block that lands after a repair's would show. */
static void faults_may_come_while_tables_are_written_back(void **state)
{
    run_another_sm();
    testbed_fault(bed, "service all 1ms");
    for (unsigned round = 0; round < 8; round++) {
        uint64_t before = lft_sets();
        testbed_fault(bed, "quirk all adaptive-routing");
        struct test_sm *sm = testbed_start_sm(bed, HOST(1), "--lmc=3", NULL);
        for (unsigned step = 0; step < 10000 && lft_sets() <= before + 3 * round; step++)
            testbed_pass(MILLISECOND / 2);
        testbed_fault(bed, "cut leaf%03u[%u]", 1 + round % 6, 4 + round % 3);
        testbed_fault(bed, "stall spine%03u %ums", 1 + round / 3, 1 + 100 * (round % 2));
        testbed_await_up(bed, sm);
        testbed_fault(bed, "restore leaf%03u[%u]", 1 + round % 6, 4 + round % 3);
        pass_seconds(4);
        testbed_await_up(bed, sm);
        testbed_stop_sm(bed, sm);
    }
}

static unsigned port_field(const char *node, unsigned port, enum MAD_FIELDS field)
{
    uint8_t info[ATTRIBUTE_SIZE];
    uint32_t index = testbed_port(bed, node, port).node;
    sim_port_info(bed->sim, sim_port(bed->sim, index, port), info);
    return field_get(info, field);
}

static void links_get_the_settings_of_their_kind(void **state)
{
    testbed_await_up(bed, testbed_start_sm(bed, HOST(1), "--max_op_vls=2", "--max_op_vls_ca=1",
                                           "--max_op_vls_sw=3", "--max_neighbor_mtu=4", "-Q",
                                           "--qos_swe_high_limit=5", "--qos_sw2sw_high_limit=7",
                                           "--client_rereg_mode=0", NULL));
    assert_int_equal(port_field(HOST(1), 1, IB_PORT_OPER_VLS_F), 1);
    assert_int_equal(port_field("leaf001", 1, IB_PORT_OPER_VLS_F), 1);
    assert_int_equal(port_field("leaf001", 4, IB_PORT_OPER_VLS_F), 3);
    assert_int_equal(port_field(HOST(1), 1, IB_PORT_NEIGHBOR_MTU_F), MTU_2048);
    assert_int_equal(port_field("leaf001", 4, IB_PORT_NEIGHBOR_MTU_F), MTU_2048);
    assert_int_equal(port_field("leaf001", 1, IB_PORT_VL_HIGH_LIMIT_F), 5);
    assert_int_equal(port_field("leaf001", 4, IB_PORT_VL_HIGH_LIMIT_F), 7);
    assert_int_equal(sim_counters(bed->sim).reregistrations, 0);
}

static void an_sm_that_is_not_allowed_is_ignored(void **state)
{
    char allowed[64];
    sprintf(allowed, "--allowed_sm_guids=%#lx,%#lx", host_port(bed, 1).guid,
            host_port(bed, 2).guid);
    struct test_sm *master = testbed_start_sm(bed, HOST(1), allowed, NULL);
    testbed_await_up(bed, master);
    struct test_sm *stranger = testbed_start_sm(bed, HOST(3), "-p9", NULL);
    pass_seconds(25);
    assert_int_equal(state_of(master), SM_MASTER);
    assert_true(has_concern(master, "is not in allowed_sm_guids"));
    assert_int_equal(testbed_events(bed, "sm-barred", "node00003"), 1);
    testbed_stop_sm(bed, stranger);
    stranger = testbed_start_sm(bed, HOST(3), NULL);
    pass_seconds(25);
    assert_int_equal(state_of(stranger), SM_STANDBY);
    assert_int_equal(copied_at(stranger), 0);
    testbed_stop_sm(bed, stranger);

    await_sole_master(bed, testbed_start_sm(bed, HOST(2), allowed, "-p9", NULL));
    struct sm_info_request disable = {4, host_port(bed, 1).lid, 0, 1, CONTROL_DISABLE, SM_MASTER};
    assert_int_not_equal(ask_sm_info(bed, disable).status, 0);
    assert_int_equal(state_of(master), SM_STANDBY);
}

static void a_master_with_a_raised_priority_hands_over_only_by_order(void **state)
{
    struct test_sm *first = testbed_start_sm(bed, HOST(1), "--master_sm_priority=14", NULL);
    testbed_await_up(bed, first);
    struct test_sm *second = testbed_start_sm(bed, HOST(2), "--master_sm_priority=14", "-p5", NULL);
    pass_seconds(25);
    assert_int_equal(state_of(first), SM_MASTER);
    assert_int_equal(state_of(second), SM_STANDBY);
    assert_int_equal(testbed_status(first).priority, 14);

    assert_int_equal(give_order(first, (struct sm_order){ORDER_HANDOVER}), 0);
    await_sole_master(bed, second);
    pass_seconds(25);
    assert_int_equal(testbed_status(first).priority, 0);
    assert_int_equal(testbed_status(second).priority, 14);
}

static void each_master_takes_the_masters_lid(void **state)
{
    struct test_sm *first = testbed_start_sm(bed, HOST(1), "--master_sm_lid=7", NULL);
    testbed_await_up(bed, first);
    assert_int_equal(host_port(bed, 1).lid, 7);
    struct test_sm *second = testbed_start_sm(bed, HOST(9), "--master_sm_lid=7", NULL);
    pass_seconds(15);
    unsigned bystander = host_port(bed, 5).lid;
    assert_int_equal(host_port(bed, 1).lid, 7);
    testbed_stop_sm(bed, first);
    await_sole_master(bed, second);
    assert_int_equal(host_port(bed, 9).lid, 7);
    assert_int_equal(host_port(bed, 5).sm_lid, 7);
    assert_int_equal(host_port(bed, 5).lid, bystander);
    assert_true(sa_answers(bed, 1));
}

/* Host "dual" has two cables to the one switch. */
static void use_fabric_at(const char *rate)
{
    testbed_free(bed);
    bed = testbed_new(scratch_file("dual.net",
                                   "Switch 4 \"leaf\"\n[1] \"sm\"[1] # 4x%1$s\n"
                                   "[2] \"dual\"[1] # 4x%1$s\n[3] \"dual\"[2] # 4x%1$s\n\n"
                                   "Hca 1 \"sm\"\n[1] \"leaf\"[1]\n\n"
                                   "Hca 2 \"dual\"\n[1] \"leaf\"[2]\n[2] \"leaf\"[3]\n",
                                   rate),
                      NULL);
}

/* What a switch port that shows `shown` for XDR is given in LinkSpeedExtEnabled2. */
static unsigned xdr_setting(const struct map *map, uint8_t shown, const char *flag)
{
    struct subnet subnet = {.policy = policy_from_flags((const char *[]){flag, NULL}, NULL),
                            .draft = draft_from(map)};
    struct port_ref ref = map_port(map, map->local)->peer;
    draft_edit_port(subnet.draft, ref)->info[SPEED_EXT2_BYTE] = shown;
    struct desired_port_info info =
        port_info_desired(&subnet, ref, (struct port_needs){.tuning = true});
    shared_unref(subnet.draft);
    shared_unref(subnet.policy);
    unsigned setting = info.data[SPEED_EXT2_BYTE] & SPEED_EXT2_ENABLED;
    assert_int_equal(info.digest != 0, setting != 0);
    return setting;
}

static void xdr_is_enabled_where_it_is_supported(void **state)
{
    use_fabric_at("XDR");
    struct test_sm *sm = testbed_start_sm(bed, "sm", NULL);
    testbed_await_up(bed, sm);
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_int_equal(map_port(map, map->local)->rate_code, 23);
    assert_int_equal(xdr_setting(map, XDR_SUPPORTED, NULL), 7);
    assert_int_equal(xdr_setting(map, XDR_SUPPORTED, "--force_link_speed_ext2=1"), 1);
    assert_int_equal(xdr_setting(map, XDR_SUPPORTED, "--force_link_speed_ext2=0"), 0);
    assert_int_equal(xdr_setting(map, XDR_SUPPORTED | XDR_ENABLED, NULL), 0);
    assert_int_equal(xdr_setting(map, 0, NULL), 0);
    shared_unref(map);
}

static void a_fabric_with_planes_is_refused_before_any_write(void **state)
{
    use_fabric_at("XDR");
    testbed_fault(bed, "quirk dual planes");
    struct test_sm *sm = testbed_start_sm(bed, "sm", NULL);
    pass_seconds(70);
    assert_int_equal(state_of(sm), SM_NOT_ACTIVE);
    assert_non_null(strstr(testbed_status(sm).obstacle, "has planes"));
    assert_int_equal(sim_counters(bed->sim).sets, 0);
    assert_int_equal(testbed_events(bed, "set-aside", "GUID of another"), 0);
}

static void planes_that_come_later_cost_only_their_ports(void **state)
{
    use_fabric_at("XDR");
    struct test_sm *sm = testbed_start_sm(bed, "sm", NULL);
    testbed_await_up(bed, sm);
    assert_int_equal(link_rate_mbps(testbed_port(bed, "dual", 2).rate), 800000);
    testbed_fault(bed, "quirk dual planes");
    testbed_fault(bed, "reboot dual");
    pass_seconds(5);
    assert_int_equal(testbed_events(bed, "set-aside", "plane"), 1);
    assert_true(testbed_status(sm).subnet_up);
}

static void one_guid_on_two_ports_without_xdr_is_a_duplicate(void **state)
{
    use_fabric_at("HDR");
    testbed_fault(bed, "quirk dual planes");
    struct test_sm *sm = testbed_start_sm(bed, "sm", NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(testbed_events(bed, "set-aside", "GUID of another"), 1);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(adopted_tables_are_written_back_once),
        TEST(tables_are_written_back_where_no_switch_tells),
        TEST(adaptive_routing_is_ended_although_the_tables_are_ours),
        TEST(a_saved_map_does_not_hide_an_sm_that_came_between),
        TEST(a_switch_that_stays_adaptive_is_named_until_it_stops),
        TEST(faults_may_come_while_tables_are_written_back),
        TEST(links_get_the_settings_of_their_kind),
        TEST(an_sm_that_is_not_allowed_is_ignored),
        TEST(a_master_with_a_raised_priority_hands_over_only_by_order),
        TEST(each_master_takes_the_masters_lid),
        TEST(xdr_is_enabled_where_it_is_supported),
        TEST(a_fabric_with_planes_is_refused_before_any_write),
        TEST(planes_that_come_later_cost_only_their_ports),
        TEST(one_guid_on_two_ports_without_xdr_is_a_duplicate),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
