/* The named engines in a running SM, on an emulated fabric that keeps changing. */
#include <string.h>
#include <unistd.h>

#include "routing/routes.h"
#include "test/support/scratch.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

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

static unsigned path_sl(void *context, uint16_t source_lid, uint16_t destination_lid)
{
    const struct map *map = *(const struct map **)context;
    return map ? routes_path_sl(map->routes, map, map_find_lid(map, source_lid), destination_lid)
               : 0;
}

/* The referee follows the SLs through the SL2VL tables that the switches were given. */
static void sls_and_sl2vl_tables_keep_a_torus_free_of_loops(void **state)
{
    const char *config =
        scratch_file("torus.conf", "torus 5 5 1\n"
                                   "xp_link 0x0002c90300000100 0x0002c90300000200\n"
                                   "yp_link 0x0002c90300000100 0x0002c90300000600\n");
    const char *engines[] = {"torus-2QoS", "lash", "dfsssp"};
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++) {
        const struct map *map = NULL;
        struct simulation_settings settings = {
            .sim = {.path_sl = path_sl, .path_sl_context = &map}};
        struct error error;
        struct fabric *fabric = fabric_load("torus:5,5,1,1", NULL, &error);
        struct testbed *bed = testbed_of(fabric, &settings);
        struct test_sm *manager =
            testbed_start_sm(bed, NULL, "-R", engines[i], "--torus_config", config, NULL);
        AWAIT(testbed_status(manager).subnet_up);
        assert_int_not_equal(sim_check_fabric(bed->sim, manager->port, &error), 0);
        assert_non_null(strstr(error.text, "credit-loop"));
        map = map_hold(sm_maps(manager->sm));
        if (sim_check_fabric(bed->sim, manager->port, &error))
            fail_msg("%s: %s", engines[i], error.text);
        if (sim_check_sm_sls(bed->sim, &error))
            fail_msg("%s: %s", engines[i], error.text);
        assert_engine(manager, engines[i]);
        testbed_free(bed);
        shared_unref(map);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(engines_survive_switches_that_vanish_in_mid_sweep),
        cmocka_unit_test(sls_and_sl2vl_tables_keep_a_torus_free_of_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
