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

/* Wakes one thread. A ring that comes before the wait is kept; several rings count as one. */
struct bell {
    pthread_mutex_t lock;
    pthread_cond_t condition;
    atomic_bool rung;
    LIST_ENTRY(bell) link;
};

void bell_init(struct bell *bell);
void bell_destroy(struct bell *bell);
void bell_ring(struct bell *bell);
/* True if the bell rang, false if clock_now() reached the deadline. */
bool bell_wait(struct bell *bell, int64_t deadline);
