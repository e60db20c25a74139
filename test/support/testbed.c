#include "test/support/testbed.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "core/base/journal.h"
#include "core/policy/policy.h"
#include "test/support/unit.h"

/* A test that fails leaves its SMs running, and the next one would wait for them for ever. */
static bool is_in_use;

struct testbed *testbed_of(struct fabric *fabric, const struct simulation_settings *settings)
{
    if (is_in_use) {
        print_error("the testbed of a failed test is still running, so no more tests are run\n");
        _exit(EXIT_FAILURE);
    }
    is_in_use = true;
    struct simulation_settings own = settings ? *settings : (struct simulation_settings){0};
    own.sim.check_loops = true;
    const char *levels = getenv("WEFT_TEST_LOG");
    log_set_levels(levels ? strtoul(levels, NULL, 0) : 0);
    assert_int_equal(
        log_open(&(struct log_settings){.path = levels ? "stderr" : "/dev/null"}, NULL), 0);
    clock_freeze(true);

    struct error error;
    struct testbed *bed = NEW(struct testbed);
    bed->journal_start = journal_last_number();
    bed->simulation = simulation_new(fabric, &own, &error);
    if (!bed->simulation)
        fail_msg("%s", error.text);
    bed->sim = bed->simulation->sim;
    fabric_free(fabric);
    return bed;
}

struct testbed *testbed_new(const char *source, const struct simulation_settings *settings)
{
    struct error error;
    struct fabric *fabric = fabric_load(source, NULL, &error);
    if (!fabric)
        fail_msg("%s", error.text);
    return testbed_of(fabric, settings);
}

void testbed_assert_no_findings(struct testbed *bed)
{
    if (sim_finding_count(bed->sim))
        fail_msg("the referee has %zu findings, first %s: %s", sim_finding_count(bed->sim),
                 sim_finding(bed->sim, 0)->rule, sim_finding(bed->sim, 0)->text);
}

void testbed_free(struct testbed *bed)
{
    while (bed->sms.count)
        testbed_stop_sm(bed, bed->sms.items[0]);
    log_close();
    is_in_use = false;
    testbed_assert_no_findings(bed);
    simulation_free(bed->simulation);
    VECTOR_FREE(&bed->sms);
    free(bed);
    clock_freeze(false);
}

struct test_sm *testbed_start_sm(struct testbed *bed, const char *endport, ...)
{
    const char *flags[32];
    va_list arguments;
    va_start(arguments, endport);
    for (size_t i = 0; (flags[i] = va_arg(arguments, const char *)); i++)
        assert_true(i + 1 < ARRAY_SIZE(flags));
    va_end(arguments);

    struct error error;
    struct test_sm *sm = NEW(struct test_sm);
    if (!(sm->policy = policy_from_flags(flags, &error)) ||
        !(sm->port = sim_find_endport(bed->sim, endport, &error)) ||
        !(sm->transport = simulation_transport(bed->simulation, endport, &error)))
        fail_msg("%s", error.text);
    if (bed->prepare)
        bed->prepare(sm->transport);
    if (!(sm->sm = sm_start(sm->transport, sm->policy, &error)))
        fail_msg("%s", error.text);
    VECTOR_PUSH(&bed->sms, sm);
    return sm;
}

void testbed_stop_sm(struct testbed *bed, struct test_sm *sm)
{
    VECTOR_FOR_EACH(entry, &bed->sms)
        if (*entry == sm)
            *entry = bed->sms.items[--bed->sms.count];
    sm_stop(sm->sm);
    sm->transport->ops->close(sm->transport);
    shared_unref(sm->policy);
    free(sm);
}

void testbed_fault(struct testbed *bed, const char *format, ...)
{
    char command[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    struct error error;
    log_info("test: %s", command);
    if (sim_command(bed->sim, &error, "%s", command))
        fail_msg("%s", error.text);
}

/* The time that the other threads have run, or -1 if one is running or about to. */
static int64_t others_run_time(void)
{
    int64_t total = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task; total >= 0 && (task = readdir(tasks));) {
        int id = (int)strtol(task->d_name, NULL, 10);
        char path[64], text[64] = "";
        snprintf(path, sizeof path, "%d/stat", id);
        int file = id && id != gettid() ? openat(dirfd(tasks), path, O_RDONLY) : -1;
        if (file < 0)
            continue;
        const char *name_end = read(file, text, sizeof text - 1) > 0 ? strrchr(text, ')') : NULL;
        close(file);
        /* The kernel numbers each thread's CPU clock like this. */
        struct timespec ran = {0};
        clock_gettime((clockid_t)(~(unsigned)id << 3 | 6), &ran);
        total = name_end && name_end[2] != 'S' ? -1 : total + ran.tv_sec * SECOND + ran.tv_nsec;
    }
    closedir(tasks);
    return total;
}

void testbed_quiesce(void)
{
    /* One look is not enough: a thread may wake one that the look has passed, and then sleep. */
    for (int64_t before = -1, now; (now = others_run_time()) < 0 || now != before; before = now)
        if (now < 0)
            usleep(100);
}

void testbed_pass(int64_t duration)
{
    testbed_quiesce();
    for (; duration > 0; duration -= TESTBED_STEP) {
        clock_warp(MIN(duration, TESTBED_STEP));
        testbed_quiesce();
    }
}

struct sm_status testbed_status(struct test_sm *sm)
{
    struct sm_status status;
    sm_read_status(sm->sm, &status);
    return status;
}

int64_t testbed_await_up(struct testbed *bed, struct test_sm *sm)
{
    int64_t began = clock_now();
    struct error error = {"the SM does not say that the subnet is up"};
    testbed_quiesce();
    while (!testbed_status(sm).subnet_up || sim_check_fabric(bed->sim, sm->port, &error)) {
        if (clock_now() - began > 200 * SECOND)
            fail_msg("the subnet did not come up: %s", error.text);
        testbed_pass(TESTBED_STEP);
    }
    return clock_now() - began;
}

unsigned testbed_events(const struct testbed *bed, const char *kind, const char *text)
{
    unsigned count = 0;
    struct journal_entry entry = {.number = bed->journal_start};
    while (journal_read(entry.number, &entry, 1))
        count += strcmp(entry.kind, kind) == 0 && strstr(entry.text, text);
    return count;
}

struct sim_port_status testbed_port(struct testbed *bed, const char *node, unsigned number)
{
    uint32_t index;
    struct error error;
    if (sim_find_node(bed->sim, node, &index, &error))
        fail_msg("%s", error.text);
    return sim_port_status(bed->sim, sim_port(bed->sim, index, number));
}
