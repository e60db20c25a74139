#include "core/sweep/forwarding/router.h"

#include "core/base/alloc.h"
#include "core/base/thread.h"
#include "routing/live/followers.h"

static void run(void *context)
{
    static const struct routes *(*const reroute[])(const struct reroute_request *, struct change *,
                                                   struct error *) = {
        [ROUTE_UPDATE] = routes_update, [ROUTE_ADOPT] = routes_adopt,
        [ROUTE_SETTLE] = routes_settle, [ROUTE_REBALANCE] = routes_rebalance,
        [ROUTE_STEER] = routes_steer,
    };
    struct routing_job *job = context;
    thread_busy("routing");
    if (job->task < ARRAY_SIZE(reroute))
        job->routes = reroute[job->task](&job->request, &job->change, &job->error);
    else
        routes_prepare_for_repair(job->request.map);
    if (job->task == ROUTE_JUDGE_BALANCE && !routes_are_unbalanced(&job->request, &job->error))
        job->error = (struct error){0};
    job->routes = routes_with_followers(job->routes, job->request.map);
    if (job->routes && !job->is_cancelled)
        job->plan = plan_new(job->request.map, job->routes);
    thread_idle();
    job->is_done = true;
    wakeup_signal(job->wakeup);
}

struct routing_job *routing_job_start(enum routing_task task, struct reroute_request request,
                                      struct wakeup *wakeup)
{
    struct routing_job *job = NEW(struct routing_job);
    job->task = task;
    job->request = request;
    job->request.cancel = &job->is_cancelled;
    job->wakeup = wakeup;
    job->thread = thread_start("router", run, job);
    return job;
}

static void free_job(struct routing_job *job)
{
    thread_join(job->thread);
    plan_free(job->plan);
    shared_unref(job->routes);
    shared_unref(job->request.map);
    shared_unref(job->request.jobs);
    shared_unref(job->request.foresight);
    free(job);
}

void routing_jobs_abandon(struct routing_jobs *jobs, struct routing_job *job)
{
    if (!job)
        return;
    job->is_cancelled = true;
    VECTOR_PUSH(&jobs->list, job);
}

void routing_jobs_reap(struct routing_jobs *jobs, bool waits)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(job, &jobs->list) {
        if (waits || (*job)->is_done)
            free_job(*job);
        else
            jobs->list.items[kept++] = *job;
    }
    jobs->list.count = kept;
    if (!kept)
        VECTOR_FREE(&jobs->list);
}
