#include "core/base/thread.h"

#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/log.h"

struct thread {
    LIST_ENTRY(thread) link;
    pthread_t handle;
    char name[16];
    void (*run)(void *context);
    void *context;

    const char *_Atomic activity;
    atomic_uint progress;

    unsigned progress_seen;
    int64_t stalled_since;
    _Atomic int64_t stalled_for;
    bool reported;
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, thread) threads;
static _Thread_local struct thread *self;

static void *enter(void *argument)
{
    self = argument;
    pthread_setname_np(pthread_self(), self->name);
    self->run(self->context);
    thread_idle();
    return NULL;
}

struct thread *thread_start(const char *name, void (*run)(void *context), void *context)
{
    struct thread *thread = NEW(struct thread);
    snprintf(thread->name, sizeof thread->name, "%s", name);
    thread->run = run;
    thread->context = context;
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&threads, thread, link);
    pthread_mutex_unlock(&lock);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&thread->handle, NULL, enter, thread);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code) {
        fprintf(stderr, "cannot start the %s thread: %s\n", name, strerror(code));
        abort();
    }
    return thread;
}

void thread_join(struct thread *thread)
{
    if (!thread)
        return;
    pthread_join(thread->handle, NULL);
    pthread_mutex_lock(&lock);
    LIST_REMOVE(thread, link);
    pthread_mutex_unlock(&lock);
    free(thread);
}

void thread_busy(const char *activity)
{
    if (!self)
        return;
    unsigned progress = atomic_load_explicit(&self->progress, memory_order_relaxed);
    atomic_store_explicit(&self->progress, progress + 1, memory_order_relaxed);
    atomic_store_explicit(&self->activity, activity, memory_order_relaxed);
}

void thread_idle(void)
{
    thread_busy(NULL);
}

int64_t thread_stalled_for(const struct thread *thread)
{
    return thread->stalled_for;
}

void thread_check_stalls(int64_t limit)
{
    int64_t now = clock_now();
    struct thread *thread;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(thread, &threads, link) {
        const char *activity = thread->activity;
        if (!activity || thread->progress != thread->progress_seen) {
            thread->progress_seen = thread->progress;
            thread->stalled_since = now;
            thread->reported = false;
        }
        thread->stalled_for = now - thread->stalled_since;
        if (thread->stalled_for >= limit && !thread->reported) {
            thread->reported = true;
            log_warning("the %s thread has made no progress for %.0f s while %s", thread->name,
                        (double)thread->stalled_for / SECOND, activity);
        }
    }
    pthread_mutex_unlock(&lock);
}

unsigned thread_cpu_count(void)
{
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}
