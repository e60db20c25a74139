/*
 * Seeded takeovers on devices that take 1 ms, each with a cable cut just before, during or just
 * after it. The cut must be repaired with no referee finding, and no group may lose a member.
 * TAKEOVERS and SEED in the environment set the size.
 */
#include "core/base/log.h"
#include "core/base/random.h"
#include "sa/inspect.h"
#include "test/support/rivals.h"

enum { TAKEOVERS_PER_FABRIC = 5, LEAVES = 8, HOSTS = 16 };

static struct testbed *bed;
static uint64_t random_state;

static unsigned from_environment(const char *name, unsigned otherwise)
{
    return getenv(name) ? strtoul(getenv(name), NULL, 0) : otherwise;
}

static unsigned pick(unsigned count)
{
    return random_below(&random_state, count);
}

static void pass_milliseconds(unsigned count)
{
    while (count--)
        testbed_pass(MILLISECOND);
}

static struct test_sm *start_sm(unsigned host, unsigned priority)
{
    char text[8];
    snprintf(text, sizeof text, "%u", priority);
    return testbed_start_sm(bed, HOST(host), "-p", text, "--link_hold_down", "300", NULL);
}

static size_t memberships(struct test_sm *sm)
{
    struct sa_counters counters;
    sa_read_counters(sm_sa(sm->sm), &counters);
    return counters.memberships;
}

static bool broadcast_works(void)
{
    struct sim_port *members[HOSTS];
    for (unsigned host = 1; host <= HOSTS; host++)
        members[host - 1] = sim_port(bed->sim, host_port(bed, host).node, 1);
    return !sim_check_multicast(bed->sim, FIRST_MLID, members, HOSTS, NULL);
}

static void take_over(struct test_sm *master, unsigned masters_host, struct test_sm *standby)
{
    char link[32];
    if (pick(2))
        snprintf(link, sizeof link, "leaf%03u[%u]", 1 + pick(LEAVES), 3 + pick(2));
    else
        snprintf(link, sizeof link, "spine1-%03u[%u]", 1 + pick(LEAVES), 3 + pick(2));
    size_t before = memberships(master);
    pass_milliseconds(pick(20));
    bool cut_comes_first = pick(3) == 0;
    if (cut_comes_first) {
        testbed_fault(bed, "cut %s", link);
        pass_milliseconds(pick(16));
    }
    log_info("test: the master dies");
    /* An SM that stops wakes its own reader with an SMP, and the clock is frozen. */
    testbed_fault(bed, "service \"%s\" 0ms", HOST(masters_host));
    testbed_stop_sm(bed, master);
    if (!cut_comes_first) {
        while (state_of(standby) == SM_STANDBY && pick(400))
            pass_milliseconds(1);
        pass_milliseconds(pick(pick(2) ? 10 : 100));
        testbed_fault(bed, "cut %s", link);
    }
    await_sole_master(bed, standby);
    assert_int_equal(memberships(standby), before);
    AWAIT(broadcast_works());
    testbed_assert_no_findings(bed);
    testbed_fault(bed, "restore %s", link);
    testbed_await_up(bed, standby);
}

static void run_fabric(uint64_t seed)
{
    print_message("SEED=%u\n", (unsigned)seed);
    random_state = seed;
    bed = testbed_new("fattree:4,3",
                      &(struct simulation_settings){.sim.seed = seed, .start_hosts = true});
    unsigned hosts[] = {1 + pick(HOSTS / 2), HOSTS - pick(HOSTS / 2)};
    struct test_sm *master = start_sm(hosts[0], MAX_SM_PRIORITY);
    AWAIT(hosts_counters(bed->simulation->hosts).settled == HOSTS);
    for (unsigned round = 1; round <= TAKEOVERS_PER_FABRIC; round++) {
        struct test_sm *standby = start_sm(hosts[round % 2], MAX_SM_PRIORITY - round);
        AWAIT(copied_at(standby));
        /* Sometimes the master is still settling from the last round. */
        testbed_pass(pick(10) * TESTBED_STEP);
        testbed_fault(bed, "service all 1ms");
        take_over(master, hosts[(round + 1) % 2], standby);
        testbed_fault(bed, "service all 0ms");
        master = standby;
    }
    testbed_free(bed);
}

static void test_random_takeovers(void **state)
{
    unsigned fabrics = from_environment("TAKEOVERS", 10) / TAKEOVERS_PER_FABRIC;
    for (unsigned i = 0; i < fabrics; i++)
        run_fabric(from_environment("SEED", 1) + i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_takeovers)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
