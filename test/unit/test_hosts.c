/* The emulated Linux hosts, against an SA played by hand, on a clock that is frozen. */
#include <infiniband/umad_sa_mcm.h>

#include "core/wire/field.h"
#include "test/support/two_hosts.h"
#include "test/support/unit.h"

enum { BROADCAST = 0x10083, GROUP = 0x173f7, PATH = 0x340c, REFUSAL = 0x0200, SILENCE = -1 };

static struct two_hosts net;

static int set_up(void **state)
{
    (void)state;
    clock_freeze(true);
    two_hosts_start(&net, &(struct simulation_settings){.sim.manual_time = true,
                                                        .hosts = {.ipv6 = true, .paths = 2}});
    claim_quietly(net.sm);
    hosts_start(net.simulation->hosts);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    two_hosts_stop(&net);
    return 0;
}

struct seen {
    unsigned broadcasts, groups, paths;
};

/* Answers all that comes within `duration`, and counts what "host" asked. */
static struct seen play_sa(int64_t duration, int broadcast_status)
{
    struct seen seen = {0};
    struct mad mad;
    two_hosts_advance(&net, duration);
    while (net.sm->ops->receive(net.sm, &mad, 0) == 0) {
        struct umad_sa_mcmember_record *record = (void *)mad.sa.data;
        uint64_t mask = be64toh(mad.sa.comp_mask);
        bool counts = mad.address.lid == HOST_LID;
        seen.broadcasts += counts && mask == BROADCAST;
        seen.groups += counts && mask == GROUP;
        seen.paths += counts && mask == PATH;
        if (mask == BROADCAST) {
            assert_int_equal(load64(record->mgid), 0xff12401bffff0000);
            assert_int_equal(load64(record->mgid + 8), 0xffffffff);
            if (broadcast_status == SILENCE)
                continue;
            mad.header.status = htobe16(broadcast_status);
            record->qkey = htobe32(0xb1b);
            record->mtu = 4;
        } else if (mask == GROUP) {
            assert_int_equal(be32toh(record->qkey), 0xb1b);
            assert_int_equal(record->mtu, 0x84);
        }
        mad.header.method = UMAD_METHOD_GET_RESP;
        net.sm->ops->send(net.sm, &mad.address, mad.bytes, MAD_SIZE, 0, 0);
    }
    return seen;
}

static struct host_counters counters(void)
{
    return hosts_counters(net.simulation->hosts);
}

static void hosts_join_and_rejoin_when_told(void **state)
{
    (void)state;
    for (int round = 0; round < 2; round++) {
        struct seen seen = play_sa(0, 0);
        assert_memory_equal(&seen, (&(struct seen){1, 5, 2}), sizeof seen);
        assert_int_equal(counters().settled, 2);
        assert_int_equal(play_sa(60 * SECOND, 0).broadcasts, 0);
        set_own_port(net.host, IB_PORT_CLIENT_REREG_F, 1);
        assert_int_equal(counters().joined, 1);
    }
    assert_int_equal(counters().timed_out + counters().refused, 0);
}

static void refused_joins_back_off(void **state)
{
    (void)state;
    static const int delays[] = {1, 2, 4, 8, 16, 16};
    assert_int_equal(play_sa(0, REFUSAL).groups, 0);
    for (size_t i = 0; i < ARRAY_SIZE(delays); i++) {
        assert_int_equal(play_sa(delays[i] * SECOND - 1, REFUSAL).broadcasts, 0);
        assert_int_equal(play_sa(1, REFUSAL).broadcasts, 1);
    }
    assert_int_equal(counters().refused, 2 * 7);
    assert_int_equal(counters().joined, 0);
}

static void silence_is_a_timeout_after_three_seconds(void **state)
{
    (void)state;
    play_sa(0, SILENCE);
    play_sa(3 * SECOND - 1, SILENCE);
    assert_int_equal(counters().timed_out, 0);
    play_sa(1, SILENCE);
    assert_int_equal(counters().timed_out, 2);
    play_sa(SECOND, 0);
    assert_int_equal(counters().last_join - counters().first_request, 4 * SECOND);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(hosts_join_and_rejoin_when_told, set_up, tear_down),
        cmocka_unit_test_setup_teardown(refused_joins_back_off, set_up, tear_down),
        cmocka_unit_test_setup_teardown(silence_is_a_timeout_after_three_seconds, set_up,
                                        tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
