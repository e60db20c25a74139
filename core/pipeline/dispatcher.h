/*
 * The dispatcher: worker threads that run jobs from three lanes, the first lane first.
 *
 * The jobs of one source form a strand. One worker at a time claims a strand, runs a few of its
 * jobs and puts it at the back of its lane, which keeps each source in order and makes sources
 * take turns. Jobs arrive in batches, and a batch wakes one worker, which calls for others only
 * if there is work for them.
 */
#pragma once

#include "core/base/clock.h"
#include "core/pipeline/pipeline.h"

enum lane { LANE_URGENT, LANE_REPLIES, LANE_SA, LANE_COUNT };

struct job {
    STAILQ_ENTRY(job) link;
    /* Does the work unless the job is `dropped`, and frees it either way. */
    void (*run)(struct job *job, bool dropped);
    int64_t queued_at;
    uint32_t source;
    uint8_t lane, meter;
};

STAILQ_HEAD(job_list, job);

struct dispatcher;

struct dispatcher *dispatcher_new(void);
/* Drops the jobs that are left. */
void dispatcher_free(struct dispatcher *dispatcher);

/* The meter that counts jobs under `name`, a string constant. Call it before any worker runs. */
uint8_t dispatcher_meter(struct dispatcher *dispatcher, const char *name);

/* Starts or ends workers until there are `count`. */
void dispatcher_resize(struct dispatcher *dispatcher, unsigned count);
void dispatcher_set_patience(struct dispatcher *dispatcher, int64_t patience);
/* While the SA lane is held its jobs wait. */
void dispatcher_hold_sa(struct dispatcher *dispatcher, bool held);

/* Takes all the jobs out of the list. */
void dispatcher_submit(struct dispatcher *dispatcher, struct job_list *jobs);
/* From a job: see pipeline_yield. */
bool dispatcher_yield(struct dispatcher *dispatcher);
/* From a job: signals the wakeup once this worker has finished the jobs at hand. */
void dispatcher_wake_soon(struct wakeup *wakeup);

void dispatcher_read_stats(struct dispatcher *dispatcher, struct pipeline_stats *stats);
