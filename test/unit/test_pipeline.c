/* The dispatcher and the poller, over a transport that the test plays by hand. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/pipeline/parts.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

static struct {
    struct transport transport;
    pthread_mutex_t lock;
    struct wakeup arrival;
    VECTOR(struct mad) incoming;
    size_t read;
    VECTOR(struct umad_smp) sent;
} wire;

static struct pipeline *pipeline;
static atomic_uint handled, outcomes[SMP_ABANDONED + 1];

static void arrive(const struct mad *mad)
{
    pthread_mutex_lock(&wire.lock);
    VECTOR_PUSH(&wire.incoming, *mad);
    pthread_mutex_unlock(&wire.lock);
    wakeup_signal(&wire.arrival);
}

static int send_mad(struct transport *transport, const struct mad_address *to, const void *message,
                    size_t length, unsigned timeout_ms, unsigned retries)
{
    pthread_mutex_lock(&wire.lock);
    VECTOR_PUSH(&wire.sent, *(const struct umad_smp *)message);
    pthread_mutex_unlock(&wire.lock);
    wakeup_signal(&wire.arrival);
    return 0;
}

static int receive_mad(struct transport *transport, struct mad *mad, unsigned timeout_ms)
{
    pthread_mutex_lock(&wire.lock);
    bool has_one = wire.read < wire.incoming.count;
    if (has_one)
        *mad = wire.incoming.items[wire.read++];
    pthread_mutex_unlock(&wire.lock);
    if (!has_one)
        wakeup_wait(&wire.arrival, clock_now() + timeout_ms * MILLISECOND);
    return has_one ? 0 : EAGAIN;
}

static int set_up(void **state)
{
    static const struct transport_ops ops = {.send = send_mad, .receive = receive_mad};
    memset(&wire, 0, sizeof wire);
    memset(outcomes, 0, sizeof outcomes);
    handled = 0;
    wire.transport.ops = &ops;
    wakeup_init(&wire.arrival);
    clock_freeze(true);
    pipeline = pipeline_new(&wire.transport, &(struct pipeline_settings){1, 16, 4, 200, 3, 1000});
    return 0;
}

static int tear_down(void **state)
{
    pipeline_free(pipeline);
    wakeup_destroy(&wire.arrival);
    VECTOR_FREE(&wire.incoming);
    VECTOR_FREE(&wire.sent);
    return 0;
}

static void request(uint8_t mgmt_class, uint16_t lid, uint16_t attribute, uint32_t number)
{
    arrive(&(struct mad){.address.lid = lid,
                         .length = MAD_SIZE,
                         .header = {.mgmt_class = mgmt_class,
                                    .method = UMAD_METHOD_GET,
                                    .attr_id = htobe16(attribute),
                                    .attr_mod = number}});
}

static struct pipeline_stats stats(void)
{
    struct pipeline_stats read;
    testbed_quiesce();
    pipeline_read_stats(pipeline, &read);
    return read;
}

enum { SOURCES = 40 };
static uint32_t next_number[SOURCES];
static atomic_uint out_of_order;

static void check_order(void *context, const struct mad *mad)
{
    out_of_order += mad->header.attr_mod != next_number[mad->address.lid]++;
    handled++;
}

static void test_resizing_loses_nothing_and_keeps_each_source_in_order(void **state)
{
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, ANY_ATTRIBUTE, "all", check_order, NULL);
    pipeline_start(pipeline);
    for (uint32_t number = 0; number < 500; number++) {
        for (unsigned lid = 0; lid < SOURCES; lid++)
            request(UMAD_CLASS_SUBN_ADM, lid, 1, number);
        if (number % 10 == 0)
            pipeline_set_threads(pipeline, 1 + number * 7 % 9);
    }
    testbed_quiesce();
    assert_int_equal(handled, 500 * SOURCES);
    assert_int_equal(out_of_order, 0);
}

static void count(void *context, const struct mad *mad)
{
    handled++;
}

static void work_until_others_are_served(void *context, const struct mad *mad)
{
    if (pipeline_postpone(EFFORT_LONGEST))
        return;
    request(UMAD_CLASS_SUBN_ADM, 2, 1, 0);
    request(UMAD_CLASS_SUBN_LID_ROUTED, 3, UMAD_SM_ATTR_SM_INFO, 0);
    for (int64_t until = clock_real() + 20 * SECOND; handled < 2 && clock_real() < until;)
        pipeline_yield(pipeline);
    *(atomic_uint *)context = handled;
}

static void test_a_long_answer_delays_nobody_even_with_one_worker(void **state)
{
    atomic_uint served_meanwhile = 0;
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, 2, "long", work_until_others_are_served,
                    &served_meanwhile);
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, 1, "short", count, NULL);
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_DIRECTED_ROUTE, UMAD_SM_ATTR_SM_INFO, "SMInfo", count,
                    NULL);
    pipeline_start(pipeline);
    request(UMAD_CLASS_SUBN_ADM, 1, 2, 0);
    testbed_quiesce();
    assert_int_equal(served_meanwhile, 2);
}

static void note_place(void *context, const struct mad *mad)
{
    if (mad->address.lid == 2)
        *(atomic_uint *)context = handled;
    handled++;
}

static void test_the_sa_queue_is_bounded_fair_and_drops_the_stale(void **state)
{
    atomic_uint place = UINT32_MAX;
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, ANY_ATTRIBUTE, "all", note_place, &place);
    dispatcher_hold_sa(pipeline->dispatcher, true);
    pipeline_start(pipeline);
    request(UMAD_CLASS_SUBN_ADM, 3, 1, 0);
    testbed_pass(1100 * MILLISECOND);
    for (unsigned i = 0; i < 10000; i++)
        request(UMAD_CLASS_SUBN_ADM, 1, 1, i);
    request(UMAD_CLASS_SUBN_ADM, 2, 1, 0);
    assert_int_equal(stats().sa_dropped_full, 10000 - 8192);
    dispatcher_hold_sa(pipeline->dispatcher, false);
    assert_int_equal(stats().sa_dropped_stale, 1);
    assert_int_equal(handled, 8192 + 1);
    assert_in_range(place, 0, 32);
}

/* The modifier is the request's effort. */
static void check_efforts_rise(void *context, const struct mad *mad)
{
    unsigned *last = context;
    if (pipeline_postpone(mad->header.attr_mod))
        return;
    out_of_order += mad->header.attr_mod < *last;
    *last = mad->header.attr_mod;
    handled++;
}

static void test_quick_requests_overtake_tables(void **state)
{
    unsigned last = 0;
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, ANY_ATTRIBUTE, "all", check_efforts_rise, &last);
    dispatcher_hold_sa(pipeline->dispatcher, true);
    pipeline_start(pipeline);
    for (unsigned lid = 1; lid <= 300; lid++)
        request(UMAD_CLASS_SUBN_ADM, lid % 7, 1, EFFORT_LONGEST - (lid - 1) / 100);
    assert_true(stats().sa_memory >= 300 * MAD_SIZE);
    dispatcher_hold_sa(pipeline->dispatcher, false);
    assert_int_equal(stats().sa_memory, 0);
    assert_int_equal(stats().receivers[1].count, 300);
    assert_int_equal(handled, 300);
    assert_int_equal(out_of_order, 0);
}

static void test_answers_and_requests_share_one_budget(void **state)
{
    enum { LONG_REQUEST = 1 << 20 };
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, ANY_ATTRIBUTE, "all", count, NULL);
    dispatcher_hold_sa(pipeline->dispatcher, true);
    pipeline_start(pipeline);
    assert_true(pipeline_take_memory(pipeline, SA_MEMORY_BUDGET / 2));
    for (unsigned i = 0; i < 100; i++)
        arrive(&(struct mad){.length = LONG_REQUEST,
                             .whole = malloc(LONG_REQUEST),
                             .header = {.mgmt_class = UMAD_CLASS_SUBN_ADM, .method = 1}});
    assert_int_equal(stats().sa_queued, 63);
    assert_false(pipeline_take_memory(pipeline, LONG_REQUEST));
    for (unsigned i = 0; i < 5000; i++)
        request(UMAD_CLASS_SUBN_ADM, 2, 1, 0);
    assert_int_equal(stats().sa_queued, 5063);
    dispatcher_hold_sa(pipeline->dispatcher, false);
    assert_int_equal(stats().sa_memory, SA_MEMORY_BUDGET / 2);
}

static void hold_unless_ready(void *is_ready, const struct mad *mad)
{
    if (*(atomic_bool *)is_ready || !pipeline_hold(pipeline))
        handled++;
}

static void test_a_held_request_comes_again_and_not_for_ever(void **state)
{
    static atomic_bool is_ready;
    pipeline_configure(pipeline, &(struct pipeline_settings){1, 16, 4, 200, 3, 4000});
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_ADM, ANY_ATTRIBUTE, "all", hold_unless_ready,
                    &is_ready);
    pipeline_start(pipeline);
    request(UMAD_CLASS_SUBN_ADM, 1, 1, 0);
    testbed_pass(1900 * MILLISECOND);
    assert_int_equal(handled, 0);
    testbed_pass(700 * MILLISECOND);
    assert_int_equal(handled, 1);
    request(UMAD_CLASS_SUBN_ADM, 1, 1, 0);
    testbed_quiesce();
    is_ready = true;
    pipeline_release(pipeline);
    assert_int_equal(stats().sa_memory, 0);
    assert_int_equal(handled, 2);
}

static void note_reply(struct job *job, bool dropped)
{
    outcomes[0] = handled;
}

static void test_traps_are_bounded_and_starve_no_reply(void **state)
{
    enum { FLOOD = 40000 };
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_ATTR_NOTICE, "traps", count, NULL);
    for (unsigned i = 0; i < FLOOD; i++)
        arrive(&(struct mad){.address.lid = i % 1000,
                             .length = MAD_SIZE,
                             .header = request_header(UMAD_CLASS_SUBN_LID_ROUTED, 1,
                                                      UMAD_METHOD_TRAP, UMAD_ATTR_NOTICE)});
    intake_start(pipeline);
    unsigned kept = FLOOD - stats().traps_dropped;
    assert_in_range(kept, 8192, 16384);

    struct job reply = {.run = note_reply, .lane = LANE_REPLIES};
    struct job_list jobs = STAILQ_HEAD_INITIALIZER(jobs);
    STAILQ_INSERT_TAIL(&jobs, &reply, link);
    dispatcher_submit(pipeline->dispatcher, &jobs);
    dispatcher_resize(pipeline->dispatcher, 1);
    testbed_quiesce();
    assert_int_equal(handled, kept);
    assert_in_range(outcomes[0], 1, 32);
}

static void end_smp(struct job *job, bool dropped)
{
    outcomes[((struct smp *)job)->outcome]++;
    free(job);
}

static void submit(unsigned device, unsigned count, bool is_set)
{
    struct job_list smps = STAILQ_HEAD_INITIALIZER(smps);
    while (count--) {
        struct smp *smp = NEW(struct smp);
        *smp = (struct smp){.job = {.run = end_smp, .source = device, .lane = LANE_REPLIES},
                            .is_set = is_set,
                            .attribute = UMAD_SM_ATTR_PORT_INFO,
                            .modifier = device};
        STAILQ_INSERT_TAIL(&smps, &smp->job, link);
    }
    poller_submit(pipeline->poller, &smps);
}

static struct umad_smp sent(size_t index)
{
    pthread_mutex_lock(&wire.lock);
    struct umad_smp smp = wire.sent.items[index];
    pthread_mutex_unlock(&wire.lock);
    return smp;
}

static void answer(struct umad_smp smp)
{
    smp.method = UMAD_METHOD_GET_RESP;
    smp.status = htobe16(UMAD_SMP_DIRECTION);
    arrive(&(struct mad){.length = MAD_SIZE, .smp = smp});
    testbed_pass(MILLISECOND);
}

static void test_both_windows_hold(void **state)
{
    pipeline_start(pipeline);
    submit(1, 50, false);
    assert_int_equal(stats().smps.in_flight, 4);
    for (unsigned device = 2; device < 10; device++)
        submit(device, 50, false);
    assert_int_equal(stats().smps.in_flight, 16);

    unsigned served[10] = {0};
    for (size_t next = 0; next < 90; next++) {
        served[be32toh(sent(next).attr_mod)]++;
        answer(sent(next));
        assert_int_equal(stats().smps.in_flight, 16);
    }
    for (unsigned device = 1; device < 10; device++)
        assert_in_range(served[device], 6, 14);
}

static void test_a_silent_device_costs_one_round_of_retries(void **state)
{
    pipeline_start(pipeline);
    submit(1, 50, false);
    testbed_pass(1300 * MILLISECOND);
    assert_int_equal(stats().smps.gets, 4 * 4);
    assert_int_equal(outcomes[SMP_TIMED_OUT], 4);
    assert_int_equal(outcomes[SMP_ABANDONED], 46);
    assert_int_equal(stats().smps.window, 16);
}

static void test_only_the_right_reply_counts_and_loss_narrows_the_window(void **state)
{
    pipeline_start(pipeline);
    submit(1, 1, false);
    struct umad_smp wrong = sent(0);
    wrong.attr_mod = htobe32(2);
    answer(wrong);
    testbed_pass(300 * MILLISECOND);
    assert_int_equal(outcomes[SMP_ANSWERED], 0);
    assert_int_equal(sent(1).tid, sent(0).tid);
    answer(sent(1));
    answer(sent(0));
    assert_int_equal(outcomes[SMP_ANSWERED], 1);
    assert_int_equal(stats().smps.window, 12);
}

static void send_requests(uint8_t mgmt_class, uint8_t method, unsigned how_many)
{
    struct mad mad = {.header = request_header(mgmt_class, 1, method, 1)};
    while (how_many--)
        pipeline_request(pipeline, &mad.address, mad.bytes, MAD_SIZE, count, NULL);
}

static void test_requests_on_qp1_share_one_window_and_take_turns(void **state)
{
    pipeline_start(pipeline);
    send_requests(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_REPORT, 300);
    send_requests(UMAD_CLASS_PERF_MGMT, UMAD_METHOD_GET, 10);
    send_requests(UMAD_CLASS_CONG_MGMT, UMAD_METHOD_GET, 10);
    size_t in_bulk = wire.sent.count;
    send_requests(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, 10);
    assert_true(in_bulk < REQUEST_WINDOW);
    assert_int_equal(wire.sent.count, REQUEST_WINDOW);

    unsigned by_class[256] = {0};
    for (size_t next = 0; next < 32; next++) {
        answer(sent(next));
        assert_int_equal(wire.sent.count, REQUEST_WINDOW + next + 1);
        by_class[sent(REQUEST_WINDOW + next).mgmt_class]++;
    }
    assert_in_range(by_class[UMAD_CLASS_PERF_MGMT], 9, 10);
    assert_in_range(by_class[UMAD_CLASS_CONG_MGMT], 9, 10);
    AWAIT(handled == 330);
}

static bool refuse(void *context)
{
    return false;
}

static void test_the_fence_stops_sets_alone(void **state)
{
    poller_set_fence(pipeline->poller, refuse, NULL);
    pipeline_start(pipeline);
    submit(1, 30, true);
    submit(1, 1, false);
    assert_int_equal(stats().smps.sets, 0);
    assert_int_equal(stats().smps.gets, 1);
    assert_int_equal(outcomes[SMP_ABANDONED], 30);
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_resizing_loses_nothing_and_keeps_each_source_in_order),
        TEST(test_a_long_answer_delays_nobody_even_with_one_worker),
        TEST(test_the_sa_queue_is_bounded_fair_and_drops_the_stale),
        TEST(test_requests_on_qp1_share_one_window_and_take_turns),
        TEST(test_quick_requests_overtake_tables),
        TEST(test_answers_and_requests_share_one_budget),
        TEST(test_a_held_request_comes_again_and_not_for_ever),
        TEST(test_traps_are_bounded_and_starve_no_reply),
        TEST(test_both_windows_hold),
        TEST(test_a_silent_device_costs_one_round_of_retries),
        TEST(test_only_the_right_reply_counts_and_loss_narrows_the_window),
        TEST(test_the_fence_stops_sets_alone),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
