/* Stalls that pass, and routing that takes long, unseat no master and disturb no host. */
#include <semaphore.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/control/pulse.h"
#include "routing/live/live.h"
#include "test/support/rivals.h"
#include "test/support/scratch.h"

static struct testbed *bed;
static struct test_sm *master, *standby;
static struct sim_counters before;
static unsigned changes_of_state;

static int start(void **state)
{
    bed = testbed_new("fattree:4,2", &(struct simulation_settings){.start_hosts = true});
    master = testbed_start_sm(bed, HOST(1), "-p", "5", "--sweep", "2", NULL);
    testbed_await_up(bed, master);
    standby = testbed_start_sm(bed, HOST(8), NULL);
    AWAIT(copied_at(standby) && hosts_counters(bed->simulation->hosts).settled == 8);
    before = sim_counters(bed->sim);
    changes_of_state = testbed_events(bed, "state", "");
    return 0;
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static void assert_nobody_noticed(void)
{
    assert_int_equal(testbed_events(bed, "state", ""), changes_of_state);
    assert_int_equal(sim_counters(bed->sim).reregistrations, before.reregistrations);
    assert_int_equal(sim_counters(bed->sim).link_bounces, before.link_bounces);
    assert_int_equal(testbed_status(standby).master_guid, master->transport->port_guid);
    assert_true(sa_answers(bed, 4));
}

static void stall(const char *what)
{
    testbed_fault(bed, "stall %s 6s", what);
    testbed_pass(10 * SECOND);
    assert_nobody_noticed();
    assert_int_equal(sim_counters(bed->sim).lft_entries_changed, before.lft_entries_changed);
    assert_int_equal(testbed_status(master).concern_count + testbed_status(standby).concern_count,
                     0);
    assert_true(clock_now() - copied_at(standby) < SECOND);
}

static void the_masters_adapter_stalls(void **state)
{
    stall("\"node00001 HCA-1\"");
}

static void the_standbys_adapter_stalls(void **state)
{
    stall("\"node00008 HCA-1\"");
}

static void the_masters_switch_stalls(void **state)
{
    stall("leaf001");
}

static void the_whole_fabric_stalls(void **state)
{
    stall("all");
}

static void a_cut_during_a_stall_is_repaired_after_it(void **state)
{
    testbed_fault(bed, "stall all 4s");
    testbed_pass(SECOND);
    testbed_fault(bed, "cut leaf002[3]");
    testbed_pass(6 * SECOND);
    assert_int_equal(testbed_await_up(bed, master), 0);
    assert_nobody_noticed();
}

static sem_t routing_may_end;
static atomic_bool is_next_routing_slow;

typeof(routes_update) __real_routes_update; /* NOLINT: the linker chooses these two names */

const struct routes *__wrap_routes_update(const struct reroute_request *request, /* NOLINT */
                                          struct change *change, struct error *error)
{
    if (atomic_exchange(&is_next_routing_slow, false))
        sem_wait(&routing_may_end);
    return __real_routes_update(request, change, error);
}

static int listen_as_systemd(void)
{
    struct sockaddr_un address = {AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", scratch_path("notify"));
    int listener = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    assert_int_equal(bind(listener, (struct sockaddr *)&address, sizeof address), 0);
    setenv("NOTIFY_SOCKET", address.sun_path, true);
    return listener;
}

static bool has_heard_watchdog(int listener)
{
    bool has_heard = false;
    for (char text[256] = ""; read(listener, text, sizeof text - 1) > 0;
         memset(text, 0, sizeof text))
        has_heard |= strstr(text, "WATCHDOG=1") != NULL;
    return has_heard;
}

static void routing_that_takes_two_minutes_is_no_hang(void **state)
{
    int listener = listen_as_systemd();
    struct pulse *pulse = pulse_start(master->sm);
    sem_init(&routing_may_end, 0, 0);
    is_next_routing_slow = true;
    testbed_fault(bed, "cut leaf003[3]");
    AWAIT(!is_next_routing_slow);
    unsigned silences = 0;
    for (unsigned i = 0; i < 12; i++) {
        pass_seconds(10);
        silences += !has_heard_watchdog(listener) || !sa_answers(bed, 2);
    }
    sem_post(&routing_may_end);
    pulse_stop(pulse);
    close(listener);
    assert_int_equal(silences, 0);
    assert_int_equal(testbed_events(bed, "stuck", ""), 0);
    testbed_await_up(bed, master);
    assert_nobody_noticed();
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        TEST(the_masters_adapter_stalls),
        TEST(the_standbys_adapter_stalls),
        TEST(the_masters_switch_stalls),
        TEST(the_whole_fabric_stalls),
        TEST(a_cut_during_a_stall_is_repaired_after_it),
        TEST(routing_that_takes_two_minutes_is_no_hang),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
