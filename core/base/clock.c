#include "core/base/clock.h"

#include <time.h>

static _Atomic int64_t offset;
static _Atomic int64_t frozen_at;

static pthread_mutex_t wakeups_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, wakeup) wakeups;

int64_t clock_real(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

int64_t clock_now(void)
{
    int64_t frozen = frozen_at;
    return (frozen ? frozen : clock_real()) + offset;
}

static void recheck_deadlines(void)
{
    struct wakeup *wakeup;
    pthread_mutex_lock(&wakeups_lock);
    LIST_FOREACH(wakeup, &wakeups, link) {
        pthread_mutex_lock(&wakeup->lock);
        pthread_cond_broadcast(&wakeup->condition);
        pthread_mutex_unlock(&wakeup->lock);
    }
    pthread_mutex_unlock(&wakeups_lock);
}

void clock_warp(int64_t forward)
{
    offset += forward;
    recheck_deadlines();
}

void clock_freeze(bool frozen)
{
    if (frozen == (frozen_at != 0))
        return;
    frozen_at = frozen ? clock_real() : 0;
    recheck_deadlines();
}

void clock_nap(int64_t duration)
{
    if (!frozen_at)
        nanosleep(&(struct timespec){.tv_nsec = duration}, NULL);
}

void wakeup_init(struct wakeup *wakeup)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&wakeup->condition, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&wakeup->lock, NULL);
    atomic_init(&wakeup->is_signalled, false);

    pthread_mutex_lock(&wakeups_lock);
    LIST_INSERT_HEAD(&wakeups, wakeup, link);
    pthread_mutex_unlock(&wakeups_lock);
}

void wakeup_destroy(struct wakeup *wakeup)
{
    pthread_mutex_lock(&wakeups_lock);
    LIST_REMOVE(wakeup, link);
    pthread_mutex_unlock(&wakeups_lock);
    pthread_cond_destroy(&wakeup->condition);
    pthread_mutex_destroy(&wakeup->lock);
}

void wakeup_signal(struct wakeup *wakeup)
{
    if (atomic_exchange(&wakeup->is_signalled, true))
        return;
    /* Passing through the lock puts the waiter either before its check or inside its wait. */
    pthread_mutex_lock(&wakeup->lock);
    pthread_mutex_unlock(&wakeup->lock);
    pthread_cond_signal(&wakeup->condition);
}

bool wakeup_wait(struct wakeup *wakeup, int64_t deadline)
{
    bool was_signalled;
    pthread_mutex_lock(&wakeup->lock);
    while (!(was_signalled = atomic_exchange(&wakeup->is_signalled, false)) &&
           clock_now() < deadline) {
        if (deadline == NEVER || frozen_at) {
            pthread_cond_wait(&wakeup->condition, &wakeup->lock);
            continue;
        }
        int64_t real = deadline - offset;
        struct timespec until = {.tv_sec = real / SECOND, .tv_nsec = real % SECOND};
        pthread_cond_timedwait(&wakeup->condition, &wakeup->lock, &until);
    }
    pthread_mutex_unlock(&wakeup->lock);
    return was_signalled;
}
