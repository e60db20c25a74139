#include "routing/jobs/jobs.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release_job(void *block)
{
    free(((struct cluster_job *)block)->hosts);
}

struct cluster_job *job_new(const char *name, const struct job_flow *flows, size_t count)
{
    struct cluster_job *job = shared_new(sizeof *job + count * sizeof *flows, release_job);
    snprintf(job->name, sizeof job->name, "%s", name);
    job->flow_count = count;
    if (count)
        memcpy(job->flows, flows, count * sizeof *flows);
    return job;
}

bool job_has_same_flows(const struct cluster_job *a, const struct cluster_job *b)
{
    bool same = a->flow_count == b->flow_count;
    for (uint32_t i = 0; same && a != b && i < a->flow_count; i++) {
        const struct job_flow *x = &a->flows[i], *y = &b->flows[i];
        same = x->from == y->from && x->to == y->to && x->weight == y->weight && x->ring == y->ring;
    }
    return same;
}

static void release(void *block)
{
    const struct jobs *jobs = block;
    for (size_t i = 0; i < jobs->count; i++)
        shared_unref(jobs->items[i]);
}

static int compare_with_name(const void *name, const void *item)
{
    return strcmp(name, (*(const struct cluster_job *const *)item)->name);
}

static int compare_jobs(const void *a, const void *b)
{
    return compare_with_name((*(const struct cluster_job *const *)a)->name, b);
}

const struct jobs *jobs_new(const struct cluster_job *const *items, size_t count)
{
    if (!count)
        return NULL;
    struct jobs *jobs =
        shared_new(sizeof *jobs + count * sizeof(const struct cluster_job *), release);
    for (; jobs->count < count; jobs->count++)
        jobs->items[jobs->count] = shared_ref(items[jobs->count]);
    qsort(jobs->items, count, sizeof(const struct cluster_job *), compare_jobs);
    return jobs;
}

int jobs_check_size(size_t job_count, size_t flow_count, struct error *error)
{
    if (job_count <= MOST_JOBS && flow_count <= MOST_JOB_FLOWS)
        return 0;
    return error_set(error, E2BIG, "there may be at most %d jobs, with %d flows in all", MOST_JOBS,
                     MOST_JOB_FLOWS);
}

size_t jobs_position(const struct jobs *jobs, const char *name)
{
    const struct cluster_job *const *found =
        jobs ? bsearch(name, jobs->items, jobs->count, sizeof(const struct cluster_job *),
                       compare_with_name)
             : NULL;
    return found ? (size_t)(found - jobs->items) : jobs_count(jobs);
}

const struct cluster_job *jobs_find(const struct jobs *jobs, const char *name)
{
    size_t position = jobs_position(jobs, name);
    return position < jobs_count(jobs) ? jobs->items[position] : NULL;
}

bool jobs_include(const struct jobs *jobs, const struct cluster_job *job)
{
    const struct cluster_job *found = jobs_find(jobs, job->name);
    return found && job_has_same_flows(found, job);
}

bool jobs_are_same(const struct jobs *a, const struct jobs *b)
{
    bool same = jobs_count(a) == jobs_count(b);
    for (size_t i = 0; same && a != b && i < jobs_count(a); i++)
        same = jobs_include(b, a->items[i]);
    return same;
}
