/* Emulated Linux hosts under a whole SM, while the partitions and their groups change. */
#include "core/policy/policy.h"
#include "test/support/scratch.h"
#include "test/support/served.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { HOSTS = 8 };

static struct testbed *bed;
static struct test_sm *sm;

static struct host_counters hosts(void)
{
    return hosts_counters(bed->simulation->hosts);
}

static void start(const char *flag)
{
    bed = testbed_new("fattree:4,2", &(struct simulation_settings){.hosts.ipv6 = true});
    const char *file = scratch_file("partitions", "Default=0x7fff, ipoib : ALL=full;");
    sm = testbed_start_sm(bed, NULL, "-P", file, flag, NULL);
    testbed_await_up(bed, sm);
    hosts_start(bed->simulation->hosts);
    AWAIT(hosts().settled == HOSTS);
    testbed_pass(SECOND);
}

static int stop(void **state)
{
    testbed_free(bed);
    return 0;
}

static void reload(const char *partitions)
{
    struct error error;
    scratch_file("partitions", "%s", partitions);
    const struct policy *policy = policy_reload(sm->policy, &error);
    if (!policy || sm_order(sm->sm, &(struct sm_order){ORDER_RELOAD, .policy = policy}, &error))
        fail_msg("%s", error.text);
    shared_unref(policy);
    testbed_pass(SECOND);
}

/* As one host that boots again does. */
static void assert_a_rebooted_host_fits_in(void)
{
    testbed_fault(bed, "reboot \"node00005 HCA-1\"");
    testbed_pass(SECOND);
    AWAIT(hosts().settled == HOSTS);
    assert_int_equal(hosts().refused, 0);
}

static void all_hosts_move_to_new_parameters_together(void **state)
{
    static const char *const changes[] = {"mtu=5", "rate=7", "sl=2", "Q_Key=0x77", "TClass=8"};
    start(NULL);
    sa_group_list before = sa_list_groups(sm_sa(sm->sm), false);
    for (size_t i = 0; i < ARRAY_SIZE(changes); i++) {
        struct sim_counters earlier = sim_counters(bed->sim);
        uint64_t joins = hosts().joins;
        char text[100];
        sprintf(text, "Default=0x7fff, ipoib, %s : ALL=full;", changes[i]);
        reload(text);
        reload(text);
        assert_int_equal(sim_counters(bed->sim).reregistrations - earlier.reregistrations, HOSTS);
        assert_int_equal(sim_counters(bed->sim).mft_entries_changed, earlier.mft_entries_changed);
        assert_int_equal(hosts().joins - joins, 6 * HOSTS);
        assert_true(hosts().settled == HOSTS && !hosts().refused);
    }
    sa_group_list after = sa_list_groups(sm_sa(sm->sm), false);
    assert_int_equal(after.count, before.count);
    for (size_t i = 0; i < after.count; i++)
        assert_true(after.items[i].parameters.traffic_class == 8 &&
                    after.items[i].parameters.mlid == before.items[i].parameters.mlid);
    sa_free_groups(&before);
    sa_free_groups(&after);
    assert_a_rebooted_host_fits_in();
}

static void hosts_that_may_not_be_asked_keep_their_groups(void **state)
{
    start("--no_clients_rereg");
    reload("Default=0x7fff, ipoib, mtu=5 : ALL=full;");
    assert_int_equal(sim_counters(bed->sim).reregistrations, 0);
    assert_true(testbed_events(bed, "groups-changed", "no_clients_rereg"));
    assert_a_rebooted_host_fits_in();
}

static void the_first_join_in_a_new_partition_is_granted(void **state)
{
    start(NULL);
    uint64_t joins = hosts().joins;
    reload("Default=0x7fff, ipoib : ALL=full; ten=0x55, ipoib, indx0 : ALL=full;");
    assert_int_equal(hosts().joins - joins, 6 * HOSTS);
    assert_true(hosts().settled == HOSTS && !hosts().refused && !hosts().timed_out);
}

static size_t hosts_without_ipoib(void)
{
    sa_refusal_list refusals = sa_list_ipoib_refusals(sm_sa(sm->sm));
    size_t count = refusals.count;
    VECTOR_FREE(&refusals);
    return count;
}

static void a_host_without_ipoib_is_named_once_and_until_it_joins(void **state)
{
    start(NULL);
    testbed_fault(bed, "slow \"node00004 HCA-1\" 1xSDR");
    testbed_pass(100 * SECOND);
    assert_int_equal(hosts_without_ipoib(), 1);
    assert_int_equal(testbed_events(bed, "ipoib-refused", "node00004"), 1);
    reload("Default=0x7fff, ipoib, rate=2 : ALL=full;");
    AWAIT(hosts().settled == HOSTS);
    assert_int_equal(hosts_without_ipoib(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(all_hosts_move_to_new_parameters_together, stop),
        cmocka_unit_test_teardown(hosts_that_may_not_be_asked_keep_their_groups, stop),
        cmocka_unit_test_teardown(the_first_join_in_a_new_partition_is_granted, stop),
        cmocka_unit_test_teardown(a_host_without_ipoib_is_named_once_and_until_it_joins, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
