/* One of the dispatcher's queues: a strand of jobs for each source. Its caller holds the lock. */
#pragma once

#include "core/pipeline/dispatcher.h"

struct strand {
    struct job *first, *last;
    struct strand *next_ready;
    unsigned count;
    bool scheduled; /* ready, or claimed by a worker */
    struct sa_load
        load; /* in LANE_SA, where each LID has a strand: its load in all the SA's lanes */
};

struct lane_queue {
    const struct lane_rules *rules;
    struct strand *strands, *first_ready, *last_ready;
    unsigned queued, scheduled, claimed; /* jobs, strands and strands */
};

/* The jobs that a worker took from a strand, and then what they cost. */
struct claim {
    struct strand *strand;
    struct job *jobs;
    uint32_t source;
    struct sa_load load;
};

void lane_init(struct lane_queue *lane, enum lane index);
/* Drops the jobs that are left. */
void lane_destroy(struct lane_queue *lane);
/* Drops a job and those that follow it. Accepts NULL. */
void jobs_drop(struct job *job);

struct strand *lane_strand(const struct lane_queue *lane, uint32_t source);
bool lane_has_room(const struct lane_queue *lane, const struct strand *strand);
/* True if the strand had nothing to do before, and so needs a worker. */
bool lane_add(struct lane_queue *lane, struct strand *strand, struct job *job);

/* Takes at most that many jobs from the first ready strand, and returns how many it took. */
unsigned lane_claim(struct lane_queue *lane, unsigned most, struct claim *claim);
/* Puts a claimed strand at the back of the lane, if it has more jobs. */
void lane_release(struct lane_queue *lane, struct strand *strand);
