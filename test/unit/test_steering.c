/* Routes for jobs, with every write judged. LIVE_ROUNDS multiplies the number of random runs. */
#include <stdio.h>
#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"
#include "routing/jobs/sharing.h"
#include "routing/live/change.h"
#include "test/support/routed.h"
#include "test/support/running.h"
#include "test/support/unit.h"

enum { MOST_HOSTS = 256 };

/* Hosts in random order, dealt out to jobs of one ring each. */
struct cluster {
    struct running *running;
    uint64_t idle[MOST_HOSTS];
    unsigned idle_count, serial;
    VECTOR(const struct cluster_job *) jobs;
};

static struct cluster cluster_new(struct fabric *fabric, uint64_t seed)
{
    struct cluster cluster = {running_start(fabric, 0, seed)};
    FOR_EACH_NODE(node, cluster.running->built)
        FOR_EACH_ENDPORT(port, node)
            if (node->type == NODE_CA && cluster.idle_count < MOST_HOSTS)
                cluster.idle[cluster.idle_count++] = node->ports[port].guid;
    return cluster;
}

static void cluster_free(struct cluster *cluster)
{
    VECTOR_FOR_EACH(job, &cluster->jobs)
        shared_unref(*job);
    VECTOR_FREE(&cluster->jobs);
    running_free(cluster->running);
}

static void publish_jobs(struct cluster *cluster)
{
    shared_unref(cluster->running->jobs);
    cluster->running->jobs = jobs_new(cluster->jobs.items, cluster->jobs.count);
}

static void add_job(struct cluster *cluster, unsigned size)
{
    struct job_flow flows[MOST_HOSTS];
    char name[JOB_NAME_SIZE];
    size = size < cluster->idle_count ? size : cluster->idle_count;
    for (unsigned i = 0; i < size; i++) {
        uint64_t *host =
            &cluster->idle[random_below(&cluster->running->random, cluster->idle_count)];
        flows[i] = (struct job_flow){.from = *host, .weight = 1};
        *host = cluster->idle[--cluster->idle_count];
    }
    for (unsigned i = 0; i < size; i++)
        flows[i].to = flows[(i + 1) % size].from;
    snprintf(name, sizeof name, "%u", cluster->serial++);
    VECTOR_PUSH(&cluster->jobs, job_new(name, flows, size));
    publish_jobs(cluster);
}

static void remove_job(struct cluster *cluster)
{
    const struct cluster_job **job =
        &cluster->jobs.items[random_below(&cluster->running->random, cluster->jobs.count)];
    FOR_EACH_FLOW(flow, *job)
        cluster->idle[cluster->idle_count++] = flow->from;
    shared_unref(*job);
    *job = cluster->jobs.items[--cluster->jobs.count];
    publish_jobs(cluster);
}

static void steer(struct running *running)
{
    running_write_steps(running, routes_steer);
    assert_int_equal(running->interrupted, 0);
    assert_false(routes_need_steering(running->routes, running->jobs));
}

static double share(const struct running *running)
{
    struct sharing sharing = sharing_measure(running->map, running->jobs);
    sharing_destroy(&sharing);
    return sharing.mean;
}

static void fill(struct cluster *cluster)
{
    while (cluster->idle_count) {
        add_job(cluster, 4 + random_below(&cluster->running->random, 12));
        steer(cluster->running);
    }
}

/* Of the ports that the flows of a job leave by, or with NO_INDEX those of all jobs. */
static uint64_t hash_paths(const struct running *running, uint32_t job)
{
    struct sharing sharing = sharing_measure(running->map, running->jobs);
    uint64_t hash = 0;
    VECTOR_FOR_EACH(crossing, &sharing.crossings)
        if (job == NO_INDEX || crossing->job == job)
            hash = hash64(hash + (crossing->port.node << 8 | crossing->port.port)) + crossing->job;
    sharing_destroy(&sharing);
    return hash;
}

/* Another job may move only if it gains. */
static void remove_job_quietly(struct cluster *cluster)
{
    struct running *running = cluster->running;
    uint64_t paths[MOST_HOSTS];
    remove_job(cluster);
    for (uint32_t job = 0; job < cluster->jobs.count; job++)
        paths[job] = hash_paths(running, job);
    struct sharing before = sharing_measure(running->map, running->jobs);
    steer(running);
    struct sharing after = sharing_measure(running->map, running->jobs);
    for (uint32_t job = 0; job < cluster->jobs.count; job++)
        assert_true(hash_paths(running, job) == paths[job]
                        ? after.shares[job].mean >= before.shares[job].mean
                        : after.shares[job].mean > before.shares[job].mean);
    sharing_destroy(&before);
    sharing_destroy(&after);
}

static void a_slowed_ring_takes_the_links_that_are_freed(void **state)
{
    struct cluster cluster = cluster_new(load_fabric("fattree:6,3", 0, 0), 1);
    struct cluster idle = cluster;
    add_job(&cluster, MOST_HOSTS);
    steer(cluster.running);
    memcpy(cluster.idle, idle.idle, sizeof idle.idle);
    cluster.idle_count = idle.idle_count;
    add_job(&cluster, MOST_HOSTS);
    steer(cluster.running);
    assert_true(share(cluster.running) == 0.5);
    shared_unref(cluster.jobs.items[0]);
    cluster.jobs.items[0] = cluster.jobs.items[--cluster.jobs.count];
    publish_jobs(&cluster);
    steer(cluster.running);
    assert_true(share(cluster.running) == 1);
    cluster_free(&cluster);
}

static void full_trees_run_at_line_rate(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(2); seed++) {
        struct cluster cluster =
            cluster_new(load_fabric(seed % 2 ? "fattree:6,3" : "fattree:12,2", 0, seed), seed);
        for (unsigned round = 0; round < 6; round++) {
            fill(&cluster);
            assert_true(share(cluster.running) == 1);
            remove_job_quietly(&cluster);
            remove_job_quietly(&cluster);
        }
        cluster_free(&cluster);
    }
}

/* Each leaf has one link to spare, so a cut costs nothing once the repair has been steered. */
static void rings_regain_line_rate_after_a_cut(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(3); seed++) {
        struct fabric *fabric = load_fabric("fattree:12,2", 0, 0);
        for (uint32_t node = 0; node < fabric->nodes.count; node++)
            if (fabric->nodes.items[node].type == NODE_CA &&
                fabric->nodes.items[node].ports[1].peer_port == 2)
                fabric_disconnect(fabric, node, 1);
        struct cluster cluster = cluster_new(fabric, seed);
        struct running *running = cluster.running;
        fill(&cluster);
        running_cut(running, running_any_link(running), true);
        running_update(running);
        assert_true(routes_need_steering(running->routes, running->jobs));
        steer(running);
        assert_true(share(running) == 1);
        running_end_faults(running);
        uint64_t paths = hash_paths(running, NO_INDEX);
        running_settle(running);
        assert_int_equal(hash_paths(running, NO_INDEX), paths);
        cluster_free(&cluster);
    }
}

static const char *const shapes[] = {"fattree:4,3",  "fattree:8,2",     "torus:3,3,2,2",
                                     "hyperx:3,4,2", "dragonfly:3,2,1", "random:16,4,2"};

static void jobs_gain_and_leave_nothing_behind(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(12); seed++) {
        struct cluster cluster =
            cluster_new(load_fabric(shapes[seed % ARRAY_SIZE(shapes)], seed % 4 * 2, seed), seed);
        struct running *running = cluster.running;
        struct map *plain = draft_from(running->map);
        fill(&cluster);
        struct sharing before = sharing_measure(plain, running->jobs);
        assert_true(share(running) >= before.mean);
        sharing_destroy(&before);

        uint64_t paths = hash_paths(running, NO_INDEX);
        double steered = share(running);
        running_write_steps(running, routes_rebalance);
        if (seed % 2)
            running_adopt(running);
        steer(running);
        assert_true(steered < 1 ? share(running) >= steered
                                : hash_paths(running, NO_INDEX) == paths);
        while (cluster.jobs.count)
            remove_job_quietly(&cluster);
        assert_int_equal(change_count_unwritten(plain, running->routes), 0);
        shared_unref(plain);
        cluster_free(&cluster);
    }
}

static void drains_stay_lossless(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(6); seed++) {
        struct cluster cluster =
            cluster_new(load_fabric(shapes[seed % ARRAY_SIZE(shapes)], 0, seed), seed);
        fill(&cluster);
        running_hold_out(cluster.running, running_any_link(cluster.running), EXCLUDED_DRAINED);
        running_update(cluster.running);
        assert_int_equal(cluster.running->interrupted, 0);
        steer(cluster.running);
        cluster_free(&cluster);
    }
}

/* Repairs may come in the middle of steering, and may fix switches. */
static void steering_survives_faults(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(12); seed++) {
        struct fabric *fabric = seed % 4 ? load_fabric(shapes[seed % ARRAY_SIZE(shapes)], 0, seed)
                                         : tangled_fabric(seed, 12);
        struct cluster cluster = cluster_new(fabric, seed);
        struct running *running = cluster.running;
        running->shuffles_ids = seed % 2;
        for (unsigned event = 0; event < 30; event++) {
            if (cluster.idle_count && random_below(&running->random, 3))
                add_job(&cluster, 2 + random_below(&running->random, 12));
            else if (cluster.jobs.count)
                remove_job(&cluster);
            if (random_below(&running->random, 3))
                steer(running);
            else
                running_write(running, running_reroute(running, routes_steer),
                              random_below(&running->random, 6));
            running_random_event(running);
            running_update(running);
            assert_int_not_equal(running->change.scope, CHANGE_RECOMPUTED);
            if (!random_below(&running->random, 8))
                running_write_steps(running, routes_settle);
        }
        running_end_faults(running);
        running_settle(running);
        steer(running);
        cluster_free(&cluster);
    }
}

static void fixed_switches_keep_their_tables(void **state)
{
    for (unsigned seed = 1; seed <= running_rounds(6); seed++) {
        struct cluster cluster =
            cluster_new(load_fabric(shapes[seed % ARRAY_SIZE(shapes)], 0, seed), seed);
        struct running *running = cluster.running;
        fill(&cluster);
        uint32_t id = running_any_switch(running);
        running_fix(running, id, true);
        running_update(running);
        const struct node *node = map_find_node(running->map, map_node(running->built, id)->guid);
        const uint8_t *lft = shared_ref(node->lft);
        remove_job(&cluster);
        steer(running);
        fill(&cluster);
        assert_int_equal(
            change_count_entries(lft, routes_lft(running->routes, map_node(running->map, id))), 0);
        shared_unref(lft);
        cluster_free(&cluster);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(full_trees_run_at_line_rate),
        cmocka_unit_test(rings_regain_line_rate_after_a_cut),
        cmocka_unit_test(jobs_gain_and_leave_nothing_behind),
        cmocka_unit_test(a_slowed_ring_takes_the_links_that_are_freed),
        cmocka_unit_test(drains_stay_lossless),
        cmocka_unit_test(steering_survives_faults),
        cmocka_unit_test(fixed_switches_keep_their_tables),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
