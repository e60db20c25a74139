/* The dispatcher and the requests on QP 1, over a transport that the test plays by hand. */
#include "core/pipeline/parts.h"
#include "test/support/played_port.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

static struct pipeline *pipeline;
static atomic_uint handled, handled_before_reply;

static int set_up(void **state)
{
    handled = 0;
    clock_freeze(true);
    pipeline =
        pipeline_new(played_port_open(), &(struct pipeline_settings){1, 16, 4, 200, 3, 1000});
    return 0;
}

static int tear_down(void **state)
{
    pipeline_free(pipeline);
    played_port_close();
    return 0;
}

static void request(uint8_t mgmt_class, uint16_t lid, uint16_t attribute, uint32_t number)
{
    played_port_deliver(&(struct mad){.address.lid = lid,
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

    struct sa_load loads[4];
    pipeline_read_sa_loads(pipeline, loads, 4);
    static const unsigned requests[] = {0, 8192, 1, 0}, dropped[] = {0, 10000 - 8192, 0, 1};
    for (unsigned lid = 0; lid < 4; lid++) {
        assert_int_equal(loads[lid].requests, requests[lid]);
        assert_int_equal(loads[lid].dropped, dropped[lid]);
    }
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
        played_port_deliver(
            &(struct mad){.length = LONG_REQUEST,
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
    handled_before_reply = handled;
}

static void test_traps_are_bounded_and_starve_no_reply(void **state)
{
    enum { FLOOD = 40000 };
    pipeline_handle(pipeline, UMAD_CLASS_SUBN_LID_ROUTED, UMAD_ATTR_NOTICE, "traps", count, NULL);
    for (unsigned i = 0; i < FLOOD; i++)
        played_port_deliver(
            &(struct mad){.address.lid = i % 1000,
                          .length = MAD_SIZE,
                          .header = request_header(UMAD_CLASS_SUBN_LID_ROUTED, 1, UMAD_METHOD_TRAP,
                                                   UMAD_ATTR_NOTICE)});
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
    assert_in_range(handled_before_reply, 1, 32);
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
    size_t in_bulk = played_port_sent_count();
    send_requests(UMAD_CLASS_SUBN_ADM, UMAD_METHOD_GET, 10);
    assert_true(in_bulk < REQUEST_WINDOW);
    assert_int_equal(played_port_sent_count(), REQUEST_WINDOW);

    unsigned by_class[256] = {0};
    for (size_t next = 0; next < 32; next++) {
        played_port_answer(next);
        testbed_pass(MILLISECOND);
        assert_int_equal(played_port_sent_count(), REQUEST_WINDOW + next + 1);
        by_class[played_port_sent(REQUEST_WINDOW + next).smp.mgmt_class]++;
    }
    assert_in_range(by_class[UMAD_CLASS_PERF_MGMT], 9, 10);
    assert_in_range(by_class[UMAD_CLASS_CONG_MGMT], 9, 10);
    AWAIT(handled == 330);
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
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
