#include "core/base/clock.h"

#include <time.h>

static _Atomic int64_t offset;
static _Atomic int64_t frozen_at;

static pthread_mutex_t bells_lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, bell) bells;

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
    struct bell *bell;
    pthread_mutex_lock(&bells_lock);
    LIST_FOREACH(bell, &bells, link) {
        pthread_mutex_lock(&bell->lock);
        pthread_cond_broadcast(&bell->condition);
        pthread_mutex_unlock(&bell->lock);
    }
    pthread_mutex_unlock(&bells_lock);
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

void bell_init(struct bell *bell)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(&bell->condition, &attributes);
    pthread_condattr_destroy(&attributes);
    pthread_mutex_init(&bell->lock, NULL);
    atomic_init(&bell->rung, false);

    pthread_mutex_lock(&bells_lock);
    LIST_INSERT_HEAD(&bells, bell, link);
    pthread_mutex_unlock(&bells_lock);
}

void bell_destroy(struct bell *bell)
{
    pthread_mutex_lock(&bells_lock);
    LIST_REMOVE(bell, link);
    pthread_mutex_unlock(&bells_lock);
    pthread_cond_destroy(&bell->condition);
    pthread_mutex_destroy(&bell->lock);
}

void bell_ring(struct bell *bell)
{
    if (atomic_exchange(&bell->rung, true))
        return;
    /* Passing through the lock puts the waiter either before its check or inside its wait. */
    pthread_mutex_lock(&bell->lock);
    pthread_mutex_unlock(&bell->lock);
    pthread_cond_signal(&bell->condition);
}

bool bell_wait(struct bell *bell, int64_t deadline)
{
    bool rang;
    pthread_mutex_lock(&bell->lock);
    while (!(rang = atomic_exchange(&bell->rung, false)) && clock_now() < deadline) {
        if (deadline == NEVER || frozen_at) {
            pthread_cond_wait(&bell->condition, &bell->lock);
            continue;
        }
        int64_t real = deadline - offset;
        struct timespec until = {.tv_sec = real / SECOND, .tv_nsec = real % SECOND};
        pthread_cond_timedwait(&bell->condition, &bell->lock, &until);
    }
    pthread_mutex_unlock(&bell->lock);
    return rang;
}
