/*
 * Seeded faults, one or several at a time, under a whole SM whose hosts run IPoIB. After each the
 * subnet must work again with no referee finding. The seed also picks the fabric, and whether it
 * has missing cables, slow devices, link training time and loss. FAULTS and SEED in the environment
 * set the size.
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

static const char *random_node(struct testbed *bed, uint64_t *random, enum node_type type)
{
    for (;;) {
        uint32_t index = random_below(random, sim_node_count(bed->sim));
        const struct fabric_node *node = sim_node(bed->sim, index);
        if (node->type == type && sim_port(bed->sim, index, 1) != bed->sms.items[0]->port)
            return node->name;
    }
}

/* Makes the agent of a switch sick for a while. The switch forwards all the time. */
static int64_t sicken_a_switch(struct testbed *bed, uint64_t *random)
{
    static const char *const sicknesses[][2] = {
        {"quirk \"%s\" silent", "quirk \"%s\" silent off"},
        {"quirk \"%s\" ignores-sets", "quirk \"%s\" ignores-sets off"},
        {"quirk \"%s\" refuses-sets", "quirk \"%s\" refuses-sets off"},
        {"quirk \"%s\" blocks-directed", "quirk \"%s\" blocks-directed off"},
        {"service \"%s\" 300ms", "service \"%s\" 0"},
        {"unreadable \"%s\"[1]", "unreadable \"%s\"[1] off"},
    };
    const char *const *commands = sicknesses[random_below(random, ARRAY_SIZE(sicknesses))];
    const char *name = random_node(bed, random, NODE_SWITCH);
    unsigned seconds = 1 + random_below(random, 4);
    char cure[128];
    snprintf(cure, sizeof cure, commands[1], name);
    testbed_fault(bed, commands[0], name);
    testbed_fault(bed, "after %us %s", seconds, cure);
    return seconds * SECOND;
}

/* Faults of management alone must cost the other hosts nothing. */
static void hinder_management(struct testbed *bed, struct test_sm *sm, uint64_t *random)
{
    /* The repair of the last fault may not be over. */
    testbed_pass(3 * SECOND);
    struct sim_counters before = sim_counters(bed->sim);
    int64_t duration = 3 * SECOND;
    bool is_stall = random_below(random, 4) == 0;
    if (is_stall)
        testbed_fault(bed, "stall all 3s");
    else
        duration = sicken_a_switch(bed, random);
    testbed_fault(bed, "flap \"%s\"", random_node(bed, random, NODE_CA));
    testbed_pass(duration);
    testbed_await_up(bed, sm);
    struct sim_counters after = sim_counters(bed->sim);
    assert_int_equal(after.active_link_bounces, before.active_link_bounces);
    assert_int_equal(after.outage_time, before.outage_time);
    assert_in_range(after.reregistrations - before.reregistrations, 0, 2);
}

/* The later faults of a burst land while the SM is at work on the first. */
static unsigned inject_faults(struct testbed *bed, uint64_t *random)
{
    unsigned burst = random_below(random, 3) ? 1 : 2 + random_below(random, 3);
    int64_t sickness = random_below(random, 8) ? 0 : sicken_a_switch(bed, random);
    for (unsigned made = 0; made < burst; made++) {
        char done[128];
        sim_random_fault(bed->sim, done, sizeof done);
        log_info("test: %s", done);
        for (int64_t until = clock_real() + random_below(random, 400) * MICROSECOND;
             burst > 1 && clock_real() < until;)
            continue;
    }
    testbed_pass(sickness);
    return burst;
}

static void run_fabric(uint64_t seed)
{
    static const char *const shapes[] = {"fattree:4,3",   "torus:3,3,2,1", "dragonfly:3,1,1",
                                         "random:14,3,1", "hyperx:3,3,2",  "fattree:6,2"};
    const char *shape = shapes[seed % ARRAY_SIZE(shapes)];
    print_message("SEED=%u: %s\n", (unsigned)seed, shape);
    uint64_t random = seed;
    struct fabric_variation variation = {random_below(&random, 2) * 10, seed % 5 < 2, seed};
    struct simulation_settings settings = {
        .sim = {.seed = seed, .check_links = true, .count_outages = true}, .start_hosts = true};
    struct testbed *bed = testbed_of(fabric_load(shape, &variation, NULL), &settings);
    struct test_sm *sm = testbed_start_sm(bed, NULL, "-l", seed % 7 == 0 ? "1" : "0",
                                          "--link_hold_down", "300", NULL);
    testbed_await_up(bed, sm);
    testbed_pass(4 * SECOND);
    assert_int_equal(hosts_counters(bed->simulation->hosts).timed_out, 0);
    if (seed % 4 == 3)
        testbed_fault(bed, "loss all 1");
    if (random_below(&random, 2))
        testbed_fault(bed, "training 500ms");
    if (random_below(&random, 3) == 0) {
        testbed_fault(bed, "service \"%s\" 30ms", random_node(bed, &random, NODE_SWITCH));
        testbed_fault(bed, "service \"%s\" 30ms", random_node(bed, &random, NODE_CA));
    }

    for (unsigned made = 0; made < FAULTS_PER_FABRIC;) {
        made += inject_faults(bed, &random);
        testbed_await_up(bed, sm);
        await_multicast(bed, sm);
        testbed_pass(random_below(&random, 5) * TESTBED_STEP);
        if (random_below(&random, 12) == 0)
            hinder_management(bed, sm, &random);
        testbed_assert_no_findings(bed);
    }
    struct sim_counters counters = sim_counters(bed->sim);
    print_message("  healthy hosts had no route for %.0f ms, at most %.0f ms at a time\n",
                  clock_ms(counters.outage_time), clock_ms(counters.longest_outage));
    testbed_free(bed);
}

static void test_random_faults(void **state)
{
    unsigned fabrics = from_environment("FAULTS", 300) / FAULTS_PER_FABRIC;
    for (unsigned i = 0; i < fabrics; i++)
        run_fabric(from_environment("SEED", 1) + i);
}

static void fault_random_cable(struct testbed *bed, uint64_t random, const char *verb)
{
    for (;;) {
        uint32_t index = random_below(&random, sim_node_count(bed->sim));
        const struct fabric_node *node = sim_node(bed->sim, index);
        unsigned number = 1 + random_below(&random, node->port_count);
        struct sim_port *peer = sim_port_status(bed->sim, sim_port(bed->sim, index, number)).peer;
        if (node->type == NODE_SWITCH && peer &&
            sim_node(bed->sim, sim_port_status(bed->sim, peer).node)->type == NODE_SWITCH) {
            testbed_fault(bed, "%s \"%s\"[%u]", verb, node->name, number);
            return;
        }
    }
}

/* Not every cable returns, so that settling has more to do than to undo the repairs. */
static void stall_as_settling_begins(uint64_t seed)
{
    enum { CUTS = 4 };
    struct simulation_settings settings = {
        .sim = {.seed = seed, .check_links = true, .count_outages = true}, .start_hosts = true};
    struct testbed *bed = testbed_new("torus:3,3,2,1", &settings);
    struct test_sm *sm = testbed_start_sm(bed, NULL, "--link_hold_down", "300", NULL);
    testbed_await_up(bed, sm);
    for (unsigned cut = 0; cut < CUTS; cut++) {
        fault_random_cable(bed, seed * CUTS + cut, "cut");
        testbed_await_up(bed, sm);
    }
    testbed_pass(SECOND);
    for (unsigned cut = 1; cut < CUTS; cut++)
        fault_random_cable(bed, seed * CUTS + cut, "restore");
    testbed_pass(TESTBED_STEP);

    int64_t outage = sim_counters(bed->sim).outage_time;
    unsigned evictions = testbed_events(bed, "routing", "moved too");
    testbed_fault(bed, "service all 20ms");
    testbed_fault(bed, "stall all 3s");
    testbed_pass(4 * SECOND);
    assert_true(testbed_events(bed, "sick-agent", "") > 0);
    testbed_await_up(bed, sm);
    await_multicast(bed, sm);
    assert_int_equal(testbed_events(bed, "routing", "moved too"), evictions);
    assert_int_equal(sim_counters(bed->sim).outage_time, outage);
    testbed_free(bed);
}

static void test_settling_that_never_began_is_not_forced_through(void **state)
{
    stall_as_settling_begins(4);
    stall_as_settling_begins(6);
}

int main(int argc, char **argv)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_faults),
        cmocka_unit_test(test_settling_that_never_began_is_not_forced_through),
    };
    if (argc > 1)
        cmocka_set_test_filter(argv[1]);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
