/* Random faults and returns, with every write judged. LIVE_ROUNDS multiplies the number of runs. */
#include <string.h>
#include <unistd.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "core/policy/policy.h"
#include "routing/quality.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

static double bandwidth(const struct map *map, const struct routes *routes)
{
    struct graph *graph = graph_build(map);
    struct quality quality =
        quality_measure(&(struct quality_request){.graph = graph,
                                                  .routes = routes,
                                                  .permutations = QUALITY_PERMUTATIONS,
                                                  .count_rates = true});
    graph_free(graph);
    return quality.bandwidth;
}

static void assert_settles(struct running *running)
{
    running_update(running);
    running_write_steps(running, routes_settle);
    struct routes *cold = routes_compute(&(struct routes_request){.map = running->map}, NULL);
    double settled = bandwidth(running->map, running->routes), best = bandwidth(running->map, cold);
    assert_int_equal(running->interrupted, 0);
    if (!(settled >= 0.99 * best) && !strstr(running->change.reason, "would interrupt traffic"))
        fail_msg("bandwidth settled at %f, and a cold start gives %f", settled, best);
    shared_unref(cold);
}

static void assert_adopts_unchanged(struct running *running)
{
    running_update(running);
    running_adopt(running);
    assert_int_equal(running->change.entries, 0);
    assert_int_equal(running->writes, 0);
    assert_false(routes_are_foreign(running->routes));
}

static void suffer(struct running *running, unsigned events)
{
    running->shuffles_ids = random_below(&running->random, 2);
    for (unsigned event = 0; event < events; event++) {
        unsigned at_once = random_below(&running->random, 5) ? 1 : 5;
        while (at_once--)
            running_random_event(running);
        running_discover(running);
        const struct routes *routes = running_reroute(running, routes_update);
        assert_int_not_equal(running->change.scope, CHANGE_RECOMPUTED);
        bool abandons = !random_below(&running->random, 4);
        running_write(running, routes, abandons ? random_below(&running->random, 12) : UINT64_MAX);
        if (!random_below(&running->random, 12))
            assert_adopts_unchanged(running);
    }
    if (random_below(&running->random, 2))
        running_end_faults(running);
    assert_settles(running);
    running_free(running);
}

static void shapes_survive_faults(void **state)
{
    static const char *const shapes[] = {"fattree:4,3",   "fattree:8,2",  "torus:3,3,2,1",
                                         "torus:5,4,1,1", "hyperx:3,4,2", "dragonfly:3,1,1",
                                         "random:16,3,2", "random:20,5,1"};
    for (unsigned seed = 1; seed <= running_rounds(24); seed++) {
        struct fabric *fabric = load_fabric(shapes[seed % ARRAY_SIZE(shapes)], 0, seed);
        suffer(running_start(fabric, seed % 5 == 0, seed), 40);
    }
}

static void larger_shapes_survive_faults(void **state)
{
    static const char *const shapes[] = {"fattree:6,3", "torus:4,4,3,1", "dragonfly:4,2,2"};
    for (unsigned seed = 1; seed <= running_rounds(3); seed++) {
        struct fabric *fabric = load_fabric(shapes[seed % ARRAY_SIZE(shapes)], seed % 2 * 5, seed);
        suffer(running_start(fabric, 0, seed), 12);
    }
}

static void tangles_survive_faults(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(50); seed++)
        suffer(running_start(tangled_fabric(seed, 10), 0, seed), 25);
}

static void real_clusters_survive_faults(void **state)
{
    static const char *const files[] = {
        "../shared/fabrics/plafrim.topo", "../shared/fabrics/fdr-8sw.topo",
        "../shared/fabrics/ufm-small.topo", "../shared/fabrics/avakas.topo"};
    if (access(files[0], R_OK) != 0)
        skip();
    for (unsigned seed = 0; seed < running_rounds(4); seed++)
        suffer(running_start(load_fabric(files[seed % ARRAY_SIZE(files)], 0, 0), 0, seed), 15);
}

/* Those that promise nothing on one VL are only held to reaching every LID. */
static void named_engines_survive_faults(void **state)
{
    static const struct {
        const char *engine, *shape;
        bool is_safe;
    } cases[] = {
        {"ftree", "fattree:4,3", true},   {"updn", "fattree:8,2", true},
        {"nue", "torus:4,3,1,1", true},   {"minhop", "torus:5,3,1,1", false},
        {"lash", "random:12,3,1", false},
    };
    for (unsigned seed = 0; seed < running_rounds(ARRAY_SIZE(cases)); seed++) {
        size_t i = seed % ARRAY_SIZE(cases);
        struct running *running = running_new(load_fabric(cases[i].shape, 0, seed), 0, seed);
        const struct policy *policy =
            policy_from_flags((const char *[]){"-R", cases[i].engine, NULL}, NULL);
        draft_set_policy(running->built, policy);
        shared_unref(policy);
        running->judges_writes = cases[i].is_safe;
        running->allows_loops = !cases[i].is_safe;
        running_update(running);
        running_adopt(running);
        assert_int_equal(running->writes, 0);
        assert_string_equal(running->routes->engine, cases[i].engine);
        for (int event = 0; event < 15; event++) {
            running_random_event(running);
            running_update(running);
        }
        running_end_faults(running);
        running_settle(running);
        running_free(running);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(shapes_survive_faults),
        cmocka_unit_test(larger_shapes_survive_faults),
        cmocka_unit_test(tangles_survive_faults),
        cmocka_unit_test(real_clusters_survive_faults),
        cmocka_unit_test(named_engines_survive_faults),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
