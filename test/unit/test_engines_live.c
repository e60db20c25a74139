/* The named engines in a running SM, on an emulated fabric that keeps changing. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <unistd.h>

#include <cmocka.h>

#include "routing/routes.h"
#include "test/support/testbed.h"

static void assert_engine(struct test_sm *sm, const char *engine)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    assert_string_equal(map->routes->engine, engine);
    shared_unref(map);
}

/* The switch dies just after the SM's next Set. */
static void kill_in_mid_sweep(struct testbed *bed, const char *name)
{
    uint64_t sets = sim_counters(bed->sim).sets;
    for (unsigned tries = 0; tries < 200 && sim_counters(bed->sim).sets == sets; tries++)
        usleep(50);
    testbed_fault(bed, "kill %s", name);
}

static void engines_survive_switches_that_vanish_in_mid_sweep(void **state)
{
    const char *engines[] = {"minhop", "updn",   "dnup", "ftree", "dor",
                             "sssp",   "dfsssp", "lash", "nue"};
    /* Shortest routes between spines close a credit loop. */
    struct simulation_settings settings = {.sim.host_traffic_only = true};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        struct testbed *bed = testbed_new("fattree:6,2", &settings);
        struct test_sm *sm = testbed_start_sm(bed, NULL, "-R", engines[i], "-l", i % 2 ? "1" : "0",
                                              "--link_hold_down", "0", NULL);
        kill_in_mid_sweep(bed, "spine001");
        testbed_await_up(bed, sm);
        testbed_fault(bed, "revive spine001");
        kill_in_mid_sweep(bed, "leaf003");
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
