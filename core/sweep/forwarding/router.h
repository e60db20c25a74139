/* Routing on a thread of its own, on a held map, so that the sweeper never waits for it. */
#pragma once

#include "core/base/clock.h"
#include "core/base/vector.h"
#include "routing/live/live.h"
#include "routing/live/plan.h"

enum routing_task {
    ROUTE_UPDATE,
    ROUTE_ADOPT,
    ROUTE_SETTLE,
    ROUTE_REBALANCE,
    ROUTE_STEER,
    ROUTE_PREPARE,       /* only makes the next repair quicker */
    ROUTE_JUDGE_BALANCE, /* the same, and fails with advice if a cold start would be better */
};

struct routing_job {
    enum routing_task task;
    struct reroute_request request;
    atomic_bool is_cancelled, is_done;
    struct wakeup *wakeup;
    struct thread *thread;

    /* Once it is done. The caller may take the first two, and leave NULL. */
    const struct routes *routes;
    struct plan *plan;
    struct change change;
    struct error error; /* if there are no routes */
};

/* Takes over the request's references. Its map must not change any more. */
struct routing_job *routing_job_start(enum routing_task task, struct reroute_request request,
                                      struct wakeup *wakeup);

/* Jobs that nobody wants any more, until their threads have ended. All zeros is an empty list. */
struct routing_jobs {
    VECTOR(struct routing_job *) list;
};

/* Cancels the job, which may be NULL, and does not wait for it. */
void routing_jobs_abandon(struct routing_jobs *jobs, struct routing_job *job);
/* Frees those that are done, or with `waits` all of them. */
void routing_jobs_reap(struct routing_jobs *jobs, bool waits);
