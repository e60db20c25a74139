/* The jobs that run on the fabric, as the traffic that they make. All are immutable shared blocks.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

#include "core/base/error.h"
#include "core/base/shared.h"

enum { JOB_NAME_SIZE = 64, MOST_JOBS = 4096, MOST_JOB_FLOWS = 1 << 18 /* of all jobs together */ };

struct job_flow {
    uint64_t from, to; /* port GUIDs */
    float weight;      /* the share of its hosts' line rate that it takes, at most 1 */
    uint32_t ring;     /* the flows of a ring stand together, and run at the pace of the slowest */
};

/* A job that is any other set of flows has them all in one ring. */
struct cluster_job {
    char name[JOB_NAME_SIZE];
    uint64_t revision; /* of the order that it was read from, or 0 */
    char *hosts;       /* its own copy of the list that its rings were made from, or NULL */
    time_t added_at, expires_at; /* on the wall clock; the latter may be 0 */
    uint32_t flow_count;
    struct job_flow flows[];
};

struct jobs {
    size_t count;
    const struct cluster_job *items[]; /* by name */
};

/* Copies the flows. */
struct cluster_job *job_new(const char *name, const struct job_flow *flows, size_t count);
bool job_has_same_flows(const struct cluster_job *a, const struct cluster_job *b);

/* Takes a reference to each, and sorts them. NULL, which stands for no jobs, if there are none. */
const struct jobs *jobs_new(const struct cluster_job *const *items, size_t count);
/* Returns 0, or E2BIG for too many jobs or flows. */
int jobs_check_size(size_t job_count, size_t flow_count, struct error *error);

/* The count of the jobs if there is none of that name. */
size_t jobs_position(const struct jobs *jobs, const char *name);
/* NULL if there is none of that name. */
const struct cluster_job *jobs_find(const struct jobs *jobs, const char *name);
/* Whether there is a job with this one's name and flows. */
bool jobs_include(const struct jobs *jobs, const struct cluster_job *job);
bool jobs_are_same(const struct jobs *a, const struct jobs *b);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_FLOW(flow, job)                                                                   \
    for (const struct job_flow *flow = (job)->flows; flow < (job)->flows + (job)->flow_count;      \
         flow++)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline size_t jobs_count(const struct jobs *jobs)
{
    return jobs ? jobs->count : 0;
}
