/* The input as a file of flows, as the output of squeue, and as a stored job. What it gives is
 * steered. */
#include <assert.h>
#include <string.h>

#include "core/control/commands/job/queue.h"
#include "core/ha/store/job_text.h"
#include "routing/live/live.h"
#include "test/support/fuzz.h"
#include "test/support/routed.h"

unsigned fuzz_brief_runs = 500;

static const struct map *map;
static struct host_index hosts;

/* Drops the jobs. */
static void steer(const struct jobs *jobs)
{
    struct change change;
    const struct routes *routes =
        routes_steer(&(struct reroute_request){.map = map, .jobs = jobs}, &change, NULL);
    assert(routes);
    shared_unref(routes);
    shared_unref(jobs);
}

static void store_and_steer(const struct order_book *empty, const struct cluster_job *job)
{
    const struct order_book *book = book_with_job(empty, NULL, job->name, job);
    const struct jobs *jobs = book_jobs(book, NULL, 0);
    assert(jobs_include(jobs, job));
    steer(jobs);
    shared_unref(book);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!map) {
        map = written_map(fabric_load("fattree:4,2", NULL, NULL));
        hosts = host_index_new(map);
    }
    char *flows = strndup((const char *)data, size), *queue = xstrdup(flows);
    const struct order_book *empty = book_new();
    const struct order_book *book =
        book_amend(empty, &(struct amendment){KIND_JOB, "stored", flows, false}, 1);
    steer(book_jobs(book, NULL, 0));

    struct error error;
    struct cluster_job *job = NULL;
    if (!job_from_flows(map, &hosts, "flows", "input", flows, &job, &error))
        store_and_steer(empty, job);
    const struct jobs *jobs;
    if (!queue_read(&hosts, "input", queue, &jobs, &error)) {
        store_and_steer(empty, jobs->items[0]);
        steer(jobs);
    }
    shared_unref(job);
    shared_unref(book);
    shared_unref(empty);
    free(flows);
    free(queue);
    return 0;
}
