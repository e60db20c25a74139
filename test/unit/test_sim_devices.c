/* The rules that emulated devices apply to SMPs. */
#include "test/support/ring_rig.h"

#define PLAIN ((struct sim_settings){0})
#define PORT_INFO UMAD_SM_ATTR_PORT_INFO

static void a_fabric_starts_cold(void **state)
{
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    assert_int_equal(rig_port_field(rig, H2, 0, IB_PORT_STATE_F), PORT_INIT);
    assert_int_equal(field_get(rig->data, IB_PORT_LID_F), 0);
    assert_int_equal(field_get(rig->data, IB_PORT_PHYS_STATE_F), PHYSICAL_UP);
    assert_int_equal(rig_port_field(rig, S1, 9, IB_PORT_STATE_F), PORT_DOWN);
    assert_int_equal(field_get(rig->data, IB_PORT_CAPMASK_F), 0);
    assert_int_equal(rig_get(rig, S1, UMAD_SM_ATTR_LINEAR_FT, 767), 0);
    assert_int_equal(rig->data[63], NO_ROUTE);
    assert_int_equal(rig_get(rig, H2, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_PORT_GUID_F), 0x701);
    assert_int_equal(rig_get(rig, S2, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(field_get(rig->data, IB_NODE_LOCAL_PORT_F), PREVIOUS);
    assert_int_equal(field_get(rig->data, IB_NODE_NPORTS_F), RIG_PORTS);
    rig_free(rig);

    rig = rig_new(SPEED_EDR, (struct sim_settings){.recorded_lids = true});
    assert_int_equal(rig_port_field(rig, H2, 0, IB_PORT_LID_F), 102);
    rig_free(rig);
}

static void bad_fields_refuse_the_whole_set(void **state)
{
    static const struct {
        unsigned node, port;
        enum MAD_FIELDS field;
        uint32_t value;
    } cases[] = {
        {H1, 0, IB_PORT_LID_F, 0},
        {H1, 0, IB_PORT_LID_F, FIRST_MLID},
        {S1, 0, IB_PORT_SMLID_F, 0},
        {H1, 0, IB_PORT_STATE_F, PORT_INIT},
        {H1, 0, IB_PORT_STATE_F, PORT_ACTIVE},
        {H1, 0, IB_PORT_PHYS_STATE_F, PHYSICAL_UP},
        {H1, 0, IB_PORT_NEIGHBOR_MTU_F, 0},
        {H1, 0, IB_PORT_NEIGHBOR_MTU_F, 6},
        {H1, 0, IB_PORT_OPER_VLS_F, 4},
        {H1, 0, IB_PORT_LINK_WIDTH_ENABLED_F, 8},
        {H1, 0, IB_PORT_LINK_SPEED_ENABLED_F, 8},
        {H1, 0, IB_PORT_LINK_DOWN_DEF_F, 3},
        {H1, MODIFIER_EXTENDED_SPEEDS, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 4},
        {S1, 0, IB_PORT_STATE_F, PORT_ARMED},
        {S1, 0, IB_PORT_LMC_F, 1},
        {S1, 9, IB_PORT_STATE_F, PORT_ARMED},
    };
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        unsigned node = cases[i].node, port = cases[i].port;
        assert_int_equal(rig_set_port(rig, node, port, cases[i].field, cases[i].value), REFUSED);
        assert_finding(rig, "refused-set");
        assert_int_equal(rig_port_field(rig, node, 0, IB_PORT_SMLID_F), 0);
    }
    rig_prepare(rig, H1, 0);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ARMED);
    field_set(rig->data, IB_PORT_PHYS_STATE_F, PHYSICAL_POLLING);
    assert_int_equal(rig_set(rig, H1, PORT_INFO, 0), REFUSED);
    assert_finding(rig, "refused-set");
    rig_free(rig);
}

static void no_op_values_change_nothing(void **state)
{
    static const enum MAD_FIELDS fields[] = {IB_PORT_LINK_WIDTH_ENABLED_F,
                                             IB_PORT_LINK_SPEED_ENABLED_F,
                                             IB_PORT_OPER_VLS_F,
                                             IB_PORT_LINK_DOWN_DEF_F,
                                             IB_PORT_CAPMASK_F,
                                             IB_PORT_MTU_CAP_F,
                                             IB_PORT_LINK_SPEED_EXT_ENABLED_F};
    struct rig *rig = rig_new_active(SPEED_HDR, PLAIN);
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint32_t before = rig_port_field(rig, H1, 0, fields[i]);
        assert_int_not_equal(before, 0);
        assert_int_equal(rig_set_port(rig, H1, MODIFIER_EXTENDED_SPEEDS, fields[i], 0), 0);
        assert_int_equal(field_get(rig->data, fields[i]), before);
    }
    assert_int_equal(rig_state(rig, H1, 1), PORT_ACTIVE);
    assert_int_equal(rig->inboxes[H1].changes, 0);
    rig_free(rig);
}

static void links_bounce_and_stay_disabled(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    assert_int_equal(rig_set_port(rig, H1, 0, IB_PORT_NEIGHBOR_MTU_F, 4), 0);
    assert_int_equal(rig_state(rig, H1, 1), PORT_INIT);
    assert_int_equal(rig_state(rig, S1, HOST), PORT_INIT);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_LID_F), LID_OF(H1));
    assert_int_equal(rig_set_port(rig, H1, 0, IB_PORT_NEIGHBOR_MTU_F, 5), 0);
    assert_int_equal(sim_counters(rig->sim).link_bounces, 1);

    rig_command(rig, "training 10ms");
    assert_int_equal(rig_set_port(rig, S2, HOST, IB_PORT_STATE_F, PORT_DOWN), 0);
    assert_int_equal(rig_get(rig, H2, PORT_INFO, 0), NO_REPLY);
    rig_wait(rig, 10 * MILLISECOND);
    assert_int_equal(rig_state(rig, H2, 1), PORT_INIT);

    assert_int_equal(rig_set_port(rig, S3, HOST, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED), 0);
    rig_command(rig, "reboot h3");
    rig_wait(rig, SECOND);
    assert_int_equal(rig_state(rig, H3, 1), PORT_DOWN);
    assert_int_equal(rig_set_port(rig, S3, HOST, IB_PORT_PHYS_STATE_F, PHYSICAL_POLLING), 0);
    rig_wait(rig, SECOND);
    assert_int_equal(rig_state(rig, H3, 1), PORT_INIT);
    rig_free(rig);
}

static void every_speed_shows_with_its_capabilities(void **state)
{
    for (enum speed speed = 0; speed < SPEED_COUNT; speed++) {
        struct rig *rig = rig_new(speed, PLAIN);
        int status = rig_get(rig, H1, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, 1);
        assert_int_equal(status, speed >= SPEED_FDR10 ? 0 : UNSUPPORTED);
        bool fdr10 = !status && field_get(rig->data, IB_MLNX_EXT_PORT_LINK_SPEED_ACTIVE_F);
        assert_int_equal(rig_get(rig, H1, PORT_INFO, MODIFIER_EXTENDED_SPEEDS | 1),
                         speed >= SPEED_FDR ? 0 : REFUSED);
        uint32_t mask = rig_port_field(rig, H1, 1, IB_PORT_CAPMASK_F);
        uint16_t mask2 = mask & CAP_MASK2 ? field_get(rig->data, IB_PORT_CAPMASK2_F) : 0;
        assert_int_equal(link_rate_active(rig->data, mask, mask2, fdr10).speed, speed);
        assert_int_equal(!!(mask2 & CAP2_HDR), speed >= SPEED_HDR);
        assert_int_equal(!!(mask2 & CAP2_NDR), speed >= SPEED_NDR);
        rig_free(rig);
    }
}

static enum speed speed_after_training(struct rig *rig)
{
    rig_command(rig, "flap h1");
    return sim_port_status(rig->sim, rig->endports[H1]).rate.speed;
}

static void enabled_speeds_act_at_the_next_training(void **state)
{
    struct rig *rig = rig_new(SPEED_FDR, PLAIN);
    assert_int_equal(rig_set_port(rig, H1, 0, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 30), 0);
    assert_int_equal(speed_after_training(rig), SPEED_FDR);
    rig_set_port(rig, H1, MODIFIER_EXTENDED_SPEEDS, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 30);
    assert_int_equal(field_get(rig->data, IB_PORT_LINK_SPEED_EXT_ACTIVE_F), 1);
    assert_int_equal(speed_after_training(rig), SPEED_FDR10);
    memset(rig->data, 0, sizeof rig->data);
    field_set(rig->data, IB_MLNX_EXT_PORT_STATE_CHG_ENABLE_F, 1);
    assert_int_equal(rig_set(rig, S1, UMAD_SM_ATTR_MLNX_EXT_PORT_INFO, HOST), 0);
    assert_int_equal(speed_after_training(rig), SPEED_QDR);
    rig_set_port(rig, S1, HOST, IB_PORT_LINK_WIDTH_ENABLED_F, 1);
    rig_set_port(rig, S1, HOST, IB_PORT_LINK_SPEED_ENABLED_F, 3);
    assert_int_equal(speed_after_training(rig), SPEED_DDR);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_LINK_WIDTH_ACTIVE_F), 1);
    rig_free(rig);
}

static void mkey_levels_and_leases(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    for (unsigned level = 0; level <= 3; level++) {
        rig->mkey = 0xbeef;
        rig_prepare(rig, H1, 0);
        field_set64(rig->data, IB_PORT_MKEY_F, 0xbeef);
        field_set(rig->data, IB_PORT_MKEY_PROT_BITS_F, level);
        field_set(rig->data, IB_PORT_MKEY_LEASE_F, 60);
        field_set(rig->data, IB_PORT_MKEY_VIOL_F, 0);
        assert_int_equal(rig_set(rig, H1, PORT_INFO, 0), 0);
        rig->mkey = 1;
        assert_int_equal(rig_set(rig, H1, PORT_INFO, 0), NO_REPLY);
        assert_int_equal(rig_get(rig, H1, PORT_INFO, 0), level < 2 ? 0 : NO_REPLY);
        if (level < 2)
            assert_int_equal(field_get64(rig->data, IB_PORT_MKEY_F), level ? 0 : 0xbeef);
    }
    assert_int_equal(field_get(rig->inboxes[H0].trap.data, IB_NOTICE_TRAP_NUMBER_F), 256);
    rig_wait(rig, 59 * SECOND);
    rig->mkey = 0xbeef;
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_MKEY_VIOL_F), 2);
    rig->mkey = 1;
    rig_wait(rig, 100 * SECOND);
    assert_int_equal(rig_get(rig, H1, PORT_INFO, 0), NO_REPLY);
    rig_wait(rig, 59 * SECOND);
    assert_int_equal(rig_get(rig, H1, PORT_INFO, 0), NO_REPLY);
    rig_wait(rig, SECOND);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_MKEY_PROT_BITS_F), 0);
    assert_int_equal(field_get64(rig->data, IB_PORT_MKEY_F), 0xbeef);
    rig_free(rig);
}

static void tables_end_at_their_capacity(void **state)
{
    static const struct {
        unsigned node;
        uint16_t attribute;
        uint32_t last, beyond;
    } cases[] = {
        {S1, UMAD_SM_ATTR_LINEAR_FT, 767, 768},
        {S1, UMAD_SM_ATTR_MCAST_FT, 127, 128},
        {S1, UMAD_SM_ATTR_MCAST_FT, 1 << 28, 2 << 28},
        {H1, UMAD_SM_ATTR_PKEY_TABLE, 3, 4},
        {S1, UMAD_SM_ATTR_PKEY_TABLE, HOST << 16, HOST << 16 | 1},
        {S1, UMAD_SM_ATTR_PKEY_TABLE, RIG_PORTS << 16, (RIG_PORTS + 1) << 16},
        {H1, UMAD_SM_ATTR_GUID_INFO, 15, 16},
        {S1, UMAD_SM_ATTR_SLVL_TABLE, RIG_PORTS << 8 | 1, (RIG_PORTS + 1) << 8 | 1},
        {S1, UMAD_SM_ATTR_VL_ARB_TABLE, 3 << 16 | 1, 4 << 16 | 1},
        {S1, UMAD_SM_ATTR_VL_ARB_TABLE, 1 << 16 | 1, 1 << 16},
    };
    struct rig *rig = rig_new(SPEED_QDR, PLAIN);
    rig_command(rig, "quirk all hides-above-top off");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        memset(rig->data, 0, sizeof rig->data);
        rig->data[1] = 5;
        assert_int_equal(rig_set(rig, cases[i].node, cases[i].attribute, cases[i].last), 0);
        rig->data[1] = 0;
        assert_int_equal(rig_get(rig, cases[i].node, cases[i].attribute, cases[i].last), 0);
        assert_int_equal(rig->data[1], 5);
        assert_no_finding(rig);
        assert_int_equal(rig_set(rig, cases[i].node, cases[i].attribute, cases[i].beyond), REFUSED);
        assert_finding(rig, "refused-set");
    }
    assert_int_equal(rig_set_switch(rig, S1, IB_SW_LINEAR_FDB_TOP_F, 0xc000), REFUSED);
    assert_finding(rig, "refused-set");
    assert_int_equal(rig_set_switch(rig, S1, IB_SW_MCAST_FDB_TOP_F, 0xd000), REFUSED);
    assert_finding(rig, "refused-set");
    assert_int_equal(rig_set(rig, H1, UMAD_SM_ATTR_NODE_INFO, 0), UNSUPPORTED);
    assert_finding(rig, "refused-set");
    assert_int_equal(rig_get(rig, H1, UMAD_SM_ATTR_SWITCH_INFO, 0), UNSUPPORTED);
    rig_free(rig);
}

static void hosts_hear_of_changes(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    struct inbox *inbox = &rig->inboxes[H1];
    rig_set_port(rig, H1, 0, IB_PORT_CLIENT_REREG_F, 1);
    assert_int_equal(field_get(rig->data, IB_PORT_CLIENT_REREG_F), 1);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_CLIENT_REREG_F), 0);
    assert_int_equal(inbox->changes, SIM_CHANGE_REREGISTER);
    inbox->changes = 0;
    rig_set_port(rig, H1, 0, IB_PORT_SMLID_F, 9);
    rig_set_pkeys(rig, H1, 0, 0xffff, 0x8001, 0);
    assert_int_equal(inbox->changes, SIM_CHANGE_SM | SIM_CHANGE_PKEYS);
    assert_int_equal(sim_port_pkey(rig->sim, rig->endports[H1], 1), 0x8001);
    memset(rig->data, 7, sizeof rig->data);
    rig_set(rig, H1, UMAD_SM_ATTR_GUID_INFO, 0);
    assert_true(inbox->changes & SIM_CHANGE_GIDS);
    assert_int_equal(sim_port_guid(rig->sim, rig->endports[H1], 0), 0x601);
    assert_int_equal(sim_port_guid(rig->sim, rig->endports[H1], 1), 0x0707070707070707);
    rig_free(rig);
}

static void repress(struct rig *rig, struct umad_smp trap)
{
    trap.method = UMAD_METHOD_TRAP_REPRESS;
    trap.mkey = htobe64(rig->mkey);
    rig_send(rig, (struct mad_address){.lid = field_get(trap.data, IB_NOTICE_ISSUER_LID_F)}, &trap);
}

static unsigned traps_after(struct rig *rig, int64_t duration)
{
    unsigned before = rig->inboxes[H0].traps;
    rig_wait(rig, duration);
    return rig->inboxes[H0].traps - before;
}

static void traps_repeat_until_repressed(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    struct inbox *sm = &rig->inboxes[H0];
    rig_set_switch(rig, S1, IB_SW_STATE_CHANGE_F, 1);
    assert_int_equal(field_get(rig->data, IB_SW_STATE_CHANGE_F), 0);
    rig_command(rig, "cut h1");
    assert_int_equal(sm->traps, 1);
    assert_int_equal(field_get(sm->trap.data, IB_NOTICE_TRAP_NUMBER_F), 128);
    assert_int_equal(field_get(sm->trap.data, IB_NOTICE_DATA_LID_F), LID_OF(S1));
    rig_set_switch(rig, S1, IB_SW_LIFE_TIME_F, 18);
    assert_int_equal(field_get(rig->data, IB_SW_STATE_CHANGE_F), 1);
    assert_int_equal(traps_after(rig, SECOND), 1);

    struct umad_smp older = sm->trap;
    rig_command(rig, "restore h1");
    repress(rig, older);
    assert_int_equal(traps_after(rig, SECOND), 1);
    rig_command(rig, "mkey s1 7 0");
    repress(rig, sm->trap);
    assert_int_equal(traps_after(rig, SECOND), 1);
    rig->mkey = 7;
    repress(rig, sm->trap);
    assert_int_equal(traps_after(rig, 60 * SECOND), 0);

    sim_set_is_sm(rig->sim, rig->endports[H2], true);
    assert_int_equal(field_get(sm->trap.data, IB_NOTICE_TRAP_NUMBER_F), 144);
    assert_true(field_get(sm->trap.data, IB_NOTICE_DATA_144_CAPMASK_F) & CAP_IS_SM);
    rig_free(rig);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_fabric_starts_cold),
        cmocka_unit_test(bad_fields_refuse_the_whole_set),
        cmocka_unit_test(no_op_values_change_nothing),
        cmocka_unit_test(links_bounce_and_stay_disabled),
        cmocka_unit_test(every_speed_shows_with_its_capabilities),
        cmocka_unit_test(enabled_speeds_act_at_the_next_training),
        cmocka_unit_test(mkey_levels_and_leases),
        cmocka_unit_test(tables_end_at_their_capacity),
        cmocka_unit_test(hosts_hear_of_changes),
        cmocka_unit_test(traps_repeat_until_repressed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
