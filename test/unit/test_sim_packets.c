/* How the emulator carries packets, keeps time, and answers the classes other than the SM's. */
#include <errno.h>

#include "core/base/random.h"
#include "test/support/ring_rig.h"

#define PLAIN ((struct sim_settings){0})
#define TO(node, ...) ((struct mad_address){.lid = LID_OF(node), __VA_ARGS__})

static const struct mad_address directed = {.lid = PERMISSIVE_LID};

static int ping(struct rig *rig, struct mad_address to)
{
    return rig_by_lid(rig, to, UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, UMAD_ATTR_CLASS_PORT_INFO, 0);
}

static int ping_by_smp(struct rig *rig, struct mad_address to)
{
    return rig_by_lid(rig, to, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO,
                      0);
}

static void directed_routes(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    struct umad_smp smp = rig_directed(rig, H1, UMAD_METHOD_GET, UMAD_SM_ATTR_NODE_INFO, 0);
    assert_int_equal(rig_send(rig, directed, &smp), 0);
    assert_true(be16toh(rig->inboxes[H0].mad.status) & UMAD_SMP_DIRECTION);
    assert_memory_equal(rig->inboxes[H0].mad.return_path + 1, ((uint8_t[]){HOST, PREVIOUS, 1}), 3);
    smp.initial_path[++smp.hop_cnt] = 1;
    assert_int_equal(rig_send(rig, directed, &smp), NO_REPLY);
    smp.initial_path[2] = RIG_PORTS + 1;
    assert_int_equal(rig_send(rig, directed, &smp), NO_REPLY);

    struct sim_packet packet = {directed, 0, (uint8_t *)&smp, sizeof smp};
    memset(smp.initial_path + 1, NEXT, MAX_HOPS);
    smp.hop_cnt = MAX_HOPS;
    assert_int_equal(rig_send(rig, directed, &smp), 0);
    smp.hop_cnt++;
    assert_int_equal(sim_send(rig->sim, rig->endports[H0], &packet), EINVAL);
    smp.hop_cnt = 1;
    smp.initial_path[1] = HOST;
    assert_int_equal(sim_send(rig->sim, rig->endports[H0], &packet), EINVAL);
    smp.dr_slid = htobe16(LID_OF(H0));
    assert_int_equal(rig_send(rig, TO(S3), &smp), 0);
    assert_int_equal(field_get64(rig->data, IB_NODE_GUID_F), 0x800);

    rig_command(rig, "cut h0");
    assert_int_equal(rig_get(rig, H0, UMAD_SM_ATTR_NODE_INFO, 0), 0);
    assert_int_equal(rig_get(rig, S0, UMAD_SM_ATTR_NODE_INFO, 0), NO_REPLY);
    rig_free(rig);
}

static void sm_info_goes_to_software(void **state)
{
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    assert_int_equal(rig_get(rig, H2, UMAD_SM_ATTR_SM_INFO, 0), NO_REPLY);
    struct umad_smp reply = rig->inboxes[H2].mad;
    reply.method = UMAD_METHOD_GET_RESP;
    reply.status = htobe16(UMAD_SMP_DIRECTION);
    struct sim_packet packet = {directed, 0, (uint8_t *)&reply, sizeof reply};
    assert_int_equal(sim_send(rig->sim, rig->endports[H2], &packet), 0);
    assert_int_equal(rig->inboxes[H0].packets, 1);
    rig->inboxes[H2].declines = true;
    assert_int_equal(rig_get(rig, H2, UMAD_SM_ATTR_SM_INFO, 0), UNSUPPORTED);
    rig_free(rig);
}

static void lid_routes_follow_the_tables(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    for (unsigned node = 0; node < RIG_NODES; node++)
        assert_int_equal(ping(rig, TO(node)), 0);
    rig_route(rig, S1, LID_OF(H3), HOST);
    assert_int_equal(ping_by_smp(rig, TO(H3)), NO_REPLY);
    rig_route(rig, S1, LID_OF(H3), NEXT);
    rig_set_switch(rig, S1, IB_SW_LINEAR_FDB_TOP_F, LID_OF(H2));
    assert_int_equal(ping(rig, TO(H3)), NO_REPLY);
    assert_int_equal(ping(rig, TO(H2)), 0);

    rig_command(rig, "flap h2");
    assert_int_equal(ping(rig, TO(H2)), NO_REPLY);
    assert_int_equal(ping_by_smp(rig, TO(H2)), 0);
    rig_set_port(rig, H2, 0, IB_PORT_STATE_F, PORT_ARMED);
    rig_set_port(rig, S2, HOST, IB_PORT_STATE_F, PORT_ARMED);
    rig_set_port(rig, S2, HOST, IB_PORT_STATE_F, PORT_ACTIVE);
    rig_prepare(rig, H2, 0);
    field_set(rig->data, IB_PORT_STATE_F, PORT_ACTIVE);
    struct umad_smp late = rig_directed(rig, H2, UMAD_METHOD_SET, UMAD_SM_ATTR_PORT_INFO, 0);
    assert_int_equal(ping(rig, TO(H2)), 0);
    assert_int_equal(rig_send(rig, directed, &late), REFUSED);
    rig_free(rig);
}

static void sl2vl_can_drop_an_sl(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    store64(rig->data, UINT64_C(0x0f37) << 48);
    assert_int_equal(rig_set(rig, S1, UMAD_SM_ATTR_SLVL_TABLE, 1 << 17 | NEXT), 0);
    assert_int_equal(ping(rig, TO(H2, .sl = 1)), NO_REPLY);
    assert_int_equal(ping(rig, TO(H2, .sl = 2)), 0);
    assert_int_equal(rig->inboxes[H0].last.address.sl, 2);
    assert_int_equal(ping(rig, TO(H2, .sl = 3)), NO_REPLY);
    assert_int_equal(ping(rig, TO(H1, .sl = 1)), 0);
    rig_free(rig);
}

static void partitions_are_enforced(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    const uint8_t *notice = rig->inboxes[H0].trap.data;
    rig_set_pkeys(rig, H0, 0, 0xffff, 0x8001, 0x0002);
    rig_set_pkeys(rig, H1, 0, 0x7fff, 0x0002, 0x0001);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 1)), 0);
    assert_int_equal(rig->inboxes[H0].last.address.pkey_index, 1);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 3)), NO_REPLY);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 2)), NO_REPLY);
    assert_int_equal(field_get(notice, IB_NOTICE_TRAP_NUMBER_F), 257);
    assert_int_equal(rig_port_field(rig, H1, 0, IB_PORT_PKEY_VIOL_F), 1);

    rig_set_pkeys(rig, S1, HOST, 0x7fff, 0x0002, 0x0001);
    rig_set_port(rig, S1, HOST, IB_PORT_PART_EN_INB_F, 1);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 1)), 0);
    rig_set_pkeys(rig, H1, 0, 0x7fff, 0x0002, 0x8001);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 1)), NO_REPLY);
    assert_int_equal(field_get(notice, IB_NOTICE_TRAP_NUMBER_F), 259);
    rig_set_port(rig, S1, HOST, IB_PORT_PART_EN_INB_F, 0);
    rig_set_port(rig, S1, HOST, IB_PORT_PART_EN_OUTB_F, 1);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 1)), 0);
    rig_set_pkeys(rig, S1, HOST, 0x7fff, 0, 0);
    assert_int_equal(ping(rig, TO(H1, .pkey_index = 1)), NO_REPLY);
    rig_free(rig);
}

static void long_messages_keep_their_address(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    uint8_t message[5000] = {1, UMAD_CLASS_SUBN_ADM, 2, UMAD_SA_METHOD_GET_TABLE_RESP};
    struct sim_packet packet = {TO(H3, .qp = 9, .has_grh = true, .traffic_class = 4), 1, message,
                                sizeof message};
    store64(packet.address.gid, DEFAULT_GID_PREFIX);
    store64(packet.address.gid + 8, 0x701);
    sim_send(rig->sim, rig->endports[H0], &packet);
    assert_int_equal(rig->inboxes[H3].packets, 0);
    store64(packet.address.gid + 8, 0x801);
    sim_send(rig->sim, rig->endports[H0], &packet);
    const struct sim_packet *got = &rig->inboxes[H3].last;
    assert_int_equal(got->length, sizeof message);
    assert_int_equal(got->local_qp, 9);
    assert_int_equal(got->address.lid, LID_OF(H0));
    assert_int_equal(got->address.traffic_class, 4);
    assert_int_equal(load64(got->address.gid + 8), 0x501);
    rig_free(rig);
}

static void a_busy_device_drops_what_its_queue_cannot_hold(void **state)
{
    struct rig *rig =
        rig_new(SPEED_EDR, (struct sim_settings){.service_time = MILLISECOND, .vl15_queue = 3});
    for (unsigned i = 0; i < 5; i++)
        assert_int_equal(rig_get(rig, S1, UMAD_SM_ATTR_NODE_INFO, 0), NO_REPLY);
    rig_get(rig, S2, UMAD_SM_ATTR_NODE_INFO, 0);
    rig_wait(rig, MILLISECOND);
    assert_int_equal(rig->inboxes[H0].packets, 2);
    rig_get(rig, S2, UMAD_SM_ATTR_NODE_INFO, 0);
    rig_command(rig, "reboot s2");
    rig_wait(rig, SECOND);
    assert_int_equal(rig->inboxes[H0].packets, 4);
    assert_int_equal(sim_counters(rig->sim).vl15_dropped, 2);
    rig_get(rig, S1, UMAD_SM_ATTR_NODE_INFO, 0);
    rig_free(rig);
}

struct alarm {
    struct sim_timer timer;
    int64_t when, *latest;
    unsigned fired;
    struct wakeup *wakeup;
};

static void note_alarm(struct sim_timer *timer)
{
    struct alarm *alarm = SIM_OWNER(timer, struct alarm, timer);
    assert_true(alarm->when >= *alarm->latest && alarm->when <= clock_now());
    *alarm->latest = alarm->when;
    alarm->fired++;
}

static void timers_fire_in_order(void **state)
{
    struct rig *rig = rig_new(SPEED_EDR, PLAIN);
    struct alarm alarms[200] = {0};
    int64_t latest = 0;
    uint64_t random = 1;
    for (unsigned i = 0; i < 2000; i++) {
        struct alarm *alarm = &alarms[random_below(&random, ARRAY_SIZE(alarms))];
        alarm->timer.fire = note_alarm;
        alarm->latest = &latest;
        alarm->when = i % 3 ? clock_now() + random_below(&random, 1000) : 0;
        if (alarm->when)
            sim_timer_start(rig->sim, &alarm->timer, alarm->when);
        else
            sim_timer_stop(rig->sim, &alarm->timer);
    }
    for (unsigned step = 0; step < 10; step++)
        rig_wait(rig, 100);
    for (size_t i = 0; i < ARRAY_SIZE(alarms); i++)
        assert_int_equal(alarms[i].fired, alarms[i].when != 0);
    rig_free(rig);
}

static void signal_wakeup(struct sim_timer *timer)
{
    wakeup_signal(SIM_OWNER(timer, struct alarm, timer)->wakeup);
}

static void the_thread_follows_a_warped_clock(void **state)
{
    struct fabric *fabric = fabric_new();
    struct sim *sim = sim_new(fabric, NULL);
    struct wakeup wakeup;
    wakeup_init(&wakeup);
    clock_freeze(false);
    struct alarm alarm = {.timer.fire = signal_wakeup, .wakeup = &wakeup};
    sim_timer_start(sim, &alarm.timer, clock_now() + 3600 * SECOND);
    clock_warp(3600 * SECOND);
    assert_true(wakeup_wait(&wakeup, clock_now() + 30 * SECOND));
    sim_free(sim);
    wakeup_destroy(&wakeup);
    fabric_free(fabric);
}

static int counters(struct rig *rig, unsigned node, unsigned port, uint16_t attribute,
                    uint16_t clear)
{
    memset(rig->data, 0, sizeof rig->data);
    field_set(rig->data, IB_PC_PORT_SELECT_F, port);
    field_set(rig->data, IB_PC_COUNTER_SELECT_F, clear);
    return rig_by_lid(rig, TO(node), UMAD_CLASS_PERF_MGMT,
                      clear ? UMAD_METHOD_SET : UMAD_METHOD_GET, attribute, 0);
}

static void port_counters_stick_sum_and_clear(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    rig_command(rig, "count s1[9] SymbolErrorCounter 70000");
    rig_command(rig, "count s1[9] PortXmitData 0x500000000");
    rig_command(rig, "count s1[9] PortRcvErrors 2");
    rig_command(rig, "count s1[8] PortRcvErrors 3");
    rig_command(rig, "flap h1");
    assert_int_equal(counters(rig, S1, 0xff, IB_GSI_PORT_COUNTERS, 0), 0);
    assert_int_equal(field_get(rig->data, IB_PC_ERR_SYM_F), 0xffff);
    assert_int_equal(field_get(rig->data, IB_PC_ERR_RCV_F), 5);
    assert_int_equal(field_get(rig->data, IB_PC_LINK_DOWNED_F), 1);
    assert_true(field_get(rig->data, IB_PC_RCV_PKTS_F) > 0);
    counters(rig, S1, 9, IB_GSI_PORT_COUNTERS, 1 << 12 | 1);
    assert_int_equal(field_get(rig->data, IB_PC_ERR_SYM_F), 0);
    assert_int_equal(field_get(rig->data, IB_PC_ERR_RCV_F), 2);
    counters(rig, S1, 9, IB_GSI_PORT_COUNTERS_EXT, 0);
    assert_int_equal(field_get64(rig->data, IB_PC_EXT_XMT_BYTES_F), 0x500000000);
    assert_int_equal(field_get64(rig->data, IB_PC_EXT_ERR_SYM_F), 70000);
    rig_command(rig, "quirk s1 linked-counters");
    counters(rig, S1, 9, IB_GSI_PORT_COUNTERS, 1 << 12);
    counters(rig, S1, 9, IB_GSI_PORT_COUNTERS_EXT, 0);
    assert_int_equal(field_get64(rig->data, IB_PC_EXT_XMT_BYTES_F), 0);
    assert_int_equal(counters(rig, H2, 0xff, IB_GSI_PORT_COUNTERS, 0), REFUSED);
    assert_int_equal(counters(rig, S1, RIG_PORTS + 1, IB_GSI_PORT_COUNTERS, 0), REFUSED);
    rig_free(rig);
}

static int congestion(struct rig *rig, unsigned node, uint8_t method, uint16_t attribute,
                      uint32_t block)
{
    return rig_by_lid(rig, TO(node), UMAD_CLASS_CONG_MGMT, method, attribute, block);
}

static void congestion_settings_are_kept(void **state)
{
    struct rig *rig = rig_new_active(SPEED_EDR, PLAIN);
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_GET, IB_CC_ATTR_CONGESTION_INFO, 0), 0);
    unsigned blocks = field_get(rig->data, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F);
    uint16_t table = IB_CC_ATTR_CONGESTION_CONTROL_TABLE;
    rig->data[9] = 42;
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_SET, table, blocks - 1), 0);
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_SET, table, blocks), REFUSED);
    assert_int_equal(congestion(rig, S1, UMAD_METHOD_SET, table, 0), UNSUPPORTED);
    rig->data[9] = 0;
    congestion(rig, H1, UMAD_METHOD_GET, table, blocks - 1);
    assert_int_equal(rig->data[9], 42);
    store64(rig->data, 77);
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_SET, IB_CC_ATTR_CONGESTION_KEY_INFO, 0), 0);
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_SET, table, 0), NO_REPLY);
    rig->mkey = 77;
    assert_int_equal(congestion(rig, H1, UMAD_METHOD_SET, table, 0), 0);
    rig_free(rig);
}

/* Under the sanitizers this shows that every index from the wire is bounded. */
static void random_requests_do_no_damage(void **state)
{
    static const uint8_t classes[] = {0x01, 0x81, 0x81, 0x04, 0x21};
    static const uint32_t modifier_masks[] = {0, 3, 0x30303, 0x1000001f, UINT32_MAX};
    struct rig *rig = NULL;
    uint64_t random = 1;
    unsigned accepted = 0;
    for (unsigned i = 0; i < 40000; i++) {
        if (i % 1000 == 0)
            rig = rig_new_active(i / 1000 % SPEED_COUNT, PLAIN);
        for (size_t at = 0; at < ATTRIBUTE_SIZE; at++)
            rig->data[at] = random_next(&random) & (i % 2 ? 0xff : 3);
        unsigned node = random_below(&random, RIG_NODES);
        struct umad_smp mad =
            rig_directed(rig, node, 1 + random_below(&random, 2), 0x10 + random_below(&random, 14),
                         random_next(&random) &
                             modifier_masks[random_below(&random, ARRAY_SIZE(modifier_masks))]);
        mad.mgmt_class = classes[random_below(&random, ARRAY_SIZE(classes))];
        mad.class_version = mad.mgmt_class == UMAD_CLASS_CONG_MGMT ? 2 : 1;
        accepted += !rig_send(rig, mad.mgmt_class == 0x81 ? directed : TO(node, .qp = 1), &mad);
        sim_clear_findings(rig->sim);
        if (i % 1000 == 999)
            rig_free(rig);
    }
    assert_true(accepted > 2000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(directed_routes),
        cmocka_unit_test(sm_info_goes_to_software),
        cmocka_unit_test(lid_routes_follow_the_tables),
        cmocka_unit_test(sl2vl_can_drop_an_sl),
        cmocka_unit_test(partitions_are_enforced),
        cmocka_unit_test(long_messages_keep_their_address),
        cmocka_unit_test(a_busy_device_drops_what_its_queue_cannot_hold),
        cmocka_unit_test(timers_fire_in_order),
        cmocka_unit_test(the_thread_follows_a_warped_clock),
        cmocka_unit_test(port_counters_stick_sum_and_clear),
        cmocka_unit_test(congestion_settings_are_kept),
        cmocka_unit_test(random_requests_do_no_damage),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
