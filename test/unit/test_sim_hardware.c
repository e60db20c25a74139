/* What real switches and adapters are thought to do to an SM, and the harm that an SM may do. */
#include <errno.h>

#include "test/support/ring_rig.h"

#define PLAIN ((struct sim_settings){0})
#define NODE_INFO UMAD_SM_ATTR_NODE_INFO
#define LFT UMAD_SM_ATTR_LINEAR_FT

static bool reaches(struct rig *rig, unsigned node)
{
    return rig_by_lid(rig, (struct mad_address){.lid = LID_OF(node)}, UMAD_CLASS_PERF_MGMT,
                      UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, 0) == 0;
}

static unsigned answers_within(struct rig *rig, int64_t duration)
{
    unsigned before = rig->inboxes[H0].packets;
    for (; duration > 0; duration -= MILLISECOND)
        rig_wait(rig, MILLISECOND);
    return rig->inboxes[H0].packets - before;
}

static void a_lossy_link_harms_only_what_crosses_it(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "link-loss s1[1] 50");
    unsigned answered = 0;
    for (unsigned i = 0; i < 400; i++) {
        assert_int_equal(rig_get(rig, H1, NODE_INFO, 0), 0);
        answered += rig_get(rig, S2, NODE_INFO, 0) == 0;
    }
    assert_in_range(answered, 60, 140);
    assert_int_equal(sim_counters(rig->sim).lost, 400 - answered);
    rig_command(rig, "link-loss s2[2] 100");
    assert_false(reaches(rig, H2));
    rig_command(rig, "heal");
    assert_true(reaches(rig, H2));
    rig_free(rig);
}

static void a_switch_drops_the_smps_that_it_cannot_pass_on_in_time(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "transit s0 1ms 4");
    for (unsigned node = S1; node < RIG_NODES; node++)
        if (node != H0)
            assert_int_equal(rig_get(rig, node, NODE_INFO, 0), NO_REPLY);
    assert_int_equal(sim_counters(rig->sim).vl15_dropped, 2);
    assert_int_equal(answers_within(rig, 10 * MILLISECOND), 4);
    rig_free(rig);
}

static void each_operation_has_its_own_service_time(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "service all 30ms port0-set");
    assert_int_equal(rig_set_port(rig, S1, HOST, IB_PORT_HOQ_LIFE_F, 3), 0);
    assert_int_equal(rig_set_port(rig, S1, 0, IB_PORT_SUBN_TIMEOUT_F, 3), NO_REPLY);
    assert_int_equal(rig_get(rig, S1, NODE_INFO, 0), NO_REPLY);
    assert_int_equal(answers_within(rig, 29 * MILLISECOND), 0);
    assert_int_equal(answers_within(rig, MILLISECOND), 2);
    rig_free(rig);
}

static void a_sick_switch_still_forwards(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "unreadable s1[3]");
    assert_int_equal(rig_get(rig, S1, UMAD_SM_ATTR_PORT_INFO, HOST), NO_REPLY);
    assert_int_equal(rig_get(rig, S1, UMAD_SM_ATTR_PORT_INFO, NEXT), 0);
    rig_command(rig, "quirk s1 refuses-switch-info");
    assert_int_equal(rig_set_switch(rig, S1, IB_SW_LIFE_TIME_F, 3), REFUSED);
    assert_int_equal(rig_set_port(rig, S1, NEXT, IB_PORT_HOQ_LIFE_F, 3), 0);
    rig_command(rig, "quirk s1 refuses-sets");
    assert_int_equal(rig_set_port(rig, S1, NEXT, IB_PORT_HOQ_LIFE_F, 4), REFUSED);
    rig_command(rig, "quirk s1 no-vendor-smps");
    assert_int_equal(rig_get(rig, S1, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, 1), NO_REPLY);
    assert_int_equal(sim_counters(rig->sim).vendor_smps, 1);
    rig_command(rig, "quirk s1 silent");
    assert_int_equal(rig_get(rig, H1, NODE_INFO, 0), 0);
    rig_command(rig, "quirk s1 blocks-directed");
    assert_int_equal(rig_get(rig, H1, NODE_INFO, 0), NO_REPLY);
    assert_true(reaches(rig, H1) && reaches(rig, H2));
    rig_free(rig);
}

static void a_stalled_device_answers_afterwards_what_it_could_hold(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "stall s1 20ms");
    for (unsigned i = 0; i < 10; i++)
        assert_int_equal(rig_get(rig, S1, NODE_INFO, 0), NO_REPLY);
    assert_true(reaches(rig, H2));
    assert_int_equal(answers_within(rig, 20 * MILLISECOND), 8);
    rig_command(rig, "stall h0 20ms");
    assert_int_equal(rig_get(rig, H0, NODE_INFO, 0), NO_REPLY);
    assert_int_equal(answers_within(rig, 20 * MILLISECOND), 0);
    assert_int_equal(rig_get(rig, S1, NODE_INFO, 0), 0);
    rig_free(rig);
}

static void entries_above_the_top_may_be_stale_hidden_or_ignored(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "stale s1");
    rig_command(rig, "quirk s1 hides-above-top");
    assert_int_equal(rig_get(rig, S1, LFT, 0), 0);
    assert_true(rig->data[RIG_NODES] != NO_ROUTE && rig->data[RIG_NODES + 1] == NO_ROUTE);
    assert_int_equal(rig_set_switch(rig, S1, IB_SW_LINEAR_FDB_TOP_F, 20), 0);
    assert_in_range(sim_lft(rig->sim, S1, 20), 1, RIG_PORTS);

    rig_command(rig, "quirk s2 ignores-above-top");
    rig_route(rig, S2, 70, HOST);
    assert_int_equal(rig_set_switch(rig, S2, IB_SW_LINEAR_FDB_TOP_F, 70), 0);
    assert_int_equal(sim_lft(rig->sim, S2, 70), NO_ROUTE);
    rig_command(rig, "quirk s2 old-lft-reply");
    rig_route(rig, S2, 70, HOST);
    assert_true(rig->data[70 % LFT_BLOCK_SIZE] == NO_ROUTE && sim_lft(rig->sim, S2, 70) == HOST);
    rig_free(rig);
}

static void raise_link(struct rig *rig)
{
    for (enum port_state state = PORT_ARMED; state <= PORT_ACTIVE; state++) {
        assert_int_equal(rig_set_port(rig, S1, HOST, IB_PORT_STATE_F, state), 0);
        assert_int_equal(rig_set_port(rig, H1, 1, IB_PORT_STATE_F, state), 0);
    }
}

static void an_adapter_takes_new_vls_only_as_its_link_trains(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "quirk all vls-need-reset");
    rig_command(rig, "flap h1");
    assert_int_equal(rig_set_port(rig, S1, HOST, IB_PORT_OPER_VLS_F, VLS_1), 0);
    assert_int_equal(rig_set_port(rig, H1, 1, IB_PORT_OPER_VLS_F, VLS_1), 0);
    raise_link(rig);
    assert_finding(rig, "unreset-vls");
    assert_false(reaches(rig, H1));
    rig_command(rig, "flap h1");
    raise_link(rig);
    assert_true(reaches(rig, H1));

    rig_command(rig, "quirk all old-link-values");
    rig_command(rig, "flap h1");
    assert_int_equal(rig_set_port(rig, H1, 1, IB_PORT_NEIGHBOR_MTU_F, MTU_2048), 0);
    assert_int_equal(rig_port_field(rig, H1, 1, IB_PORT_NEIGHBOR_MTU_F), MTU_256);
    assert_int_equal(rig_set_port(rig, H1, 1, IB_PORT_STATE_F, PORT_DOWN), 0);
    assert_int_equal(rig_port_field(rig, H1, 1, IB_PORT_NEIGHBOR_MTU_F), MTU_2048);
    rig_free(rig);
}

static void some_fields_cannot_be_set_as_an_sm_may_expect(void **state)
{
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    rig_command(rig, "quirk all state-set-alone");
    rig_prepare(rig, S1, NEXT);
    field_set(rig->data, IB_PORT_HOQ_LIFE_F, 5);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ARMED);
    assert_int_equal(rig_set(rig, S1, UMAD_SM_ATTR_PORT_INFO, NEXT), 0);
    assert_int_equal(rig_state(rig, S1, NEXT), PORT_ARMED);
    assert_int_equal(rig_port_field(rig, S1, NEXT, IB_PORT_HOQ_LIFE_F), 0);

    rig_command(rig, "quirk all port0-one-vl");
    assert_int_equal(rig_port_field(rig, S0, 0, IB_PORT_OPER_VLS_F), VLS_1);
    assert_int_equal(rig_set_port(rig, S0, 0, IB_PORT_OPER_VLS_F, VLS_8), REFUSED);
    assert_finding(rig, "refused-set");
    rig_free(rig);
}

static void the_sl_to_the_sm_must_be_that_of_the_route(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    assert_int_equal(sim_check_sm_sls(rig->sim, NULL), 0);
    assert_int_equal(rig_set_port(rig, H2, 1, IB_PORT_SMSL_F, 1), 0);
    assert_int_equal(sim_check_sm_sls(rig->sim, NULL), EPROTO);
    rig_free(rig);
}

static void a_working_link_may_go_down_only_for_tables_beyond_repair(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, (struct sim_settings){.check_links = true});
    rig_command(rig, "quirk s2 ignores-sets");
    assert_int_equal(rig_set_port(rig, S3, NEXT, IB_PORT_STATE_F, PORT_DOWN), 0);
    assert_finding(rig, "needless-down");
    rig_command(rig, "cut s2[1]");
    assert_int_equal(rig_set_port(rig, S1, HOST, IB_PORT_STATE_F, PORT_DOWN), 0);
    assert_finding(rig, "needless-down");
    assert_int_equal(rig_set_port(rig, S1, NEXT, IB_PORT_STATE_F, PORT_DOWN), 0);
    assert_no_finding(rig);
    rig_free(rig);
}

static void assert_outages(struct rig *rig, int64_t total, int64_t longest)
{
    assert_int_equal(sim_counters(rig->sim).outage_time, total * SECOND);
    assert_int_equal(sim_counters(rig->sim).longest_outage, longest * SECOND);
}

static void only_the_outages_of_healthy_hosts_count(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, (struct sim_settings){.count_outages = true});
    sim_set_is_sm(rig->sim, rig->endports[H0], true);
    rig_command(rig, "reboot h2");
    rig_command(rig, "kill s3");
    rig_wait(rig, SECOND);
    assert_outages(rig, 0, 0);
    rig_route(rig, S1, LID_OF(H1), NO_ROUTE);
    rig_wait(rig, 2 * SECOND);
    rig_route(rig, S1, LID_OF(H1), HOST);
    rig_wait(rig, SECOND);
    assert_outages(rig, 2, 2);
    rig_command(rig, "training 3s");
    rig_set_port(rig, S1, HOST, IB_PORT_STATE_F, PORT_DOWN);
    rig_wait(rig, 3 * SECOND);
    raise_link(rig);
    rig_wait(rig, SECOND);
    assert_outages(rig, 5, 3);
    rig_free(rig);
}

static void a_repair_ends_with_the_last_entry_that_it_needs(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    struct sim_repair repair;
    assert_int_equal(sim_repair(rig->sim, &repair, NULL), ENOENT);
    rig_command(rig, "cut s2[1]");
    for (unsigned node = S0; node <= S2; node++) {
        rig_route(rig, node, LID_OF(S3), PREVIOUS);
        rig_route(rig, node, LID_OF(H3), PREVIOUS);
    }
    rig_wait(rig, SECOND);
    assert_int_equal(sim_repair(rig->sim, &repair, NULL), EAGAIN);

    /* Only the other way round leads to s3 now. */
    for (unsigned to = 0; to < RIG_NODES; to++)
        rig->data[LID_OF(to)] = to == S3 ? 0 : to == H3 ? HOST : NEXT;
    struct umad_smp smp = rig_directed(rig, S1, UMAD_METHOD_SET, LFT, 0);
    smp.initial_path[2] = PREVIOUS;
    assert_int_equal(rig_send(rig, (struct mad_address){.lid = PERMISSIVE_LID}, &smp), 0);
    rig_wait(rig, SECOND);
    for (unsigned twice = 0; twice < 2; twice++) {
        assert_int_equal(sim_repair(rig->sim, &repair, NULL), 0);
        assert_true(repair.lids == RIG_NODES && repair.repair_time == SECOND);
    }
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lossy_link_harms_only_what_crosses_it),
        cmocka_unit_test(a_switch_drops_the_smps_that_it_cannot_pass_on_in_time),
        cmocka_unit_test(each_operation_has_its_own_service_time),
        cmocka_unit_test(a_sick_switch_still_forwards),
        cmocka_unit_test(a_stalled_device_answers_afterwards_what_it_could_hold),
        cmocka_unit_test(entries_above_the_top_may_be_stale_hidden_or_ignored),
        cmocka_unit_test(an_adapter_takes_new_vls_only_as_its_link_trains),
        cmocka_unit_test(some_fields_cannot_be_set_as_an_sm_may_expect),
        cmocka_unit_test(the_sl_to_the_sm_must_be_that_of_the_route),
        cmocka_unit_test(a_working_link_may_go_down_only_for_tables_beyond_repair),
        cmocka_unit_test(only_the_outages_of_healthy_hosts_count),
        cmocka_unit_test(a_repair_ends_with_the_last_entry_that_it_needs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
