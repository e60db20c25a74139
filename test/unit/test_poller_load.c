/* The poller under loss, congestion, silence and stalls, on emulated devices that take 1 ms. */
#include "core/pipeline/parts.h"
#include "test/support/testbed.h"
#include "test/support/unit.h"

enum { HOSTS = 432 };

static struct testbed *bed;
static struct transport *transport;
static struct pipeline *pipeline;
static struct {
    uint32_t node;
    struct directed_path path;
} hosts[HOSTS];
static atomic_uint outcomes[SMP_ABANDONED + 1], late_count;

static void find_paths(void)
{
    struct sim *sim = bed->sim;
    struct directed_path *paths = NEW_ARRAY(struct directed_path, sim_node_count(sim));
    VECTOR(uint32_t) found = {0};
    VECTOR_PUSH(&found, sim_port_status(sim, sim_find_endport(sim, NULL, NULL)).node);
    unsigned host_count = 0;
    for (size_t next = 0; next < found.count; next++) {
        uint32_t node = found.items[next];
        if (sim_node(sim, node)->type == NODE_CA) {
            hosts[host_count].node = node;
            hosts[host_count++].path = paths[node];
        }
        for (unsigned port = 1; port <= sim_node(sim, node)->port_count; port++) {
            struct sim_port *peer = sim_port_status(sim, sim_port(sim, node, port)).peer;
            uint32_t beyond = sim_port_status(sim, peer).node;
            if (paths[beyond].hops || beyond == found.items[0])
                continue;
            paths[beyond] = paths[node];
            paths[beyond].ports[++paths[beyond].hops] = port;
            VECTOR_PUSH(&found, beyond);
        }
    }
    assert_int_equal(host_count, HOSTS);
    VECTOR_FREE(&found);
    free(paths);
}

static int set_up(void **state)
{
    for (unsigned outcome = 0; outcome <= SMP_ABANDONED; outcome++)
        outcomes[outcome] = 0;
    late_count = 0;
    bed =
        testbed_new("fattree:12,3", &(struct simulation_settings){.sim.service_time = MILLISECOND});
    find_paths();
    transport = simulation_transport(bed->simulation, NULL, NULL);
    pipeline = pipeline_new(
        transport,
        &(struct pipeline_settings){
            .threads = 1, .window = 4096, .device_window = 4, .timeout_ms = 200, .retries = 3});
    pipeline_start(pipeline);
    return 0;
}

static int tear_down(void **state)
{
    pipeline_free(pipeline);
    transport->ops->close(transport);
    testbed_free(bed);
    return 0;
}

static void end_smp(struct job *job, bool dropped)
{
    late_count += ((struct smp *)job)->was_late;
    outcomes[((struct smp *)job)->outcome]++;
    free(job);
}

static void ask(unsigned first_host, unsigned end_host, unsigned times)
{
    struct job_list list = STAILQ_HEAD_INITIALIZER(list);
    for (unsigned host = first_host; host < end_host; host++) {
        for (unsigned time = 0; time < times; time++) {
            struct smp *smp = NEW(struct smp);
            *smp = (struct smp){.job = {.run = end_smp, .source = host, .lane = LANE_REPLIES},
                                .attribute = UMAD_SM_ATTR_NODE_INFO,
                                .path = hosts[host].path};
            STAILQ_INSERT_TAIL(&list, &smp->job, link);
        }
    }
    poller_submit(pipeline->poller, &list);
}

static struct smp_stats stats(void)
{
    struct smp_stats read;
    poller_read_stats(pipeline->poller, &read);
    return read;
}

/* How many milliseconds pass until so many more SMPs are answered. */
static unsigned time_for(unsigned count)
{
    unsigned passed = 0;
    for (unsigned goal = outcomes[SMP_ANSWERED] + count; outcomes[SMP_ANSWERED] < goal; passed++) {
        assert_true(passed < 2000);
        testbed_pass(MILLISECOND);
    }
    return passed;
}

static void test_random_loss_costs_little(void **state)
{
    ask(0, HOSTS, 20);
    unsigned clean = time_for(HOSTS * 20);
    assert_true(stats().retries == 0 && stats().window == 128);
    testbed_fault(bed, "loss all 2");
    ask(0, HOSTS, 20);
    assert_in_range(time_for(HOSTS * 20), clean, 3 * clean);
    assert_in_range(stats().window, 64, 128);
    assert_in_range(late_count, 0, 10);
}

static void test_congestion_narrows_the_window_and_its_end_widens_it(void **state)
{
    testbed_fault(bed, "transit leaf001 100us 6");
    ask(0, HOSTS, 20);
    time_for(1500);
    /* It keeps rising and falling, so take its mean. */
    unsigned sum = 0;
    for (unsigned sample = 0; sample < 10; sample++, time_for(50))
        sum += stats().window;
    assert_in_range(sum / 10, 1, 20);
    testbed_fault(bed, "transit leaf001 0");
    time_for(3000);
    assert_true(stats().window == 128 && stats().timeouts == 0);
}

static void test_one_lossy_device_narrows_no_window_but_its_own(void **state)
{
    testbed_fault(bed, "loss \"%s\" 15", sim_node(bed->sim, hosts[9].node)->name);
    ask(9, 10, 100);
    time_for(100);
    assert_int_equal(stats().window, 32);
}

static void test_hundreds_of_silent_devices_leave_room_for_the_rest(void **state)
{
    ask(0, 100, 30);
    time_for(3000);
    for (unsigned host = 100; host < HOSTS; host++)
        testbed_fault(bed, "quirk \"%s\" silent", sim_node(bed->sim, hosts[host].node)->name);
    ask(100, HOSTS, 1);
    for (unsigned passed = 0; stats().late < HOSTS - 100; passed += 2) {
        assert_true(passed < 400);
        testbed_pass(2 * MILLISECOND);
    }
    ask(0, 100, 30);
    assert_in_range(time_for(3000), 1, 100);
    testbed_pass(2 * SECOND);
    assert_int_equal(outcomes[SMP_TIMED_OUT], HOSTS - 100);
    assert_int_equal(late_count, HOSTS - 100);
}

static void test_work_goes_on_at_once_after_a_stall(void **state)
{
    ask(0, HOSTS, 20);
    time_for(3000);
    testbed_fault(bed, "stall all 3s");
    for (unsigned passed = 0; passed < 3000; passed += 10)
        testbed_pass(10 * MILLISECOND);
    ask(0, HOSTS, 10);
    assert_in_range(time_for(HOSTS * 10), 1, 100);
    assert_int_equal(stats().window, 128);
}

int main(void)
{
#define TEST(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_random_loss_costs_little),
        TEST(test_congestion_narrows_the_window_and_its_end_widens_it),
        TEST(test_one_lossy_device_narrows_no_window_but_its_own),
        TEST(test_hundreds_of_silent_devices_leave_room_for_the_rest),
        TEST(test_work_goes_on_at_once_after_a_stall),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
