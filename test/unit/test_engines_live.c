/* The named engines in a running SM, on an emulated fabric that keeps changing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "routing/routes.h"
#include "test/support/testbed.h"

static void assert_engine(struct test_sm *sm, const char *engine)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_string_equal(map->routes->engine, engine);
    shared_unref(map);
}

static void engines_survive_switches_that_vanish_in_mid_sweep(void **state)
{
    const char *engines[] = {"minhop", "updn",   "dnup", "ftree", "dor",
                             "sssp",   "dfsssp", "lash", "nue"};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        struct testbed *bed = testbed_new(
            "fattree:4,2", &(struct simulation_settings){.sim = {.service_time = 100 * MICROSECOND,
                                                                 .host_traffic_only = true}});
        testbed_fault(bed, "after %zuus kill spine001", 300 + 500 * i);
        struct test_sm *sm =
            testbed_start_sm(bed, NULL, "-R", engines[i], "-l", i % 2 ? "1" : "0", NULL);
        testbed_await_up(bed, sm);
        testbed_fault(bed, "revive spine001");
        testbed_fault(bed, "after %zuus kill leaf003", 100 + 200 * i);
        testbed_pass(10 * MILLISECOND);
        testbed_fault(bed, "revive leaf003");
        testbed_await_up(bed, sm);
        assert_engine(sm, engines[i]);
        testbed_free(bed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(engines_survive_switches_that_vanish_in_mid_sweep),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
