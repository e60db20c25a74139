/*
 * Devices that misbehave in ways that the emulator has no command for. A test stands between the
 * SM and its port, where it can lose or refuse a request and alter whatever comes back.
 */
#include <string.h>

#include "core/control/perfmgr/perfmgr.h"
#include "core/wire/field.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

#define HOST "node00005 HCA-1" /* on leaf003[1] */

/* A request's fate is one of these, or the status with which it is refused. */
enum { PASS = 0, LOSE = -1 };
enum { TRIES = 4, TRACKED_TIDS = 4096, REDIRECT_QP = 9, UNKNOWN_LID = 999 };

/* Both run under the emulator's lock, which also guards `count`. Either may be NULL. */
struct meddler {
    int (*judge)(struct mad *request);
    void (*alter)(struct mad *received);
};

static struct testbed *bed;
static struct test_sm *sm;
static struct meddler meddler;
static const char *victim; /* a node's name */
static atomic_uint count;
static const struct transport_ops *real_ops;
static uint16_t refusals[2][TRACKED_TIDS];

static uint16_t *refusal_of(const struct mad *mad)
{
    return &refusals[mad_class_is_smp(mad->header.mgmt_class)]
                    [be64toh(mad->header.tid) % TRACKED_TIDS];
}

static int send_meddled(struct transport *transport, const struct mad_address *to,
                        const void *message, size_t length, unsigned timeout_ms, unsigned retries)
{
    struct mad mad = {.address = *to};
    assert_true(length <= MAD_SIZE);
    memcpy(mad.bytes, message, length);
    sim_lock(bed->sim);
    int fate = meddler.judge ? meddler.judge(&mad) : PASS;
    if (timeout_ms)
        *refusal_of(&mad) = fate == LOSE ? PASS : fate;
    sim_unlock(bed->sim);
    if (fate == LOSE)
        return 0;
    /* What is refused must change nothing, yet needs a reply to carry the status. */
    if (fate != PASS)
        mad.header.method = UMAD_METHOD_GET;
    return real_ops->send(transport, &mad.address, mad.bytes, length, timeout_ms, retries);
}

static int receive_meddled(struct transport *transport, struct mad *mad, unsigned timeout_ms)
{
    int code = real_ops->receive(transport, mad, timeout_ms);
    if (code || mad->status)
        return code;
    sim_lock(bed->sim);
    if (mad->header.method == UMAD_METHOD_GET_RESP)
        mad->header.status |= htobe16(*refusal_of(mad));
    if (meddler.alter)
        meddler.alter(mad);
    sim_unlock(bed->sim);
    return 0;
}

static void interpose(struct transport *transport)
{
    static struct transport_ops ops;
    real_ops = transport->ops;
    ops = *real_ops;
    ops.send = send_meddled;
    ops.receive = receive_meddled;
    transport->ops = &ops;
}

static void meddle(const char *node, struct meddler how)
{
    sim_lock(bed->sim);
    victim = node;
    meddler = how;
    count = 0;
    sim_unlock(bed->sim);
}

static int lay_out(void **state)
{
    bed = testbed_new("fattree:4,2", NULL);
    bed->prepare = interpose;
    meddle(NULL, (struct meddler){0});
    return 0;
}

static int clear_away(void **state)
{
    testbed_free(bed);
    return 0;
}

#define START(...) testbed_await_up(bed, sm = testbed_start_sm(bed, NULL, __VA_ARGS__))

static void restart(const char *flag, const char *value)
{
    testbed_stop_sm(bed, sm);
    sm = testbed_start_sm(bed, NULL, flag, value, NULL);
}

/* Whether this is a directed SMP of that attribute, to or from the victim, or anyone if none. */
static bool concerns(const struct mad *mad, uint16_t attribute)
{
    if (mad->smp.mgmt_class != UMAD_CLASS_SUBN_DIRECTED_ROUTE ||
        be16toh(mad->smp.attr_id) != attribute)
        return false;
    struct sim_port *port = sim_find_endport(bed->sim, NULL, NULL);
    for (unsigned hop = 1; port && hop <= mad->smp.hop_cnt; hop++) {
        uint32_t node = sim_port_status(bed->sim, port).node;
        port = sim_port_status(bed->sim, sim_port(bed->sim, node, mad->smp.initial_path[hop])).peer;
    }
    return !victim ||
           (port && sim_port_status(bed->sim, port).node == testbed_port(bed, victim, 1).node);
}

static bool sets(const struct mad *mad, uint16_t attribute)
{
    return mad->smp.method == UMAD_METHOD_SET && concerns(mad, attribute);
}

static unsigned port_field(const char *node, unsigned number, enum MAD_FIELDS field)
{
    uint8_t info[ATTRIBUTE_SIZE];
    sim_port_info(bed->sim, sim_port(bed->sim, testbed_port(bed, node, number).node, number), info);
    return field_get(info, field);
}

static int lose_port_info(struct mad *request)
{
    return concerns(request, UMAD_SM_ATTR_PORT_INFO) ? LOSE : PASS;
}

static int lose_one_port_info(struct mad *request)
{
    return concerns(request, UMAD_SM_ATTR_PORT_INFO) && count++ < TRIES ? LOSE : PASS;
}

static void a_change_outlives_a_failed_read(void **state)
{
    testbed_fault(bed, "quirk all no-traps");
    START("-s", "1", NULL);
    meddle("leaf003", (struct meddler){lose_one_port_info});
    testbed_fault(bed, "cut leaf003[1]");
    testbed_pass(3 * SECOND);
    assert_true(count > TRIES);
    assert_int_equal(testbed_events(bed, "link-down", HOST), 1);
}

static void a_half_dead_switch_is_no_duplicate(void **state)
{
    meddle("spine002", (struct meddler){lose_port_info});
    sm = testbed_start_sm(bed, NULL, NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(testbed_events(bed, "set-aside", "GUID"), 0);
    assert_int_equal(testbed_events(bed, "set-aside", "does not answer"), 4);
    assert_int_equal(testbed_port(bed, "leaf004", 1).state, PORT_ACTIVE);
    meddle(NULL, (struct meddler){0});
    testbed_await_up(bed, sm);
}

static void show_no_vls(struct mad *reply)
{
    if (concerns(reply, UMAD_SM_ATTR_PORT_INFO))
        field_set(reply->smp.data, IB_PORT_OPER_VLS_F, 0);
}

static void a_port_that_shows_no_vls_runs_on_one(void **state)
{
    static const char *const victims[] = {"leaf003", HOST};
    for (size_t i = 0; i < ARRAY_SIZE(victims); i++) {
        lay_out(state);
        meddle(victims[i], (struct meddler){.alter = show_no_vls});
        assert_int_equal(START(NULL), 0);
        assert_int_equal(port_field(HOST, 1, IB_PORT_OPER_VLS_F), 1);
        assert_int_equal(port_field("leaf003", 1, IB_PORT_OPER_VLS_F), 1);
        assert_true(port_field("leaf004", 1, IB_PORT_OPER_VLS_F) > 1);
        uint64_t bounces = sim_counters(bed->sim).link_bounces;
        assert_in_range(bounces, 1, 2);
        restart(NULL, NULL);
        testbed_await_up(bed, sm);
        assert_int_equal(sim_counters(bed->sim).link_bounces, bounces);
        clear_away(state);
    }
}

static void show_one_port_down_once(struct mad *reply)
{
    if (concerns(reply, UMAD_SM_ATTR_PORT_INFO) && (be32toh(reply->smp.attr_mod) & 0xff) == 4 &&
        !count++)
        field_set(reply->smp.data, IB_PORT_STATE_F, PORT_DOWN);
}

static void a_link_may_come_up_between_the_reads_of_its_ends(void **state)
{
    meddle("spine002", (struct meddler){.alter = show_one_port_down_once});
    assert_int_equal(START(NULL), 0);
    assert_int_equal(testbed_port(bed, "spine002", 4).state, PORT_ACTIVE);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
}

/* The reply to each change of state shows the state before it. */
static int note_state_change(struct mad *request)
{
    if (concerns(request, UMAD_SM_ATTR_PORT_INFO))
        count = field_get(request->smp.data, IB_PORT_STATE_F);
    return PASS;
}

static void show_old_state(struct mad *reply)
{
    if (concerns(reply, UMAD_SM_ATTR_PORT_INFO) && count)
        field_set(reply->smp.data, IB_PORT_STATE_F, count - 1);
}

static void a_reply_may_lag_behind_the_state(void **state)
{
    meddle(HOST, (struct meddler){note_state_change, show_old_state});
    assert_int_equal(START(NULL), 0);
}

static int refuse_new_thresholds(struct mad *request)
{
    bool refuses = sets(request, UMAD_SM_ATTR_PORT_INFO) &&
                   field_get(request->smp.data, IB_PORT_OVERRUN_ERR_F) == 3;
    return refuses ? UMAD_STATUS_INVALID_ATTR_VALUE : PASS;
}

static void a_port_that_refuses_tuning_still_comes_up(void **state)
{
    meddle("leaf003", (struct meddler){refuse_new_thresholds});
    assert_int_equal(START("--overrun_errors_threshold", "3", NULL), 0);
    assert_int_equal(testbed_events(bed, "ignored-setting", "leaf003"), 4);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
    assert_int_equal(port_field("leaf003", 1, IB_PORT_PART_EN_INB_F), 1);
    assert_int_equal(port_field("leaf004", 1, IB_PORT_OVERRUN_ERR_F), 3);
}

static int be_busy_twice(struct mad *request)
{
    return sets(request, UMAD_SM_ATTR_PORT_INFO) && count++ < 2 ? UMAD_STATUS_BUSY : PASS;
}

static void a_busy_device_is_asked_again(void **state)
{
    meddle(HOST, (struct meddler){be_busy_twice});
    assert_in_range(START(NULL), 1, SECOND);
    assert_int_equal(testbed_events(bed, "set-aside", ""), 0);
}

static int lose_lid(struct mad *request)
{
    if (!sets(request, UMAD_SM_ATTR_PORT_INFO))
        return PASS;
    count = field_get(request->smp.data, IB_PORT_LID_F);
    return LOSE;
}

static int refuse_lid(struct mad *request)
{
    return lose_lid(request) == LOSE ? UMAD_STATUS_INVALID_ATTR_VALUE : PASS;
}

static void echo_refused_lid(struct mad *reply)
{
    if (concerns(reply, UMAD_SM_ATTR_PORT_INFO) && *refusal_of(reply))
        field_set(reply->smp.data, IB_PORT_LID_F, count);
}

static void a_lid_is_routed_only_once_it_is_taken(void **state)
{
    static const struct meddler ways[] = {{lose_lid}, {refuse_lid, echo_refused_lid}};
    for (size_t i = 0; i < ARRAY_SIZE(ways); i++) {
        lay_out(state);
        meddle(HOST, ways[i]);
        sm = testbed_start_sm(bed, NULL, NULL);
        AWAIT(testbed_status(sm).subnet_up);
        unsigned lid = count;
        assert_int_equal(sim_lft(bed->sim, testbed_port(bed, "leaf003", 0).node, lid), NO_ROUTE);
        meddle(NULL, (struct meddler){0});
        testbed_await_up(bed, sm);
        assert_int_equal(testbed_port(bed, HOST, 1).lid, lid);
        clear_away(state);
    }
}

static int lose_pkey_reads(struct mad *request)
{
    count += sets(request, UMAD_SM_ATTR_PKEY_TABLE);
    return concerns(request, UMAD_SM_ATTR_PKEY_TABLE) ? LOSE : PASS;
}

static void an_unread_pkey_table_is_not_written(void **state)
{
    meddle(HOST, (struct meddler){lose_pkey_reads});
    sm = testbed_start_sm(bed, NULL, NULL);
    AWAIT(testbed_status(sm).subnet_up);
    assert_int_equal(count, 0);
    assert_int_equal(testbed_port(bed, HOST, 1).state, PORT_INIT);
}

static uint16_t lost_attribute;

static int lose_attribute(struct mad *request)
{
    return concerns(request, lost_attribute) ? LOSE : PASS;
}

static int refuse_attribute(struct mad *request)
{
    return concerns(request, lost_attribute) ? UMAD_STATUS_ATTR_NOT_SUPPORTED : PASS;
}

static void no_attribute_that_one_device_lacks_stalls_the_rest(void **state)
{
    static const uint16_t attributes[] = {UMAD_SM_ATTR_NODE_DESC,  UMAD_SM_ATTR_SWITCH_INFO,
                                          UMAD_SM_ATTR_PORT_INFO,  UMAD_SM_ATTR_PKEY_TABLE,
                                          UMAD_SM_ATTR_SLVL_TABLE, UMAD_SM_ATTR_VL_ARB_TABLE,
                                          UMAD_SM_ATTR_LINEAR_FT};
    for (size_t i = 0; i < 4 * ARRAY_SIZE(attributes); i++) {
        lay_out(state);
        lost_attribute = attributes[i / 4];
        meddle(i & 2 ? HOST : "leaf003",
               (struct meddler){i & 1 ? lose_attribute : refuse_attribute});
        /* With this LMC a switch has more blocks to take than may be in flight to one device. */
        sm = testbed_start_sm(bed, NULL, "-Q", "-l", "6", "-t", "40", "--retries", "1", NULL);
        AWAIT(testbed_status(sm).subnet_up);
        assert_int_equal(testbed_port(bed, "leaf004", 1).state, PORT_ACTIVE);
        clear_away(state);
    }
}

static int lose_one_switch_setting(struct mad *request)
{
    return sets(request, UMAD_SM_ATTR_SWITCH_INFO) && count++ < TRIES ? LOSE : PASS;
}

static void a_lost_switch_setting_is_sent_again(void **state)
{
    START(NULL);
    testbed_pass(SECOND);
    meddle("leaf003", (struct meddler){lose_one_switch_setting});
    restart("--packet_life_time", "17");
    testbed_await_up(bed, sm);
    const struct map *map = map_hold(sm_maps(sm->sm));
    FOR_EACH_SWITCH(node, map)
        assert_int_equal(field_get(node->switch_info, IB_SW_LIFE_TIME_F), 17);
    shared_unref(map);
    assert_true(count > TRIES);
}

static void an_adapter_reset_is_mended_with_no_periodic_sweep(void **state)
{
    START("-s", "0", NULL);
    testbed_fault(bed, "reboot \"node00001 HCA-1\"");
    assert_in_range(testbed_await_up(bed, sm), 0, 3 * SECOND);
}

static void disguise_traps(struct mad *received)
{
    if (received->smp.method == UMAD_METHOD_TRAP)
        received->address.lid = UNKNOWN_LID;
}

static int count_represses(struct mad *request)
{
    count += request->smp.method == UMAD_METHOD_TRAP_REPRESS && request->address.lid == UNKNOWN_LID;
    return PASS;
}

static void a_trap_from_a_stranger_is_repressed_and_heeded(void **state)
{
    START(NULL);
    meddle(NULL, (struct meddler){count_represses, disguise_traps});
    testbed_fault(bed, "cut leaf003[1]");
    testbed_quiesce();
    assert_int_equal(count, 1);
    assert_int_equal(testbed_events(bed, "link-down", HOST), 1);
}

static void a_babbling_host_is_disabled_at_its_switch(void **state)
{
    START("--babbling_port_policy", NULL);
    for (unsigned i = 0; i < 250; i++) {
        testbed_fault(bed, "trap \"" HOST "\" 131");
        testbed_quiesce();
    }
    assert_int_equal(testbed_port(bed, "leaf003", 1).physical_state, PHYSICAL_DISABLED);
    assert_int_not_equal(testbed_port(bed, HOST, 1).physical_state, PHYSICAL_DISABLED);
}

static void a_sweep_finds_a_name_that_no_trap_told_of(void **state)
{
    testbed_fault(bed, "quirk all no-change-trap");
    START(NULL);
    uint64_t guid = testbed_port(bed, HOST, 1).guid;
    testbed_fault(bed, "rename \"" HOST "\" late");
    assert_int_equal(sm_order(sm->sm, &(struct sm_order){.kind = ORDER_SWEEP}, NULL), 0);
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_string_equal(map_node(map, map_find_port(map, guid).node)->description, "late");
    shared_unref(map);
}

static void hosts_reregister_once_with_a_new_master(void **state)
{
    testbed_fault(bed, "quirk all sticky-reregister");
    START(NULL);
    assert_int_equal(sim_counters(bed->sim).reregistrations, 8);
    testbed_stop_sm(bed, sm);
    testbed_await_up(bed, testbed_start_sm(bed, HOST, "--subnet_timeout", "17", NULL));
    assert_int_equal(sim_counters(bed->sim).reregistrations, 16);
}

static void qos_tables_wait_for_the_link(void **state)
{
    testbed_fault(bed, "cut leaf003[1]");
    START("-Q", NULL);
    uint64_t before = sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_VL_ARB_TABLE];
    testbed_fault(bed, "restore leaf003[1]");
    testbed_await_up(bed, sm);
    assert_true(sim_counters(bed->sim).sets_of[UMAD_SM_ATTR_VL_ARB_TABLE] > before);
}

static bool asks_for_counters(const struct mad *mad)
{
    return mad->header.mgmt_class == UMAD_CLASS_PERF_MGMT &&
           mad->address.lid == testbed_port(bed, victim, 0).lid;
}

static int redirect(struct mad *request)
{
    if (!asks_for_counters(request))
        return PASS;
    if (request->address.qp != REDIRECT_QP)
        return UMAD_STATUS_REDIRECT;
    request->address.qp = 1;
    count++;
    return PASS;
}

static void say_where_to(struct mad *reply)
{
    if (!asks_for_counters(reply) || !reply->header.status)
        return;
    uint8_t *info = reply->bytes + IB_PC_DATA_OFFS;
    field_set(info, IB_CPI_REDIRECT_LID_F, reply->address.lid);
    field_set(info, IB_CPI_REDIRECT_QP_F, REDIRECT_QP);
    field_set(info, IB_CPI_REDIRECT_PKEY_F, DEFAULT_PKEY | PKEY_FULL);
}

static int redirect_for_ever(struct mad *request)
{
    return redirect(request) || asks_for_counters(request) ? UMAD_STATUS_REDIRECT : PASS;
}

static int refuse_second_port(struct mad *request)
{
    bool refuses = asks_for_counters(request) &&
                   field_get(request->bytes + IB_PC_DATA_OFFS, IB_PC_PORT_SELECT_F) == 2;
    return refuses ? UMAD_STATUS_INVALID_ATTR_VALUE : PASS;
}

static void counters_are_read_past_redirections_and_refusals(void **state)
{
    static const struct {
        struct meddler agent;
        unsigned ports, failed_devices;
    } cases[] = {
        {{redirect, say_where_to}, 32, 0},
        {{redirect_for_ever, say_where_to}, 28, 1},
        {{refuse_second_port}, 31, 1},
    };
    START(NULL);
    struct perfmgr *perfmgr = perfmgr_start(sm->sm, NULL, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        meddle("leaf003", cases[i].agent);
        assert_int_equal(perfmgr_pass(perfmgr, NULL), 0);
        assert_int_equal(perfmgr_read_summary(perfmgr).ports, cases[i].ports);
        assert_int_equal(perfmgr_read_summary(perfmgr).failed_devices, cases[i].failed_devices);
    }
    perfmgr_stop(perfmgr);
}

int main(int argc, char **argv)
{
#define ON_A_TREE(test) cmocka_unit_test_setup_teardown(test, lay_out, clear_away)
    const struct CMUnitTest tests[] = {
        ON_A_TREE(a_change_outlives_a_failed_read),
        ON_A_TREE(a_half_dead_switch_is_no_duplicate),
        cmocka_unit_test(a_port_that_shows_no_vls_runs_on_one),
        ON_A_TREE(a_link_may_come_up_between_the_reads_of_its_ends),
        ON_A_TREE(a_reply_may_lag_behind_the_state),
        ON_A_TREE(a_port_that_refuses_tuning_still_comes_up),
        ON_A_TREE(a_busy_device_is_asked_again),
        cmocka_unit_test(a_lid_is_routed_only_once_it_is_taken),
        ON_A_TREE(an_unread_pkey_table_is_not_written),
        cmocka_unit_test(no_attribute_that_one_device_lacks_stalls_the_rest),
        ON_A_TREE(a_lost_switch_setting_is_sent_again),
        ON_A_TREE(an_adapter_reset_is_mended_with_no_periodic_sweep),
        ON_A_TREE(a_trap_from_a_stranger_is_repressed_and_heeded),
        ON_A_TREE(a_babbling_host_is_disabled_at_its_switch),
        ON_A_TREE(a_sweep_finds_a_name_that_no_trap_told_of),
        ON_A_TREE(hosts_reregister_once_with_a_new_master),
        ON_A_TREE(qos_tables_wait_for_the_link),
        ON_A_TREE(counters_are_read_past_redirections_and_refusals),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
