/* The queue of notices: its window, its order, its bound, and subscribers that do not answer. */
#include <sys/param.h>

#include "sa/limits.h"
#include "sa/reporter.h"
#include "test/support/served.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { HOSTS = 32, TRAP = 144, NUMBER = 32 /* where a test notice has its number */ };

static struct testbed *bed;
static struct sa *sa;

static struct listener {
    struct sim_listener listener;
    struct sim_port *port;
    bool is_deaf;
    unsigned lose_every, seen;
    uint32_t next; /* the number that it expects */
    unsigned skipped;
    uint64_t sum; /* of the numbers */
} listeners[HOSTS];

static bool acknowledge(struct sim_listener *base, const struct sim_packet *packet)
{
    struct listener *listener = (struct listener *)base;
    struct umad_sa_packet report;
    memcpy(&report, packet->message, MIN(packet->length, sizeof report));
    if (report.mad_hdr.mgmt_class != UMAD_CLASS_SUBN_ADM)
        return false;
    if (report.mad_hdr.method != UMAD_METHOD_REPORT || listener->is_deaf ||
        (listener->lose_every && ++listener->seen % listener->lose_every < 5))
        return true;
    uint32_t number = load32(report.data + NUMBER);
    listener->skipped += number > listener->next;
    listener->sum += number;
    listener->next = MAX(listener->next, number + 1);
    report.mad_hdr.method = UMAD_METHOD_REPORT_RESP;
    sim_send(bed->sim, listener->port,
             &(struct sim_packet){packet->address, 1, (uint8_t *)&report, MAD_SIZE});
    return true;
}

static struct sa_counters counters(void)
{
    struct sa_counters read;
    sa_read_counters(sa, &read);
    return read;
}

static int subscribe_all(void **state)
{
    bed = testbed_new("fattree:8,2", NULL);
    struct test_sm *sm = testbed_start_sm(bed, NULL, NULL);
    testbed_await_up(bed, sm);
    sa = sm_sa(sm->sm);
    struct listener *listener = listeners;
    for (uint32_t node = 0; node < sim_node_count(bed->sim); node++) {
        struct sim_port *port = sim_port(bed->sim, node, 1);
        if (sim_node(bed->sim, node)->type != NODE_CA || port == sm->port)
            continue;
        *listener = (struct listener){{acknowledge}, port};
        sim_listen(bed->sim, port, &listener++->listener);
        struct umad_sa_packet packet = sa_packet(UMAD_METHOD_SET, UMAD_ATTR_INFORM_INFO);
        served_inform_info(packet.data, TRAP, true);
        struct mad_address to = {.qp = 1, .lid = sim_port_status(bed->sim, port).sm_lid};
        sim_send(bed->sim, port, &(struct sim_packet){to, 1, (uint8_t *)&packet, MAD_SIZE});
    }
    AWAIT(counters().subscriptions == HOSTS - 1);
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

/* Notices about one subject must arrive in order; about many, they may travel together. */
static void forward_traps(struct sa *to, uint32_t first, uint32_t count, uint32_t subjects)
{
    for (uint32_t number = first; number < first + count; number++) {
        uint8_t notice[ATTRIBUTE_SIZE] = {0x84, 0, 0, 1, 0, TRAP};
        store32(notice + NOTICE_SUBJECT_GID, number % subjects);
        store32(notice + NUMBER, number);
        sa_forward_trap(to, notice, 0);
    }
}

static void a_storm_reaches_every_subscriber(void **state)
{
    enum { STORM = 2200 };
    forward_traps(sa, 0, STORM, STORM);
    AWAIT(counters().reports.delivered == STORM * (HOSTS - 1));
    for (unsigned host = 0; host < HOSTS - 1; host++)
        assert_int_equal(listeners[host].sum, STORM * (STORM - 1) / 2);
    struct report_counters reports = counters().reports;
    assert_true(!reports.lost && !reports.resent && !reports.queued_notices);
}

static void loss_keeps_the_notices_of_one_subject_in_order(void **state)
{
    listeners[3].lose_every = 11;
    forward_traps(sa, 0, 30, 1);
    AWAIT(counters().reports.delivered == 30 * (HOSTS - 1));
    assert_true(listeners[3].next == 30 && !listeners[3].skipped && counters().reports.resent);
}

static void silent_subscribers_hold_nobody_up_and_are_dropped(void **state)
{
    for (unsigned host = 0; host < 20; host++)
        listeners[host].is_deaf = true;
    forward_traps(sa, 0, 100, 100);
    testbed_quiesce();
    assert_int_equal(counters().reports.delivered, 100 * (HOSTS - 21));

    testbed_pass(10 * SECOND);
    sim_lock(bed->sim);
    listeners[0].is_deaf = false;
    sim_unlock(bed->sim);
    AWAIT(counters().subscriptions == HOSTS - 20);
    assert_true(listeners[0].sum == 100 * 99 / 2);
    assert_int_equal(counters().reports.subscriptions_dropped, 19);
    assert_int_equal(counters().reports.queued_notices, 0);
}

static void the_caller_sends_nothing_and_loss_past_the_bound_is_counted(void **state)
{
    enum { EXCESS = MAX_QUEUED_NOTICES / 2, ALL = MAX_QUEUED_NOTICES + EXCESS };
    struct served *served = served_new("fattree:4,2", NULL, NULL);
    served_subscribe(served, 1, TRAP, true);
    served_subscribe(served, 2, TRAP + 1, true);
    forward_traps(served->sa, 0, MAX_QUEUED_NOTICES, ALL);
    assert_int_equal(served->reports.count, 0);
    /* The first Report stays unanswered while more notices come. */
    reporter_step(served->sa->reporter);
    forward_traps(served->sa, MAX_QUEUED_NOTICES, EXCESS, ALL);
    while (reporter_step(served->sa->reporter))
        continue;
    struct report_counters reports = served_counters(served).reports;
    assert_int_equal(served->reports.count, 1);
    assert_int_equal(reports.queued_notices, MAX_QUEUED_NOTICES);
    assert_int_equal(reports.lost, EXCESS - 1);
    served_free(served);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, subscribe_all, stop)
    const struct CMUnitTest tests[] = {
        TEST(a_storm_reaches_every_subscriber),
        TEST(loss_keeps_the_notices_of_one_subject_in_order),
        TEST(silent_subscribers_hold_nobody_up_and_are_dropped),
        cmocka_unit_test(the_caller_sends_nothing_and_loss_past_the_bound_is_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
