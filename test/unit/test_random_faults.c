/*
 * Seeded faults, one or several at a time, under a whole SM whose hosts run IPoIB. After each the
 * subnet must work again with no referee finding. FAULTS and SEED in the environment set the size.
 */
#include "core/base/log.h"
#include "core/base/random.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { FAULTS_PER_FABRIC = 50 };

static unsigned from_environment(const char *name, unsigned otherwise)
{
    return getenv(name) ? strtoul(getenv(name), NULL, 0) : otherwise;
}

static int check_broadcast(struct testbed *bed, struct test_sm *sm, struct error *error)
{
    const struct map *map = map_hold(sm_maps(sm->sm));
    VECTOR(struct sim_port *) members = {0};
    for (uint32_t index = 0; index < sim_node_count(bed->sim); index++) {
        const struct fabric_node *node = sim_node(bed->sim, index);
        if (node->type == NODE_CA && map_find_node(map, node->guid))
            VECTOR_PUSH(&members, sim_port(bed->sim, index, 1));
    }
    shared_unref(map);
    int code = sim_check_multicast(bed->sim, FIRST_MLID, members.items, members.count, error);
    VECTOR_FREE(&members);
    return code;
}

static void await_multicast(struct testbed *bed, struct test_sm *sm)
{
    struct error error;
    for (int64_t began = clock_now(); check_broadcast(bed, sm, &error); testbed_pass(TESTBED_STEP))
        if (clock_now() - began > 60 * SECOND)
            fail_msg("broadcast does not work: %s", error.text);
}

static void run_fabric(uint64_t seed)
{
    static const char *const shapes[] = {"fattree:4,3",   "torus:3,3,2,1", "dragonfly:3,1,1",
                                         "random:14,3,1", "hyperx:3,3,2",  "fattree:6,2"};
    const char *shape = shapes[seed % ARRAY_SIZE(shapes)];
    print_message("SEED=%u: %s\n", (unsigned)seed, shape);
    struct fabric_variation variation = {0, seed % 5 < 2, seed};
    struct simulation_settings settings = {.sim.seed = seed, .start_hosts = true};
    struct testbed *bed = testbed_of(fabric_load(shape, &variation, NULL), &settings);
    struct test_sm *sm = testbed_start_sm(bed, NULL, "-l", seed % 7 == 0 ? "1" : "0",
                                          "--link_hold_down", "300", NULL);
    testbed_await_up(bed, sm);
    testbed_pass(4 * SECOND);
    assert_int_equal(hosts_counters(bed->simulation->hosts).timed_out, 0);
    if (seed % 4 == 3)
        testbed_fault(bed, "loss all 1");

    uint64_t random = seed;
    for (unsigned made = 0; made < FAULTS_PER_FABRIC;) {
        /* The later faults of a burst land while the SM is at work on the first. */
        for (unsigned burst = random_below(&random, 3) ? 1 : 2 + random_below(&random, 3);
             burst && made < FAULTS_PER_FABRIC; burst--, made++) {
            char done[128];
            sim_random_fault(bed->sim, done, sizeof done);
            log_info("test: %s", done);
            for (int64_t until = clock_real() + random_below(&random, 400) * MICROSECOND;
                 burst > 1 && clock_real() < until;)
                continue;
        }
        testbed_await_up(bed, sm);
        await_multicast(bed, sm);
        testbed_pass(random_below(&random, 5) * TESTBED_STEP);
        testbed_assert_no_findings(bed);
    }
    testbed_free(bed);
}

static void test_random_faults(void **state)
{
    unsigned fabrics = from_environment("FAULTS", 300) / FAULTS_PER_FABRIC;
    for (unsigned i = 0; i < fabrics; i++)
        run_fabric(from_environment("SEED", 1) + i);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_random_faults)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
