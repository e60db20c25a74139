#include "core/ha/job_orders.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/ha/manager.h"
#include "core/ha/relay.h"
#include "core/ha/store/job_text.h"
#include "core/ha/store/store.h"

/* The wall clock may be set meanwhile. */
enum { LONGEST_EXPIRY_WAIT = 60 };

/* Clearing tombstones writes every job again, and must not miss one that is being added. */
static pthread_mutex_t amending = PTHREAD_MUTEX_INITIALIZER;

const struct jobs *job_orders_hold(struct sm *sm)
{
    const struct order_book *book = store_hold(sm->store, NULL);
    const struct jobs *jobs = book_jobs(book, NULL, time(NULL));
    shared_unref(book);
    return jobs;
}

static time_t lifetime(const struct cluster_job *job)
{
    return job->expires_at ? job->expires_at - job->added_at : 0;
}

static int check_order(const struct jobs *running, const char *name, const struct cluster_job *job,
                       struct error *error)
{
    const struct cluster_job *old = jobs_find(running, name);
    if (!job)
        return old ? 0 : EALREADY;
    if (old && job_has_same_flows(old, job) && lifetime(old) == lifetime(job))
        return EALREADY;
    size_t flows = job->flow_count;
    for (size_t i = 0; i < jobs_count(running); i++)
        flows += running->items[i] == old ? 0 : running->items[i]->flow_count;
    return jobs_check_size(jobs_count(running) + !old, flows, error);
}

int job_orders_store(struct sm *sm, const char *name, const struct cluster_job *job,
                     struct error *error)
{
    if (relay_check(sm, error))
        return EPERM;
    pthread_mutex_lock(&amending);
    const struct order_book *book = store_hold(sm->store, NULL);
    const struct jobs *running = book_jobs(book, NULL, time(NULL));
    int code = check_order(running, name, job, error);
    if (!code) {
        const struct order_book *amended = book_with_job(book, running, name, job);
        store_merge(sm->store, amended);
        shared_unref(amended);
    }
    pthread_mutex_unlock(&amending);
    shared_unref(running);
    shared_unref(book);
    return code;
}

static int64_t next_expiry(const struct jobs *jobs, time_t now)
{
    int64_t next = NEVER;
    for (size_t i = 0; i < jobs_count(jobs); i++)
        if (jobs->items[i]->expires_at)
            next =
                MIN(next, clock_now() +
                              MIN(jobs->items[i]->expires_at - now, LONGEST_EXPIRY_WAIT) * SECOND);
    return next;
}

void job_orders_follow(struct sm *sm)
{
    if (store_edition(sm->store) == sm->jobs_edition && !sm_is_due(sm, sm->jobs_expire_at))
        return;
    time_t now = time(NULL);
    const struct order_book *book = store_hold(sm->store, &sm->jobs_edition);
    const struct jobs *jobs = book_jobs(book, sm->subnet->jobs, now);
    sm->jobs_expire_at = next_expiry(jobs, now);
    sm_turn_by(sm, sm->jobs_expire_at);
    sweeper_set_jobs(sm->sweeper, jobs);
    shared_unref(jobs);
    shared_unref(book);
}
