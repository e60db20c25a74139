/*
 * The one clock, in nanoseconds, and the one way to wait on it.
 * Tests warp it forward, which ends every wait whose deadline has then passed.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define MICROSECOND INT64_C(1000)
#define MILLISECOND INT64_C(1000000)
#define SECOND INT64_C(1000000000)
#define NEVER INT64_MAX

/* Monotonic, and always above zero. */
int64_t clock_now(void);
/* The system's monotonic clock, which tests do not move. */
int64_t clock_real(void);
void clock_warp(int64_t forward);
/* While frozen, only clock_warp moves the clock. */
void clock_freeze(bool frozen);

/* Sleeps for less than a second, and not at all on a frozen clock. */
void clock_nap(int64_t duration);

static inline double clock_ms(int64_t duration)
{
    return (double)duration / MILLISECOND;
}

/* Wakes one thread. A signal that comes before the wait is kept; several count as one. */
struct wakeup {
    pthread_mutex_t lock;
    pthread_cond_t condition;
    atomic_bool is_signalled;
    LIST_ENTRY(wakeup) link;
};

void wakeup_init(struct wakeup *wakeup);
void wakeup_destroy(struct wakeup *wakeup);
void wakeup_signal(struct wakeup *wakeup);
/* True if the wakeup was signalled, false if clock_now() reached the deadline. */
bool wakeup_wait(struct wakeup *wakeup, int64_t deadline);
