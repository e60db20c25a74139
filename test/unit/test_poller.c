/* The poller's order, resends and deadlines, over a port that the test plays by hand. */
#include <errno.h>
#include <string.h>

#include "core/pipeline/parts.h"
#include "test/support/played_port.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { MOST_SMPS = 2048 };

static struct pipeline *pipeline;
static struct smp smps[MOST_SMPS];
static atomic_bool has_ended[MOST_SMPS];
static atomic_uint outcomes[SMP_ABANDONED + 1], late_calls;
static unsigned smp_count;

static void note_late(void *context, const struct smp *smp)
{
    late_calls++;
}

static void start(unsigned window, unsigned device_window)
{
    pipeline_configure(pipeline, &(struct pipeline_settings){.threads = 1,
                                                             .window = window,
                                                             .device_window = device_window,
                                                             .timeout_ms = 200,
                                                             .long_timeout_ms = 1000,
                                                             .retries = 3});
    poller_watch_late(pipeline->poller, note_late, NULL);
    pipeline_start(pipeline);
}

static int set_up(void **state)
{
    memset(outcomes, 0, sizeof outcomes);
    memset(has_ended, 0, sizeof has_ended);
    late_calls = smp_count = 0;
    clock_freeze(true);
    pipeline = pipeline_new(played_port_open(), &(struct pipeline_settings){0});
    return 0;
}

static int tear_down(void **state)
{
    pipeline_free(pipeline);
    played_port_close();
    return 0;
}

static void end_smp(struct job *job, bool dropped)
{
    struct smp *smp = (struct smp *)job;
    outcomes[smp->outcome]++;
    has_ended[smp - smps] = true;
}

/* Its number travels as the M_Key, and is also the modifier unless one is given. */
static unsigned submit_smp(unsigned device, struct smp model)
{
    struct job_list list = STAILQ_HEAD_INITIALIZER(list);
    struct smp *smp = &smps[smp_count];
    *smp = model;
    smp->job = (struct job){.run = end_smp, .source = device, .lane = LANE_REPLIES};
    smp->attribute = UMAD_SM_ATTR_PORT_INFO;
    smp->m_key = smp_count;
    smp->modifier = model.modifier ? model.modifier : MOST_SMPS + smp_count;
    STAILQ_INSERT_TAIL(&list, &smp->job, link);
    poller_submit(pipeline->poller, &list);
    return smp_count++;
}

#define SUBMIT(device, ...) submit_smp(device, (struct smp){__VA_ARGS__})

static void submit_many(unsigned device, unsigned count, bool is_set)
{
    while (count--)
        SUBMIT(device, .is_set = is_set);
}

static struct smp_stats stats(void)
{
    struct smp_stats read;
    testbed_quiesce();
    poller_read_stats(pipeline->poller, &read);
    return read;
}

static unsigned number_sent(size_t index)
{
    return be64toh(played_port_sent(index).smp.mkey);
}

static size_t sent_count(void)
{
    testbed_quiesce();
    return played_port_sent_count();
}

static void answer(size_t index)
{
    played_port_answer(index);
    testbed_quiesce();
}

static void give_back(size_t index)
{
    played_port_deliver(
        &(struct mad){.status = ETIMEDOUT, .length = MAD_SIZE, .smp = played_port_sent(index).smp});
}

static void pass_ms(unsigned count)
{
    for (unsigned step; count; count -= step) {
        step = count < 2 ? count : 2;
        testbed_pass(step * MILLISECOND);
    }
}

static void test_both_windows_hold_and_devices_take_turns(void **state)
{
    start(16, 4);
    submit_many(1, 50, false);
    assert_int_equal(stats().in_flight, 2);
    for (unsigned device = 2; device < 12; device++)
        submit_many(device, 50, false);

    unsigned served[12] = {0};
    for (size_t next = 0; next < 110; next++) {
        assert_int_equal(stats().in_flight, 16);
        served[smps[number_sent(next)].job.source]++;
        answer(next);
    }
    for (unsigned device = 1; device < 12; device++)
        assert_in_range(served[device], 7, 13);
}

static void test_the_windows_start_narrow_and_grow_to_their_limits(void **state)
{
    start(40, 4);
    submit_many(0, 60, false);
    for (size_t next = 0; next < 60; next++) {
        assert_int_equal(stats().in_flight, next < 16   ? 2
                                            : next < 32 ? 3
                                            : next < 57 ? 4
                                                        : 60 - next);
        answer(next);
    }
    for (unsigned device = 1; device <= 300; device++)
        SUBMIT(device, 0);
    assert_int_equal(stats().in_flight, 32);
    for (size_t next = 60; next < 260; next++)
        answer(next);
    assert_int_equal(stats().in_flight, 40);
}

static void test_the_more_urgent_overtakes_and_a_device_can_be_promoted(void **state)
{
    start(1, 4);
    unsigned first = SUBMIT(1, .priority = PRIORITY_BACKGROUND);
    unsigned last = SUBMIT(2, .priority = PRIORITY_BACKGROUND);
    unsigned promoted = SUBMIT(3, .priority = PRIORITY_BACKGROUND);
    unsigned bring_up = SUBMIT(4, .priority = PRIORITY_BRING_UP);
    unsigned repair = SUBMIT(2, .priority = PRIORITY_REPAIR);
    unsigned next_repair = SUBMIT(2, .priority = PRIORITY_REPAIR);
    poller_promote(pipeline->poller, 3, PRIORITY_REPAIR);
    poller_promote(pipeline->poller, 4, PRIORITY_BACKGROUND);
    poller_promote(pipeline->poller, 999, PRIORITY_REPAIR);
    unsigned order[] = {first, repair, promoted, next_repair, bring_up, last};
    for (size_t next = 0; next < ARRAY_SIZE(order); next++) {
        assert_int_equal(number_sent(next), order[next]);
        answer(next);
    }
}

static bool is_background(const struct smp *smp, void *context)
{
    return smp->priority == PRIORITY_BACKGROUND;
}

static void test_withdrawing_spares_only_the_sets_in_flight(void **state)
{
    start(3, 4);
    unsigned get = SUBMIT(1, .priority = PRIORITY_BACKGROUND);
    unsigned answered_set = SUBMIT(2, .priority = PRIORITY_BACKGROUND, .is_set = true);
    unsigned lost_set = SUBMIT(3, .priority = PRIORITY_BACKGROUND, .is_set = true);
    unsigned unsent = SUBMIT(4, .priority = PRIORITY_BACKGROUND, .is_set = true);
    unsigned kept = SUBMIT(4, .priority = PRIORITY_BRING_UP);
    poller_withdraw(pipeline->poller, is_background, NULL);
    assert_int_equal(sent_count(), 4);
    assert_true(has_ended[get] && has_ended[unsent] && outcomes[SMP_ABANDONED] == 2);
    assert_true(smps[get].attempts == 1 && smps[unsent].attempts == 0);
    answer(1);
    answer(3);
    pass_ms(220);
    assert_int_equal(sent_count(), 4);
    assert_true(smps[answered_set].outcome == SMP_ANSWERED && smps[kept].outcome == SMP_ANSWERED);
    assert_true(smps[lost_set].outcome == SMP_ABANDONED && smps[lost_set].attempts == 1);
}

static void test_a_silent_device_is_late_and_then_costs_one_round_of_retries(void **state)
{
    start(16, 4);
    submit_many(1, 50, false);
    unsigned by_another_path = SUBMIT(1, .path = {1, {0, 7}}, .priority = PRIORITY_BACKGROUND);
    pass_ms(24);
    assert_int_equal(late_calls, 0);
    pass_ms(2);
    assert_true(late_calls == 2 && stats().in_flight == 0 && stats().late == 2);
    pass_ms(770);
    assert_int_equal(outcomes[SMP_TIMED_OUT], 0);
    pass_ms(10);
    assert_int_equal(outcomes[SMP_TIMED_OUT], 2);
    assert_int_equal(outcomes[SMP_ABANDONED], 48);
    /* Only the oldest is sent again early. */
    assert_int_equal(smps[0].attempts, 4 + 3);
    assert_int_equal(smps[1].attempts, 4);
    assert_true(smps[0].was_late && late_calls == 2 && stats().window == 16);
    assert_true(!has_ended[by_another_path] && smps[by_another_path].attempts);
}

static void test_an_smp_stuck_on_one_path_does_not_bar_another(void **state)
{
    start(16, 4);
    submit_many(1, 2, false);
    pass_ms(26);
    size_t before = sent_count();
    unsigned detour = SUBMIT(1, .path = {1, {0, 7}});
    assert_int_equal(number_sent(before), detour);
}

static void test_an_overtaken_smp_is_sent_again_at_once(void **state)
{
    start(16, 4);
    submit_many(1, 2, false);
    answer(1);
    assert_int_equal(number_sent(2), 0);
    answer(2);
    assert_true(outcomes[SMP_ANSWERED] == 2 && !smps[0].was_late);
}

static void test_the_answer_to_any_attempt_counts_and_no_other(void **state)
{
    start(16, 4);
    SUBMIT(1, 0);
    pass_ms(16);
    assert_int_equal(sent_count(), 3);
    struct mad wrong = {.length = MAD_SIZE, .smp = played_port_sent(1).smp};
    wrong.smp.method = UMAD_METHOD_GET_RESP;
    wrong.smp.attr_mod = htobe32(2);
    played_port_deliver(&wrong);
    assert_int_equal(stats().in_flight, 1);
    answer(0);
    answer(2);
    assert_int_equal(outcomes[SMP_ANSWERED], 1);
}

static void test_a_set_waits_for_every_copy_of_the_one_before(void **state)
{
    start(16, 4);
    SUBMIT(1, .is_set = true, .modifier = 5);
    unsigned later = SUBMIT(1, .is_set = true, .modifier = 5);
    pass_ms(8);
    answer(0);
    assert_true(has_ended[0] && sent_count() == 2 && number_sent(1) == 0);
    answer(1);
    assert_int_equal(number_sent(2), later);
}

static void test_a_slow_set_has_the_long_timeout_and_is_not_multiplied(void **state)
{
    start(16, 4);
    SUBMIT(1, .is_set = true, .is_slow = true);
    SUBMIT(1, 0);
    testbed_pass(900 * MILLISECOND);
    assert_true(sent_count() == 1 && !late_calls && played_port_sent(0).timeout_ms >= 1000);
    answer(0);
    answer(1);
    SUBMIT(2, .is_set = true, .is_slow = true);
    testbed_pass(900 * MILLISECOND);
    assert_true(sent_count() == 3 && !late_calls);
}

static void test_a_slow_device_is_late_every_time_but_soon_not_asked_twice(void **state)
{
    start(16, 1);
    for (unsigned device = 0; device < 5; device++) {
        SUBMIT(device, 0);
        pass_ms(1);
        answer(device);
    }
    for (unsigned round = 1; round <= 8; round++) {
        size_t first = sent_count();
        unsigned number = SUBMIT(9, 0);
        pass_ms(40);
        for (size_t copy = first; copy < played_port_sent_count(); copy++)
            answer(copy);
        assert_int_equal(late_calls, round);
        assert_int_equal(smps[number].attempts, round == 1 ? 3 : 1);
    }
}

static void test_what_cannot_be_delivered_times_out_at_once(void **state)
{
    start(16, 4);
    SUBMIT(1, 0);
    for (size_t next = 0; next < 4; next++) {
        give_back(next);
        pass_ms(1);
    }
    assert_int_equal(outcomes[SMP_TIMED_OUT], 1);
}

static bool refuse(void *context)
{
    return false;
}

static void test_the_fence_stops_sets_alone(void **state)
{
    poller_set_fence(pipeline->poller, refuse, NULL);
    start(16, 4);
    submit_many(1, 30, true);
    submit_many(1, 1, false);
    assert_true(stats().sets == 0 && stats().gets == 1);
    assert_true(outcomes[SMP_ABANDONED] == 30 && smps[0].attempts == 0);
}

static bool allow_two(void *context)
{
    return played_port_sent_count() < 2;
}

static void test_the_fence_closes_between_any_two_sets(void **state)
{
    poller_set_fence(pipeline->poller, allow_two, NULL);
    start(16, 4);
    struct job_list list = STAILQ_HEAD_INITIALIZER(list);
    for (unsigned device = 1; device <= 4; device++) {
        struct smp *smp = &smps[smp_count++];
        *smp = (struct smp){.is_set = true, .attribute = UMAD_SM_ATTR_PORT_INFO};
        smp->job = (struct job){.run = end_smp, .source = device, .lane = LANE_REPLIES};
        STAILQ_INSERT_TAIL(&list, &smp->job, link);
    }
    poller_submit(pipeline->poller, &list);
    assert_int_equal(stats().in_flight, 4);
    played_port_answer(0);
    played_port_answer(1);
    testbed_pass(2 * SECOND);
    assert_int_equal(sent_count(), 2);
    assert_int_equal(outcomes[SMP_ABANDONED], 2);
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_both_windows_hold_and_devices_take_turns),
        TEST(test_the_windows_start_narrow_and_grow_to_their_limits),
        TEST(test_the_more_urgent_overtakes_and_a_device_can_be_promoted),
        TEST(test_withdrawing_spares_only_the_sets_in_flight),
        TEST(test_a_silent_device_is_late_and_then_costs_one_round_of_retries),
        TEST(test_an_smp_stuck_on_one_path_does_not_bar_another),
        TEST(test_an_overtaken_smp_is_sent_again_at_once),
        TEST(test_the_answer_to_any_attempt_counts_and_no_other),
        TEST(test_a_set_waits_for_every_copy_of_the_one_before),
        TEST(test_a_slow_set_has_the_long_timeout_and_is_not_multiplied),
        TEST(test_a_slow_device_is_late_every_time_but_soon_not_asked_twice),
        TEST(test_what_cannot_be_delivered_times_out_at_once),
        TEST(test_the_fence_stops_sets_alone),
        TEST(test_the_fence_closes_between_any_two_sets),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
