/*
 * The libibumad transport, through the real libibumad and the preloaded library, on a simulation
 * in this same process. The program starts itself again to get the library in front.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <unistd.h>

#include "core/base/random.h"
#include "core/wire/field.h"
#include "test/support/two_hosts.h"
#include "test/support/unit.h"
#include "vendor/sim/server/call.h"
#include "vendor/sim/server/channel.h"
#include "vendor/umad.h"

static struct two_hosts net;
static struct error error;

static struct transport *open_on(const char *host, const char *adapter, uint64_t guid)
{
    setenv("SIM_HOST", host, 1);
    setenv("SIM_ADAPTER", adapter, 1);
    return umad_transport_open(guid, &error);
}

static int set_up(void **state)
{
    two_hosts_start(&net, &(struct simulation_settings){.socket = getenv(SOCKET_VARIABLE)});
    net.sm->ops->close(net.sm);
    net.host->ops->close(net.host);
    net.host = open_on("host", "", 0);
    net.sm = open_on("sm", *state ? *state : "", 0);
    if (!net.sm || !net.host)
        fail_msg("%s", error.text);
    claim_quietly(net.sm);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    two_hosts_stop(&net);
    return 0;
}

static int send_to_sm(const struct mad *request, unsigned timeout_ms)
{
    return net.host->ops->send(net.host, &request->address, request->bytes, MAD_SIZE, timeout_ms,
                               0);
}

static void the_address_of_a_request_serves_for_its_reply(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_GET, 9);
    request.address = (struct mad_address){.qp = 1,
                                           .lid = SM_LID,
                                           .pkey_index = 2,
                                           .sl = 5,
                                           .has_grh = true,
                                           .traffic_class = 7,
                                           .flow_label = 0x12345};
    store64(request.address.gid, DEFAULT_GID_PREFIX);
    store64(request.address.gid + 8, net.sm->port_guid);
    assert_int_equal(send_to_sm(&request, 20000), 0);

    struct mad seen = take_mad(net.sm);
    assert_int_equal(seen.address.pkey_index, 1);
    assert_int_equal(seen.address.sl, 5);
    assert_int_equal(seen.address.flow_label, 0x12345);
    assert_int_equal(load64(seen.address.gid + 8), net.host->port_guid);
    seen.header.method = UMAD_METHOD_GET_RESP;
    assert_int_equal(net.sm->ops->send(net.sm, &seen.address, seen.bytes, MAD_SIZE, 0, 0), 0);

    struct mad reply = take_mad(net.host);
    assert_int_equal(reply.status, 0);
    assert_int_equal(reply.address.pkey_index, 2);
    assert_int_equal(reply.address.traffic_class, 7);
    set_own_port(net.host, IB_PORT_CLIENT_REREG_F, 0);
}

static void long_messages_arrive_whole_and_do_not_block_the_queue(void **state)
{
    (void)state;
    static const size_t lengths[] = {257, 56, 3000000, 131072 - 64, 256};
    uint8_t *message = xmalloc(3000000);
    for (size_t i = 0; i < 3000000; i++)
        message[i] = i % 251;
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct mad start = sa_request(UMAD_SA_METHOD_GET_MULTI, i);
        start.sa.rmpp_hdr.rmpp_rtime_flags = UMAD_RMPP_FLAG_ACTIVE;
        memcpy(message, start.bytes, 56);
        assert_int_equal(net.host->ops->send(net.host, &start.address, message, lengths[i], 0, 0),
                         0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        struct mad seen = take_mad(net.sm);
        assert_int_equal(seen.length, lengths[i]);
        assert_true(memcmp(mad_message(&seen) + 56, message + 56, lengths[i] - 56) == 0);
        free(seen.whole);
    }
    free(message);
}

static void a_slow_reader_loses_nothing(void **state)
{
    (void)state;
    for (uint32_t tid = 0; tid < 5000; tid++) {
        struct mad request = sa_request(UMAD_METHOD_GET, tid);
        assert_int_equal(send_to_sm(&request, 0), 0);
    }
    for (uint32_t tid = 0; tid < 5000; tid++)
        assert_int_equal((uint32_t)be64toh(take_mad(net.sm).header.tid), tid);
}

static void bad_writes_fail_at_once_and_timeouts_come_back(void **state)
{
    (void)state;
    struct mad request = sa_request(UMAD_METHOD_GET, 1);
    assert_int_equal(send_to_sm(&request, 60000), 0);
    assert_int_equal(send_to_sm(&request, 60000), EINVAL);
    struct mad smp = {.address.lid = PERMISSIVE_LID,
                      .smp = {1, UMAD_CLASS_SUBN_DIRECTED_ROUTE, 1, UMAD_METHOD_GET, .hop_cnt = 1,
                              .dr_slid = PERMISSIVE_LID, .initial_path = {0, 2}}};
    assert_int_equal(send_to_sm(&smp, 100), EINVAL);

    request.header.tid = htobe64(2);
    assert_int_equal(send_to_sm(&request, 1), 0);
    struct mad returned = take_mad(net.host);
    assert_int_equal(returned.status, ETIMEDOUT);
    assert_int_equal(returned.length, 24);
}

static void select_sees_a_waiting_message(void **state)
{
    (void)state;
    setenv("SIM_HOST", "host", 1);
    int port = umad_open_port(NULL, 0),
        agent = umad_register(port, UMAD_CLASS_SUBN_ADM, 2, 1, NULL);
    uint64_t buffer[(sizeof(ib_user_mad_t) + MAD_SIZE) / 8] = {0};
    for (int round = 0; round < 3; round++) {
        int length = MAD_SIZE;
        memcpy(umad_get_mad(buffer), sa_request(UMAD_METHOD_GET, round).bytes, MAD_SIZE);
        umad_set_addr(buffer, SM_LID, 1, 0, UMAD_QKEY);
        assert_int_equal(umad_send(port, agent, buffer, MAD_SIZE, 1, 0), 0);
        int result = -EAGAIN;
        while (result == -EAGAIN) {
            fd_set set = {0};
            FD_SET(port, &set);
            assert_int_equal(select(port + 1, &set, NULL, NULL, &(struct timeval){20, 0}), 1);
            length = MAD_SIZE;
            result = umad_recv(port, buffer, &length, 0);
        }
        assert_int_equal(result, agent);
    }
    umad_close_port(port);
}

static void a_second_sm_is_named_but_a_client_is_welcome(void **state)
{
    (void)state;
    struct transport *second = open_on("sm", "", 0);
    assert_non_null(second);
    assert_int_not_equal(second->ops->claim(second, &error), 0);
    assert_non_null(strstr(error.text, "another subnet manager is running"));
    assert_int_equal(open("/dev/infiniband/issm0", O_RDONLY | O_NONBLOCK), -1);
    assert_int_equal(errno, EAGAIN);

    net.sm->ops->close(net.sm);
    net.sm = second;
    assert_int_equal(second->ops->claim(second, &error), 0);
}

static void a_removed_device_is_found_again(void **state)
{
    (void)state;
    struct sim *sim = net.simulation->sim;
    struct mad mad = sa_request(UMAD_METHOD_GET, 1);
    assert_int_equal(sim_command(sim, &error, "remove sm"), 0);
    assert_int_equal(net.sm->ops->send(net.sm, &mad.address, mad.bytes, MAD_SIZE, 1, 0), ENODEV);
    assert_int_equal(net.sm->ops->receive(net.sm, &mad, 1000), ENODEV);
    assert_int_equal(net.sm->ops->reopen(net.sm, &error), ENODEV);
    assert_int_equal(net.sm->ops->receive(net.sm, &mad, 0), ENODEV);

    assert_int_equal(sim_command(sim, &error, "revive sm"), 0);
    assert_int_equal(net.sm->ops->reopen(net.sm, &error), 0);
    assert_true(sim_port_status(sim, sim_find_endport(sim, "sm", NULL)).capabilities & CAP_IS_SM);
    set_own_port(net.sm, IB_PORT_LID_F, SM_LID);
}

static void each_way_to_fail_has_its_remedy(void **state)
{
    (void)state;
    static const struct {
        const char *adapter;
        uint64_t guid;
        const char *text;
    } cases[] = {
        {"no-module", 0, "modprobe ib_umad"},
        {"no-access", 0, "weft0 port 1: Permission denied; run as root"},
        {"ethernet", 0, "weft0 port 1 is an Ethernet port"},
        {"", 0x77, "GUID 0x0000000000000077; the ports are 0x0000000000000201 (weft0 port 1)"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_null(open_on("host", cases[i].adapter, cases[i].guid));
        if (!strstr(error.text, cases[i].text))
            fail_msg("%s", error.text);
    }
}

static void scribble(void *bytes, size_t size, uint64_t *random)
{
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = random_next(random);
}

/* Records that are well framed and hold rubbish, and then one that is cut short or misframed. */
static void write_rubbish(struct ring *ring, uint64_t *random)
{
    for (int i = 0; i <= 100; i++) {
        uint64_t record[(sizeof(ib_user_mad_t) + 2 * MAD_SIZE) / 8];
        ib_user_mad_t *header = (ib_user_mad_t *)record;
        size_t size = sizeof *header + random_below(random, 2 * MAD_SIZE);
        scribble(record, sizeof record, random);
        header->agent_id %= 2;
        header->length = i < 100 ? size : header->length >> random_below(random, 32);
        header->addr.lid = htobe16(random_below(random, 3));
        header->data[1] = i % 2 ? UMAD_CLASS_SUBN_ADM : header->data[1];
        ring_write(ring, record, size);
    }
}

static void a_broken_program_harms_only_itself(void **state)
{
    (void)state;
    const char *name = getenv(SOCKET_VARIABLE);
    for (uint64_t seed = 0; seed < 40; seed++) {
        uint64_t random = seed;
        struct call call = {.kind = CALL_OPEN, .host = "host", .text = "/dev/infiniband/umad0"};
        struct answer answer;
        int connection;
        assert_int_equal(call_emulator(name, &call, &answer, &connection), 0);
        assert_int_equal(ftruncate(answer.file, 0), -1);
        struct channel *channel =
            mmap(NULL, sizeof *channel, PROT_READ | PROT_WRITE, MAP_SHARED, answer.file, 0);
        close(answer.file);
        call = (struct call){.kind = CALL_REGISTER,
                             .device = answer.value,
                             .registration = {UMAD_CLASS_SUBN_ADM, 2, 1}};
        assert_int_equal(call_emulator(name, &call, &answer, NULL), 0);

        write_rubbish(&channel->to_fabric, &random);
        if (seed % 4 == 0)
            channel->to_fabric.written = channel->to_program.taken = random_next(&random);
        doorbell_ring(connection);
        scribble(&call, sizeof call, &random);
        call.kind = seed % (CALL_KIND_COUNT + 1);
        assert_int_not_equal(call_emulator(name, &call, &answer, NULL), 0);
        close(answer.file);
        close(connection);
        munmap(channel, sizeof *channel);
    }
    set_own_port(net.host, IB_PORT_LID_F, HOST_LID);
}

static void restart_with_library(char **argv)
{
    char *self = realpath("/proc/self/exe", NULL);
    assert_int_equal(chdir(dirname(xstrdup(self))), 0);
    setenv("LD_PRELOAD", "../lib/weft/libweftsim.so", 1);
    setenv("ASAN_OPTIONS", "verify_asan_link_order=0", 1);
    setenv(SOCKET_VARIABLE, xasprintf("@weft-test-umad-%d", getpid()), 1);
    execl(self, argv[0], "again", NULL);
    abort();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
    if (argc == 1)
        restart_with_library(argv);
    /* Without the library, these tests would reach for a real adapter. */
    if (access(getenv("LD_PRELOAD"), R_OK) != 0)
        return 1;
    const struct CMUnitTest tests[] = {
        TEST(the_address_of_a_request_serves_for_its_reply),
        cmocka_unit_test_prestate_setup_teardown(the_address_of_a_request_serves_for_its_reply,
                                                 set_up, tear_down, (void *)"split"),
        TEST(long_messages_arrive_whole_and_do_not_block_the_queue),
        TEST(a_slow_reader_loses_nothing),
        TEST(bad_writes_fail_at_once_and_timeouts_come_back),
        TEST(select_sees_a_waiting_message),
        TEST(a_second_sm_is_named_but_a_client_is_welcome),
        TEST(a_removed_device_is_found_again),
        TEST(a_broken_program_harms_only_itself),
        TEST(each_way_to_fail_has_its_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
