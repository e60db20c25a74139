/* Jobs as orders: into the store on the caller's thread, and from there to the sweeper. */
#pragma once

#include "core/ha/sm.h"
#include "routing/jobs/jobs.h"

/* The jobs that are running, from any thread. NULL if there are none. */
const struct jobs *job_orders_hold(struct sm *sm);

/*
 * Stores a job, or with `job` NULL the end of one; an ORDER_STEER then waits for its routes.
 * Returns 0, EALREADY if that changes nothing, or another errno.
 */
int job_orders_store(struct sm *sm, const char *name, const struct cluster_job *job,
                     struct error *error);

/* In the sweeper's turn: gives it the jobs, if the store has changed or one has expired. */
void job_orders_follow(struct sm *sm);
