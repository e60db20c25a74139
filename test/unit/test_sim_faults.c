/* Fault commands, scripts and quirks. */
#include <errno.h>
#include <unistd.h>

#include "test/support/ring_rig.h"
#include "test/support/scratch.h"

#define PLAIN ((struct sim_settings){0})
#define NODE_INFO UMAD_SM_ATTR_NODE_INFO

static void bad_commands_say_why_and_change_nothing(void **state)
{
    static const char *const cases[][2] = {
        {"", "missing"},
        {"cutt s1[1]", "nearest is \"cut\""},
        {"cut", "usage: cut LINK"},
        {"cut s9[1]", "no node has"},
        {"cut s1[21]", "no port 21"},
        {"cut s1[99999999999]", "no node has"},
        {"cut s1", "NODE[PORT]"},
        {"cut s1[9]", "no cable"},
        {"kill h1 now", "usage: kill NODE"},
        {"kill twin", "several nodes"},
        {"connect s1[9] s2[1]", "cut it first"},
        {"connect s1[9] s1[9]", "two different"},
        {"slow h1 3xSDR", "not a rate"},
        {"loss all 101", "percentage"},
        {"loss all nan", "percentage"},
        {"delay all 5", "with its unit"},
        {"after -1s kill h1", "with its unit"},
        {"after 1s kill h9", "no node has"},
        {"repeat 0 1s flap h1", "above 0"},
        {"quirk h1 silnt", "nearest is \"silent\""},
        {"capacity all mtu 4096", "from 1 to 5"},
        {"mkey h1 5 4", "from 0 to 3"},
        {"mkey s1[2] 5", "not an endport"},
        {"trap h1[2] 144", "no SM"},
    };
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "rename h2 twin");
    rig_command(rig, "rename h3 twin");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error error = {""};
        assert_int_not_equal(sim_command(rig->sim, &error, "%s", cases[i][0]), 0);
        if (!strstr(error.text, cases[i][1]))
            fail_msg("%s: %s", cases[i][0], error.text);
    }
    rig_wait(rig, 10 * SECOND);
    assert_int_equal(sim_check_fabric(rig->sim, rig->endports[H0], NULL), 0);
    assert_int_equal(rig_get(rig, H1, NODE_INFO, 0), 0);
    rig_free(rig);
}

static void nodes_go_by_name_description_or_guid(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "rename h1 \"node 7 HCA-1\"  # with trap 144");
    assert_int_equal(load16(rig->inboxes[H0].trap.data + 20), 1);
    const char *names[] = {"node 7 HCA-1", "node 7 HCA-1[1]", "H-0000000000000600", "0x600",
                           "0x601"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        assert_ptr_equal(sim_find_endport(rig->sim, names[i], NULL), rig->endports[H1]);
    assert_ptr_equal(sim_find_endport(rig->sim, "0x602", NULL), sim_port(rig->sim, H1, 2));
    assert_ptr_equal(sim_find_endport(rig->sim, NULL, NULL), rig->endports[H0]);
    rig_command(rig, "cut 'node 7 HCA-1'[1]");
    assert_int_equal(rig_state(rig, S1, HOST), PORT_DOWN);
    rig_free(rig);
}

static void cables_move_and_slow_down(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "cut h1");
    rig_command(rig, "connect s1[3] h2[2]");
    assert_int_equal(rig_get(rig, H1, NODE_INFO, 0), 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_PORT_GUID_F), 0x702);
    assert_int_equal(sim_port_status(rig->sim, sim_port(rig->sim, H2, 2)).rate.speed, SPEED_EDR);
    assert_int_equal(sim_command(rig->sim, NULL, "restore h1[1]"), ENOLINK);
    rig_command(rig, "slow h3 1xDDR");
    assert_int_equal(link_rate_mbps(sim_port_status(rig->sim, rig->endports[H3]).rate), 5000);
    rig_command(rig, "repeat 2 1s flap h3 100ms");
    for (unsigned step = 0; step < 30; step++, rig_wait(rig, 100 * MILLISECOND))
        assert_int_equal(rig_state(rig, H3, 1), step == 0 || step == 10 ? PORT_DOWN : PORT_INIT);
    rig_free(rig);
}

static void a_reboot_loses_all_state(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "reboot s2");
    assert_int_equal(rig_port_field(rig, S2, 0, IB_PORT_LID_F), 0);
    assert_int_equal(sim_lft(rig->sim, S2, LID_OF(H0)), NO_ROUTE);
    assert_int_equal(rig_state(rig, H2, 1), PORT_INIT);
    assert_int_equal(rig->inboxes[S2].changes & (SIM_CHANGE_REMOVED | SIM_CHANGE_ADDED),
                     SIM_CHANGE_REMOVED | SIM_CHANGE_ADDED);
    sim_set_is_sm(rig->sim, rig->endports[H1], true);
    rig_command(rig, "remove h1");
    assert_int_equal(rig->inboxes[H1].changes, SIM_CHANGE_REMOVED);
    assert_int_equal(sim_send(rig->sim, rig->endports[H1], &(struct sim_packet){0}), ENODEV);
    rig_command(rig, "revive h1");
    assert_false(rig_port_field(rig, H1, 0, IB_PORT_CAPMASK_F) & CAP_IS_SM);
    rig_command(rig, "clone h3 h1");
    rig_get(rig, H3, NODE_INFO, 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_PORT_GUID_F), 0x601);
    rig_command(rig, "guid h3 0x900");
    rig_command(rig, "capacity h3 pkeys 16");
    rig_get(rig, H3, NODE_INFO, 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_PORT_GUID_F), 0x901);
    assert_int_equal(field_get(rig->data, IB_NODE_PARTITION_CAP_F), 16);
    rig_free(rig);
}

static uint64_t losses_with_seed(uint64_t seed)
{
    struct rig *rig = rig_new(SPEED_EDR, (struct sim_settings){.seed = seed});
    rig_command(rig, "loss h1 30%");
    uint64_t lost = 0;
    for (unsigned i = 0; i < 64; i++) {
        lost = lost << 1 | (rig_get(rig, H1, NODE_INFO, 0) == NO_REPLY);
        assert_int_equal(rig_get(rig, H2, NODE_INFO, 0), 0);
    }
    assert_in_range(__builtin_popcountll(lost), 16, 48);
    rig_free(rig);
    return lost;
}

static void loss_delay_and_duplicates(void **state)
{
    assert_int_equal(losses_with_seed(1), losses_with_seed(1));
    assert_int_not_equal(losses_with_seed(1), losses_with_seed(2));
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    rig_command(rig, "delay all 5ms");
    rig_command(rig, "duplicate s1 100");
    rig_get(rig, S1, NODE_INFO, 0);
    rig_wait(rig, 5 * MILLISECOND);
    assert_int_equal(rig->inboxes[H0].packets, 0);
    rig_wait(rig, 5 * MILLISECOND);
    assert_int_equal(rig->inboxes[H0].packets, 4);
    rig_free(rig);
}

static void quirks_change_what_a_device_reports(void **state)
{
    static const struct {
        const char *command;
        unsigned node, attribute, modifier;
        enum MAD_FIELDS field;
        uint32_t value;
    } cases[] = {
        {"quirk h1 bad-lid", H1, UMAD_SM_ATTR_PORT_INFO, 0, IB_PORT_LID_F, 0xffff},
        {"quirk s1 bad-lft-top", S1, UMAD_SM_ATTR_SWITCH_INFO, 0, IB_SW_LINEAR_FDB_TOP_F, 0xc000},
        {"quirk s1 false-enforcement", S1, NODE_INFO, 0, IB_NODE_VENDORID_F, 0x5076},
        {"quirk all zero-caps", S1, UMAD_SM_ATTR_PORT_INFO, 1, IB_PORT_MTU_CAP_F, 0},
        {"quirk s1 bad-local-port", S1, NODE_INFO, 0, IB_NODE_LOCAL_PORT_F, 255},
        {"quirk s1 port0-down", S1, UMAD_SM_ATTR_PORT_INFO, 0, IB_PORT_STATE_F, PORT_DOWN},
        {"quirk h1 hides-extended", H1, UMAD_SM_ATTR_PORT_INFO, 0, IB_PORT_LINK_SPEED_EXT_ACTIVE_F,
         0},
    };
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        rig_get(rig, cases[i].node, cases[i].attribute, cases[i].modifier);
        assert_int_not_equal(field_get(rig->data, cases[i].field), cases[i].value);
        rig_command(rig, cases[i].command);
        rig_get(rig, cases[i].node, cases[i].attribute, cases[i].modifier);
        assert_int_equal(field_get(rig->data, cases[i].field), cases[i].value);
        rig_command(rig, "heal");
    }
    rig_command(rig, "quirk h1 zero-guid");
    rig_get(rig, H1, NODE_INFO, 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_GUID_F), 0);
    rig_free(rig);
}

static void quirks_change_what_a_device_does(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "quirk s1 silent");
    assert_int_equal(rig_get(rig, S1, NODE_INFO, 0), NO_REPLY);
    assert_int_equal(rig_get(rig, S2, NODE_INFO, 0), 0);
    rig_command(rig, "quirk s1 silent off");
    rig_command(rig, "quirk s1 ignores-sets");
    assert_int_equal(rig_set_switch(rig, S1, IB_SW_LIFE_TIME_F, 3), NO_REPLY);
    rig_command(rig, "quirk s2 refuses-mft-top");
    assert_int_equal(rig_set_switch(rig, S2, IB_SW_MCAST_FDB_TOP_F, FIRST_MLID), REFUSED);
    rig_command(rig, "quirk h1 sticky-reregister");
    rig_set_port(rig, H1, 0, IB_PORT_CLIENT_REREG_F, 1);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_CLIENT_REREG_F), 1);

    rig_command(rig, "quirk h2 no-change-trap");
    rig_command(rig, "quirk s3 no-traps");
    sim_set_is_sm(rig->sim, rig->endports[H2], true);
    rig_command(rig, "cut h3");
    assert_int_equal(rig->inboxes[H0].traps, 0);
    rig_command(rig, "quirk h0 trap-from-lid0");
    rig_command(rig, "trap h0 131");
    assert_int_equal(rig->inboxes[H0].traps, 1);
    assert_int_equal(rig->inboxes[H0].last.address.lid, 0);

    rig_command(rig, "quirk h2 no-congestion");
    assert_int_equal(rig_by_lid(rig, (struct mad_address){.lid = LID_OF(H2)}, UMAD_CLASS_CONG_MGMT,
                                UMAD_METHOD_GET, IB_CC_ATTR_CONGESTION_INFO, 0),
                     NO_REPLY);
    rig_command(rig, "quirk h2 no-sm-event");
    rig_command(rig, "quirk h2 keeps-prefix");
    rig_prepare(rig, H2, 0);
    field_set(rig->data, IB_PORT_SMLID_F, 77);
    field_set64(rig->data, IB_PORT_GID_PREFIX_F, 1);
    assert_int_equal(rig_set(rig, H2, UMAD_SM_ATTR_PORT_INFO, 0), 0);
    assert_int_equal(field_get64(rig->data, IB_PORT_GID_PREFIX_F), DEFAULT_GID_PREFIX);
    assert_int_equal(rig->inboxes[H2].changes, 0);
    rig_free(rig);
}

static int run_script(struct rig *rig, const char *text, struct error *error)
{
    return sim_script(rig->sim, scratch_file("script", "%s", text), error);
}

static void scripts_are_checked_whole_and_run_on_time(void **state)
{
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    struct error error;
    assert_int_equal(run_script(rig, "0 cut h2\n\n1s cut h7\n", &error), EINVAL);
    assert_non_null(strstr(error.text, ":3: no node has"));
    assert_int_equal(
        run_script(rig, "\xef\xbb\xbf# a test\r\n1.5s\trestore h1\r\n 20ms cut \"h1\"", &error), 0);
    rig_wait(rig, SECOND);
    assert_int_equal(rig_state(rig, H1, 1), PORT_DOWN);
    assert_int_equal(rig_state(rig, H2, 1), PORT_INIT);
    rig_wait(rig, SECOND);
    assert_int_equal(rig_state(rig, H1, 1), PORT_INIT);
    rig_command(rig, "after 1min kill h1");
    rig_free(rig);
}

static void random_faults_replay_and_spare_the_sm(void **state)
{
    struct rig *first = rig_new(SPEED_EDR, (struct sim_settings){.seed = 5});
    struct rig *second = rig_new(SPEED_EDR, (struct sim_settings){.seed = 5});
    unsigned kills = 0, revivals = 0;
    for (unsigned i = 0; i < 1000; i++) {
        char done[100], again[100];
        sim_random_fault(first->sim, done, sizeof done);
        sim_random_fault(second->sim, again, sizeof again);
        assert_string_equal(done, again);
        kills += !strncmp(done, "kill", 4);
        revivals += !strncmp(done, "revive", 6);
        assert_int_equal(rig_get(first, S0, NODE_INFO, 0), 0);
    }
    assert_true(kills > 50 && kills - revivals < RIG_NODES);
    rig_command(first, "heal");
    for (unsigned node = 0; node < RIG_NODES; node++)
        assert_int_equal(rig_get(first, node, NODE_INFO, 0), 0);
    rig_free(first);
    rig_free(second);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_commands_say_why_and_change_nothing),
        cmocka_unit_test(nodes_go_by_name_description_or_guid),
        cmocka_unit_test(cables_move_and_slow_down),
        cmocka_unit_test(a_reboot_loses_all_state),
        cmocka_unit_test(loss_delay_and_duplicates),
        cmocka_unit_test(quirks_change_what_a_device_reports),
        cmocka_unit_test(quirks_change_what_a_device_does),
        cmocka_unit_test(scripts_are_checked_whole_and_run_on_time),
        cmocka_unit_test(random_faults_replay_and_spare_the_sm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
