#include "core/pipeline/timers.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/thread.h"

struct timer {
    struct timer *next;
    struct timers *timers;
    void (*fire)(void *context);
    void *context;
    _Atomic int64_t deadline;
};

struct timers {
    struct timer *_Atomic first;
    struct thread *thread;
    struct wakeup wakeup;
    atomic_bool stopping;
};

struct timers *timers_new(void)
{
    struct timers *timers = NEW(struct timers);
    wakeup_init(&timers->wakeup);
    return timers;
}

static void run_timers(void *context)
{
    struct timers *timers = context;
    while (!timers->stopping) {
        int64_t next = NEVER;
        thread_busy("running a timer");
        for (struct timer *timer = timers->first; timer; timer = timer->next) {
            if (timer->deadline <= clock_now()) {
                timer->deadline = NEVER;
                timer->fire(timer->context);
            }
            next = MIN(next, timer->deadline);
        }
        thread_idle();
        wakeup_wait(&timers->wakeup, next);
    }
}

void timers_start(struct timers *timers)
{
    timers->thread = thread_start("timers", run_timers, timers);
}

void timers_stop(struct timers *timers)
{
    timers->stopping = true;
    wakeup_signal(&timers->wakeup);
    thread_join(timers->thread);
    timers->thread = NULL;
}

void timers_free(struct timers *timers)
{
    if (!timers)
        return;
    timers_stop(timers);
    for (struct timer *timer = timers->first, *next; timer; timer = next) {
        next = timer->next;
        free(timer);
    }
    wakeup_destroy(&timers->wakeup);
    free(timers);
}

struct timer *timers_add(struct timers *timers, void (*fire)(void *context), void *context)
{
    struct timer *timer = NEW(struct timer);
    *timer = (struct timer){timers->first, timers, fire, context, NEVER};
    while (!atomic_compare_exchange_weak(&timers->first, &timer->next, timer))
        continue;
    return timer;
}

void timer_fire_by(struct timer *timer, int64_t deadline)
{
    for (int64_t set = timer->deadline; deadline < set;) {
        if (atomic_compare_exchange_weak(&timer->deadline, &set, deadline)) {
            wakeup_signal(&timer->timers->wakeup);
            return;
        }
    }
}
