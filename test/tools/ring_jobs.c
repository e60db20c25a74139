/*
 * Prints a stream of jobs that keeps a cluster full, as lines of "add NAME HOSTS" and "remove
 * NAME".
 *
 *     ring_jobs FABRIC RUN CHANGES [--unsorted]
 *
 * A job has 8 to 128 hosts, in runs of RUN neighbours that are drawn at random. Jobs are added
 * until the cluster is full, and a line says "full". Then come at least CHANGES arrivals and
 * departures, which leave it full again. The cluster is the hosts that have the most adapters, in
 * name order. A job lists its hosts in that order too, as Slurm does, or with --unsorted as they
 * were drawn.
 */
#include <err.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "core/control/host_index.h"
#include "core/map/from_fabric.h"

enum { FEWEST_HOSTS = 8, MOST_HOSTS = 128, MOST_DEPARTURES = 3 };

struct job {
    unsigned name, count;
    uint32_t runs[MOST_HOSTS];
};

static VECTOR(const char *) hosts;
static VECTOR(uint32_t) idle_runs;
static VECTOR(struct job) jobs;
static unsigned run_length, last_name, changes;
static uint64_t seed = 1;
static bool is_sorted;

static unsigned choose_size(void)
{
    unsigned fewest = (FEWEST_HOSTS + run_length - 1) / run_length, most = MOST_HOSTS / run_length;
    unsigned size = fewest + random_below(&seed, most - fewest + 1);
    if (size + fewest <= idle_runs.count)
        return size;
    return idle_runs.count <= most ? idle_runs.count : idle_runs.count - fewest;
}

static int compare_runs(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

static void add_job(void)
{
    struct job job = {.name = ++last_name, .count = choose_size()};
    printf("add job%u ", job.name);
    for (unsigned i = 0; i < job.count; i++) {
        uint32_t *run = &idle_runs.items[random_below(&seed, idle_runs.count)];
        job.runs[i] = *run;
        *run = idle_runs.items[--idle_runs.count];
    }
    if (is_sorted)
        qsort(job.runs, job.count, sizeof *job.runs, compare_runs);
    for (const uint32_t *run = job.runs; run < job.runs + job.count; run++)
        for (size_t host = *run; host < MIN(*run + run_length, hosts.count); host++)
            printf("%s%s", host > *job.runs || run > job.runs ? "," : "", hosts.items[host]);
    putchar('\n');
    VECTOR_PUSH(&jobs, job);
    changes++;
}

static void remove_job(void)
{
    struct job *job = &jobs.items[random_below(&seed, jobs.count)];
    printf("remove job%u\n", job->name);
    for (unsigned i = 0; i < job->count; i++)
        VECTOR_PUSH(&idle_runs, job->runs[i]);
    *job = jobs.items[--jobs.count];
    changes++;
}

static void fill_cluster(void)
{
    while (idle_runs.count)
        add_job();
}

int main(int argc, char **argv)
{
    struct error error = {"usage: ring_jobs FABRIC RUN CHANGES [--unsorted]"};
    is_sorted = argc != 5 || strcmp(argv[4], "--unsorted") != 0;
    run_length = argc == 5 - is_sorted ? strtoul(argv[2], NULL, 10) : 0;
    struct fabric *fabric =
        run_length && run_length <= MOST_HOSTS ? fabric_load(argv[1], NULL, &error) : NULL;
    if (!fabric)
        errx(2, "%s", error.text);
    struct map *map = map_from_fabric(fabric, 0);
    struct host_index index = host_index_new(map);
    size_t rails = 0;
    VECTOR_FOR_EACH(host, &index.hosts)
        rails = MAX(rails, host->count);
    VECTOR_FOR_EACH(host, &index.hosts)
        if (host->count == rails)
            VECTOR_PUSH(&hosts, host->items->host.text);
    for (uint32_t first = 0; first < hosts.count; first += run_length)
        VECTOR_PUSH(&idle_runs, first);

    fill_cluster();
    puts("full");
    for (changes = 0; changes < strtoul(argv[3], NULL, 10); fill_cluster())
        for (unsigned count = 1 + random_below(&seed, MOST_DEPARTURES); count-- && jobs.count;)
            remove_job();
    host_index_destroy(&index);
    shared_unref(map);
    fabric_free(fabric);
    return 0;
}
