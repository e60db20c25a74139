/* The emulated kernel's contract, through the in-process transport, on a clock that is frozen. */
#include <errno.h>

#include "core/base/random.h"
#include "core/wire/field.h"
#include "test/support/two_hosts.h"
#include "test/support/unit.h"
#include "vendor/sim/kernel/kernel.h"

static struct two_hosts net;

static int set_up(void **state)
{
    (void)state;
    clock_freeze(true);
    two_hosts_start(&net, &(struct simulation_settings){.sim.manual_time = true});
    claim_quietly(net.sm);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    two_hosts_stop(&net);
    return 0;
}

static int send_request(struct mad *request, unsigned timeout_ms, unsigned retries)
{
    return net.host->ops->send(net.host, &request->address, request->bytes, MAD_SIZE, timeout_ms,
                               retries);
}

static int answer(const struct mad *request)
{
    struct mad reply = *request;
    reply.header.method = UMAD_METHOD_GET_RESP;
    return net.sm->ops->send(net.sm, &reply.address, reply.bytes, MAD_SIZE, 0, 0);
}

static void tids_are_rewritten_and_extra_replies_vanish(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_GET, 0xabcd000000000007);
    request.address.sl = 3;
    assert_int_equal(send_request(&request, 100, 0), 0);
    struct mad seen = take_mad(net.sm);
    assert_int_equal((uint32_t)be64toh(seen.header.tid), 7);
    assert_int_not_equal(be64toh(seen.header.tid) >> 32, 0xabcd0000);
    assert_int_equal(seen.address.lid, HOST_LID);
    assert_int_equal(seen.address.sl, 3);

    assert_int_equal(answer(&seen), 0);
    assert_int_equal(answer(&seen), 0);
    assert_int_equal(take_mad(net.host).header.tid, seen.header.tid);
    two_hosts_advance(&net, SECOND);
    assert_no_mad(net.host);
}

static void a_request_is_resent_and_then_comes_back_as_a_header(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_SET, 1), seen;
    assert_int_equal(send_request(&request, 200, 2), 0);
    for (int sent = 0; sent < 3; sent++) {
        seen = take_mad(net.sm);
        assert_int_equal(send_request(&request, 200, 2), EINVAL);
        two_hosts_advance(&net, 199 * MILLISECOND);
        assert_no_mad(net.sm);
        assert_no_mad(net.host);
        two_hosts_advance(&net, MILLISECOND);
    }
    struct mad returned = take_mad(net.host);
    assert_int_equal(returned.status, ETIMEDOUT);
    assert_int_equal(returned.length, 24);
    assert_int_equal(returned.header.method, UMAD_METHOD_SET);
    answer(&seen);
    assert_no_mad(net.host);
}

static void a_request_with_no_timeout_never_sees_its_answer(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_GET, 1);
    send_request(&request, 0, 0);
    struct mad seen = take_mad(net.sm);
    answer(&seen);
    assert_no_mad(net.host);
}

static void a_reply_must_mirror_the_grh(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_GET, 1);
    request.address.has_grh = true;
    store64(request.address.gid, DEFAULT_GID_PREFIX);
    store64(request.address.gid + 8, net.sm->port_guid);
    send_request(&request, 100, 0);
    struct mad seen = take_mad(net.sm), bare = seen;
    bare.address.has_grh = false;
    answer(&bare);
    assert_no_mad(net.host);
    answer(&seen);
    assert_true(take_mad(net.host).address.has_grh);
}

static void send_table(const struct mad *request, size_t length, int expected)
{
    struct umad_sa_packet *table = xcalloc(1, length + MAD_SIZE);
    *table = request->sa;
    table->mad_hdr.method = UMAD_SA_METHOD_GET_TABLE_RESP;
    table->rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
    ((uint8_t *)table)[length - 1] = 0x5a;
    assert_int_equal(net.sm->ops->send(net.sm, &request->address, table, length, 0, 1), expected);
    free(table);
}

static void rmpp_messages_keep_their_length(void **state)
{
    (void)state;
    static const size_t lengths[] = {56, 120, 256, 257, 100000};
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct mad request = sa_request(UMAD_SA_METHOD_GET_TABLE, i);
        send_request(&request, 100, 0);
        struct mad seen = take_mad(net.sm);
        send_table(&seen, lengths[i], 0);
        struct mad table = take_mad(net.host);
        assert_int_equal(table.length, lengths[i]);
        assert_int_equal(mad_message(&table)[lengths[i] - 1], 0x5a);
        assert_int_equal(table.sa.rmpp_hdr.rmpp_rtime_flags, lengths[i] <= 256 ? 7 : 3);
        free(table.whole);
    }
    two_hosts_advance(&net, 10 * SECOND);
    assert_no_mad(net.sm);
}

static void an_abandoned_transfer_times_out(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_SA_METHOD_GET_TABLE, 1);
    send_request(&request, 100, 0);
    struct mad seen = take_mad(net.sm);
    net.host->ops->reopen(net.host, NULL);
    send_table(&seen, 1000, 0);
    send_table(&seen, 1000, EINVAL);
    two_hosts_advance(&net, 4 * SECOND);
    struct mad returned = take_mad(net.sm);
    assert_int_equal(returned.status, ETIMEDOUT);
    assert_int_equal(returned.header.method, UMAD_SA_METHOD_GET_TABLE_RESP);
    assert_int_equal(returned.header.tid, seen.header.tid);
}

static void bad_lengths_are_refused(void **state)
{
    (void)state;
    uint8_t message[300] = {1, UMAD_CLASS_SUBN_ADM, 2, UMAD_METHOD_GET};
    struct mad_address to = {.qp = 1, .lid = SM_LID};
    assert_int_equal(net.host->ops->send(net.host, &to, message, 55, 100, 0), EINVAL);
    assert_int_equal(net.host->ops->send(net.host, &to, message, 257, 100, 0), EINVAL);
    assert_int_equal(net.host->ops->send(net.host, &to, message, 56, 100, 0), 0);
    assert_int_equal(take_mad(net.sm).length, MAD_SIZE);
}

static bool is_sm(void)
{
    struct sim *sim = net.simulation->sim;
    return sim_port_status(sim, sim_find_endport(sim, "sm", NULL)).capabilities & CAP_IS_SM;
}

static void a_port_has_one_sm_until_it_dies(void **state)
{
    (void)state;
    struct error error;
    struct transport *second = simulation_transport(net.simulation, "sm", &error);
    assert_int_equal(second->ops->claim(second, &error), EAGAIN);
    assert_non_null(strstr(error.text, "another subnet manager"));
    assert_true(is_sm());

    net.sm->ops->close(net.sm);
    net.sm = second;
    assert_false(is_sm());
    struct mad request = sa_request(UMAD_METHOD_GET, 1);
    send_request(&request, 100, 0);
    assert_int_equal(be16toh(take_mad(net.host).header.status), 0x000c);

    assert_int_equal(second->ops->claim(second, &error), 0);
    assert_true(is_sm());
}

static void a_removed_device_stays_dead_until_reopened(void **state)
{
    (void)state;
    struct mad mad = sa_request(UMAD_METHOD_GET, 1);
    assert_int_equal(sim_command(net.simulation->sim, NULL, "reboot sm"), 0);
    two_hosts_advance(&net, 60 * SECOND);
    assert_false(is_sm());
    assert_int_equal(net.sm->ops->send(net.sm, &mad.address, mad.bytes, MAD_SIZE, 1, 0), ENODEV);
    assert_int_equal(net.sm->ops->receive(net.sm, &mad, 1000), ENODEV);
    assert_int_equal(net.sm->ops->reopen(net.sm, NULL), 0);
    assert_true(is_sm());
}

static void registrations_follow_the_rules(void **state)
{
    (void)state;
    static const struct {
        struct registration registration;
        int code;
    } cases[] = {
        {{UMAD_CLASS_SUBN_ADM, 2, 1, {1 << UMAD_METHOD_GET}}, EINVAL}, /* the SM has it */
        {{UMAD_CLASS_SUBN_ADM, 2, 1, {1 << UMAD_METHOD_REPORT}}, 0},
        {{UMAD_CLASS_SUBN_ADM, 1, 1, {1 << UMAD_METHOD_GET}}, 0},
        {{UMAD_CLASS_SUBN_LID_ROUTED, 1, 1}, EINVAL},
        {{0x32, 1, 0, {1 << UMAD_METHOD_GET}, 0}, EINVAL},
        {{0x32, 1, 0, {1 << UMAD_METHOD_GET}, 0x1405}, 0},
        {{0x32, 1, 0, {1 << UMAD_METHOD_GET}, 0x2c9}, 0},
        {{0x70, 1}, EINVAL},
    };
    struct sim *sim = net.simulation->sim;
    struct mad_reader reader = {0};
    unsigned agent = 0;
    sim_lock(sim);
    struct mad_file *file =
        mad_file_open(net.simulation->kernel, sim_find_endport(sim, "sm", NULL), &reader);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_int_equal(mad_file_register(file, &cases[i].registration, &agent), cases[i].code);
    struct registration client = {UMAD_CLASS_PERF_MGMT, 1};
    while (agent < 31)
        assert_int_equal(mad_file_register(file, &client, &agent), 0);
    assert_int_equal(mad_file_register(file, &client, &agent), ENOMEM);
    assert_int_equal(mad_file_unregister(file, 5), 0);
    assert_int_equal(mad_file_unregister(file, 5), EINVAL);
    mad_file_close(file);
    sim_unlock(sim);
}

/* Whatever is lost, doubled or late, a request ends just once: by a reply or by a timeout. */
static void every_request_ends_exactly_once(void **state)
{
    (void)state;
    enum { REQUESTS = 2000 };
    unsigned ended[REQUESTS] = {0}, timeouts = 0;
    uint64_t random = 1;
    struct mad mad;
    for (unsigned i = 0; i < REQUESTS + 200; i++) {
        mad = sa_request(UMAD_METHOD_GET, i);
        if (i < REQUESTS)
            send_request(&mad, 1 + random_below(&random, 40), random_below(&random, 3));
        while (random_below(&random, 4) && net.sm->ops->receive(net.sm, &mad, 0) == 0) {
            for (unsigned copies = random_below(&random, 3); copies > 0; copies--)
                answer(&mad);
        }
        two_hosts_advance(&net, MILLISECOND);
        while (net.host->ops->receive(net.host, &mad, 0) == 0) {
            ended[(uint32_t)be64toh(mad.header.tid)]++;
            timeouts += mad.status == ETIMEDOUT;
        }
    }
    for (unsigned i = 0; i < REQUESTS; i++)
        assert_int_equal(ended[i], 1);
    assert_in_range(timeouts, 1, REQUESTS - 1);
}

static void requests_beyond_128_wait_their_turn(void **state)
{
    struct mad request, first;
    for (unsigned tid = 1; tid <= 130; tid++) {
        request = sa_request(UMAD_METHOD_GET, tid);
        assert_int_equal(send_request(&request, 100, 0), 0);
    }
    assert_int_equal(send_request(&request, 100, 0), EINVAL);
    first = take_mad(net.sm);
    for (unsigned more = 1; more < 128; more++)
        take_mad(net.sm);
    assert_no_mad(net.sm);
    assert_int_equal(answer(&first), 0);
    assert_int_equal((uint32_t)be64toh(take_mad(net.sm).header.tid), 129);
    assert_no_mad(net.sm);
    two_hosts_advance(&net, 100 * MILLISECOND);
    for (unsigned ended = 0; ended < 129; ended++)
        take_mad(net.host);
    assert_no_mad(net.host);
    assert_int_equal((uint32_t)be64toh(take_mad(net.sm).header.tid), 130);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tids_are_rewritten_and_extra_replies_vanish),
        TEST(a_request_is_resent_and_then_comes_back_as_a_header),
        TEST(a_request_with_no_timeout_never_sees_its_answer),
        TEST(a_reply_must_mirror_the_grh),
        TEST(rmpp_messages_keep_their_length),
        TEST(an_abandoned_transfer_times_out),
        TEST(bad_lengths_are_refused),
        TEST(a_port_has_one_sm_until_it_dies),
        TEST(a_removed_device_stays_dead_until_reopened),
        TEST(registrations_follow_the_rules),
        TEST(requests_beyond_128_wait_their_turn),
        TEST(every_request_ends_exactly_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
