#include "routing/jobs/jobs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void release_job(void *block)
{
    free(((struct job *)block)->hosts);
}

struct job *job_new(const char *name, const struct job_flow *flows, size_t count)
{
    struct job *job = shared_new(sizeof *job + count * sizeof *flows, release_job);
    snprintf(job->name, sizeof job->name, "%s", name);
    job->flow_count = count;
    if (count)
        memcpy(job->flows, flows, count * sizeof *flows);
    return job;
}

bool job_has_same_flows(const struct job *a, const struct job *b)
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
    return strcmp(name, (*(const struct job *const *)item)->name);
}

static int compare_jobs(const void *a, const void *b)
{
    return compare_with_name((*(const struct job *const *)a)->name, b);
}

const struct jobs *jobs_new(const struct job *const *items, size_t count)
{
    if (!count)
        return NULL;
    struct jobs *jobs = shared_new(sizeof *jobs + count * sizeof(const struct job *), release);
    for (; jobs->count < count; jobs->count++)
        jobs->items[jobs->count] = shared_ref(items[jobs->count]);
    qsort(jobs->items, count, sizeof(const struct job *), compare_jobs);
    return jobs;
}

const struct job *jobs_find(const struct jobs *jobs, const char *name)
{
    const struct job *const *found = jobs ? bsearch(name, jobs->items, jobs->count,
                                                    sizeof(const struct job *), compare_with_name)
                                          : NULL;
    return found ? *found : NULL;
}

bool jobs_include(const struct jobs *jobs, const struct job *job)
{
    const struct job *found = jobs_find(jobs, job->name);
    return found && job_has_same_flows(found, job);
}

bool jobs_are_same(const struct jobs *a, const struct jobs *b)
{
    bool same = jobs_count(a) == jobs_count(b);
    for (size_t i = 0; same && a != b && i < jobs_count(a); i++)
        same = jobs_include(b, a->items[i]);
    return same;
}
