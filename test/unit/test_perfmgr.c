/* The performance manager within a whole SM. */
#include "core/control/perfmgr/perfmgr.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

/* What the device shows and what the SM has summed up, after two bursts that each nearly fill it.
 */
static struct port_counters count_twice(const char *flag)
{
    struct testbed *bed = testbed_new("fattree:4,2", NULL);
    struct test_sm *sm = testbed_start_sm(bed, NULL, flag, NULL);
    testbed_await_up(bed, sm);
    struct perfmgr *perfmgr = perfmgr_start(sm->sm, NULL, NULL);
    for (unsigned burst = 0; burst < 2; burst++) {
        testbed_fault(bed, "count leaf002[1] SymbolErrorCounter 60000");
        assert_int_equal(perfmgr_pass(perfmgr, NULL), 0);
    }
    assert_int_equal(perfmgr_pass(perfmgr, NULL), 0);
    counters_list ports = perfmgr_list_ports(perfmgr, true);
    assert_int_equal(ports.count, 1);
    struct port_counters counters = ports.items[0];
    VECTOR_FREE(&ports);
    perfmgr_stop(perfmgr);
    testbed_free(bed);
    return counters;
}

static void only_the_perfmgr_option_clears_counters(void **state)
{
    struct port_counters kept = count_twice(NULL), cleared = count_twice("--perfmgr");
    assert_int_equal(kept.on_device[COUNTER_SYMBOL_ERRORS], UINT16_MAX);
    assert_int_equal(cleared.on_device[COUNTER_SYMBOL_ERRORS], 0);
    assert_int_equal(cleared.totals[COUNTER_SYMBOL_ERRORS], 120000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(only_the_perfmgr_option_clears_counters)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
