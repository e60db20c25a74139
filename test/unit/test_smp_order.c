/* Devices that work only with the order and content of SMPs that OpenSM has always sent them. */
#include "core/wire/field.h"
#include "test/support/rivals.h"

static struct testbed *bed;

static int lay_out(void **state)
{
    bed = testbed_new("fattree:4,2",
                      &(struct simulation_settings){.sim.check_links = true, .start_hosts = true});
    return 0;
}

static int clear_away(void **state)
{
    testbed_free(bed);
    return 0;
}

static unsigned port_field(const char *node, unsigned number, enum MAD_FIELDS field)
{
    uint8_t info[ATTRIBUTE_SIZE];
    sim_port_info(bed->sim, sim_port(bed->sim, testbed_port(bed, node, number).node, number), info);
    return field_get(info, field);
}

static void tops_are_raised_before_blocks_are_written(void **state)
{
    testbed_fault(bed, "quirk all ignores-above-top");
    assert_int_equal(testbed_await_up(bed, testbed_start_sm(bed, NULL, NULL)), 0);
    assert_int_equal(testbed_events(bed, "sick-agent", ""), 0);
}

/* The referee would find a loop among the random entries. */
static void a_rising_top_exposes_no_stale_entry(void **state)
{
    testbed_fault(bed, "kill \"node00005 HCA-1\"");
    struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    testbed_fault(bed, "stale all");
    sim_lock(bed->sim);
    testbed_fault(bed, "revive \"node00005 HCA-1\"");
    testbed_fault(bed, "lid \"node00005 HCA-1\" 200");
    sim_unlock(bed->sim);
    testbed_await_up(bed, sm);
    assert_int_equal(host_port(bed, 5).lid, 200);
    for (unsigned lid = 64; lid < 200; lid++)
        assert_int_equal(sim_lft(bed->sim, testbed_port(bed, "spine001", 0).node, lid), NO_ROUTE);
}

static void a_block_is_read_again_before_its_reply_is_blamed(void **state)
{
    testbed_fault(bed, "quirk all old-lft-reply");
    struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
    assert_int_equal(testbed_await_up(bed, sm), 0);
    testbed_fault(bed, "cut spine001[2]");
    assert_int_equal(testbed_await_up(bed, sm), 0);
    assert_int_not_equal(sim_counters(bed->sim).gets_of[UMAD_SM_ATTR_LINEAR_FT], 0);
    assert_int_equal(testbed_events(bed, "sick-agent", ""), 0);
}

static void settings_do_not_travel_in_the_set_that_arms(void **state)
{
    testbed_fault(bed, "quirk all state-set-alone");
    testbed_await_up(bed, testbed_start_sm(bed, NULL, "--head_of_queue_lifetime", "9", NULL));
    assert_int_equal(port_field("spine001", 1, IB_PORT_HOQ_LIFE_F), 9);
    assert_int_equal(testbed_events(bed, "ignored-setting", ""), 0);
}

static void an_adapter_is_reset_once_for_a_new_size(void **state)
{
    testbed_fault(bed, "quirk all old-link-values");
    testbed_await_up(bed, testbed_start_sm(bed, NULL, "--max_op_vls", "2", NULL));
    assert_int_equal(port_field("node00005 HCA-1", 1, IB_PORT_OPER_VLS_F), 2);
    assert_int_equal(host_port(bed, 5).mtu, testbed_port(bed, "leaf003", 1).mtu);
    assert_int_equal(sim_counters(bed->sim).link_bounces, 8);
}

static void slow_operations_are_given_a_second(void **state)
{
    testbed_await_up(bed, testbed_start_sm(bed, NULL, "-Q", NULL));
    uint64_t sets = sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_PORT_INFO];
    clear_away(state);
    lay_out(state);
    testbed_fault(bed, "service all 900ms port0-set");
    testbed_await_up(bed, testbed_start_sm(bed, NULL, "-Q", NULL));
    assert_int_equal(sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_PORT_INFO], sets);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
}

/* The referee has a finding for each Set that is refused. */
static void an_enhanced_port_0_keeps_its_one_vl(void **state)
{
    struct fabric *fabric = fabric_load("fattree:4,2", NULL, NULL);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        node->enhanced_port0 = node->type == NODE_SWITCH;
    bed = testbed_of(fabric, NULL);
    testbed_await_up(bed, testbed_start_sm(bed, NULL, NULL));
    assert_int_equal(port_field("leaf002", 0, IB_PORT_OPER_VLS_F), 1);
    assert_true(port_field("leaf002", 1, IB_PORT_OPER_VLS_F) > 1);
}

static void fdr10_0_asks_for_no_vendor_attribute(void **state)
{
    for (unsigned option = 0; option <= 1; option++) {
        struct fabric *fabric = fabric_new();
        uint32_t host = fabric_add_node(fabric, NODE_CA, 0x200, 1, "host");
        uint32_t hub = fabric_add_node(fabric, NODE_SWITCH, 0x100, 4, "hub");
        fabric->nodes.items[hub].device_id = 0xc738;
        fabric_connect(fabric, host, 1, hub, 1, (struct link_rate){4, SPEED_QDR});
        bed = testbed_of(fabric, NULL);
        testbed_await_up(bed, testbed_start_sm(bed, NULL, "--fdr10", option ? "1" : "0", NULL));
        assert_int_equal(sim_counters(bed->sim).vendor_smps > 0, option);
        testbed_free(bed);
    }
}

#define ON_FABRIC(test) cmocka_unit_test_setup_teardown(test, lay_out, clear_away)

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON_FABRIC(tops_are_raised_before_blocks_are_written),
        ON_FABRIC(a_rising_top_exposes_no_stale_entry),
        ON_FABRIC(a_block_is_read_again_before_its_reply_is_blamed),
        ON_FABRIC(settings_do_not_travel_in_the_set_that_arms),
        ON_FABRIC(an_adapter_is_reset_once_for_a_new_size),
        ON_FABRIC(slow_operations_are_given_a_second),
        cmocka_unit_test_teardown(an_enhanced_port_0_keeps_its_one_vl, clear_away),
        cmocka_unit_test(fdr10_0_asks_for_no_vendor_attribute),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
