/*
 * The dispatcher: worker threads that run jobs from lanes, the first lane first. Anyone can flood
 * the lanes before that of replies, so after each turn in one of those the later lanes go first.
 *
 * The jobs of one source form a strand. One worker at a time claims a strand, runs a few of its
 * jobs and puts it at the back of its lane, which keeps each source in order and makes sources
 * take turns. A worker claims the strands of several quick SA requests at once, because such a
 * request costs no more than a trip to the dispatcher's lock. Jobs arrive in batches, and a batch
 * wakes one worker, which calls for others only if there is work for them.
 */
#pragma once

#include "core/base/clock.h"
#include "core/pipeline/pipeline.h"

/* The SA has a lane for each `enum effort`. */
enum lane {
    LANE_SM_INFO,
    LANE_TRAPS,
    LANE_REPLIES,
    LANE_SA,
    LANE_SA_LONG,
    LANE_SA_LONGEST,
    LANE_COUNT
};

struct job {
    STAILQ_ENTRY(job) link;
    /* Does the work unless the job is `dropped`, and frees it unless dispatcher_keeps_job. */
    void (*run)(struct job *job, bool dropped);
    int64_t queued_at;
    uint32_t source;
    uint32_t size; /* of an SA job, in bytes, which it takes from the budget while it waits */
    uint8_t lane, meter;
};

STAILQ_HEAD(job_list, job);

struct dispatcher;

struct dispatcher *dispatcher_new(void);
/* Drops the jobs that are left. */
void dispatcher_free(struct dispatcher *dispatcher);

/* The meter that counts jobs under `name`, a string constant. Call it before any worker runs. */
uint8_t dispatcher_meter(struct dispatcher *dispatcher, const char *name);

typedef void job_look_ahead(void *context, struct job *const *jobs, unsigned count);
/* See pipeline_look_ahead. Call it before any worker runs. */
void dispatcher_look_ahead(struct dispatcher *dispatcher, job_look_ahead *look, void *context);

/* Starts or ends workers until there are `count`. */
void dispatcher_resize(struct dispatcher *dispatcher, unsigned count);
void dispatcher_set_patience(struct dispatcher *dispatcher, int64_t patience);
/* While the SA lanes are held their jobs wait. */
void dispatcher_hold_sa(struct dispatcher *dispatcher, bool held);

/* Takes all the jobs out of the list. */
void dispatcher_submit(struct dispatcher *dispatcher, struct job_list *jobs);
/* From a job: see pipeline_yield. */
bool dispatcher_yield(struct dispatcher *dispatcher);
/* From a job: see pipeline_postpone and pipeline_hold. */
bool dispatcher_postpone(enum effort effort);
bool dispatcher_hold_job(int64_t patience);
/* From a job: whether one of those two has returned true for it. */
bool dispatcher_keeps_job(void);
void dispatcher_release_jobs(struct dispatcher *dispatcher);
/* See pipeline_take_memory. */
bool dispatcher_take_memory(struct dispatcher *dispatcher, size_t size);
void dispatcher_return_memory(struct dispatcher *dispatcher, size_t size);
/* From a job: signals the wakeup once this worker has finished the jobs at hand. */
void dispatcher_wake_soon(struct wakeup *wakeup);

void dispatcher_read_stats(struct dispatcher *dispatcher, struct pipeline_stats *stats);
void dispatcher_read_sa_loads(struct dispatcher *dispatcher, struct sa_load *loads, unsigned end);
