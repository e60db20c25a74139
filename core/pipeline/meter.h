/* What one worker has done for one receiver. Any thread may read it. */
#pragma once

#include <stdatomic.h>
#include <sys/param.h>

#include "core/pipeline/pipeline.h"

struct meter {
    _Atomic int64_t count, wait, worst_wait, service, waits[WAIT_CLASSES];
};

/* Only the worker itself writes its counters, so they need no locked instruction. */
static inline void count_up(_Atomic int64_t *counter, int64_t amount)
{
    int64_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

static inline void meter_count_job(struct meter *meter, int64_t wait)
{
    uint64_t units = wait / wait_class_limit(0);
    count_up(&meter->waits[units ? MIN(64 - __builtin_clzll(units), WAIT_CLASSES - 1) : 0], 1);
    count_up(&meter->count, 1);
    count_up(&meter->wait, wait);
    count_up(&meter->worst_wait, MAX(wait - meter->worst_wait, 0));
}

static inline void meter_add_to(const struct meter *meter, struct receiver_stats *sum)
{
    sum->count += meter->count;
    sum->wait += meter->wait;
    sum->worst_wait = MAX(sum->worst_wait, meter->worst_wait);
    sum->service += meter->service;
    for (unsigned slot = 0; slot < WAIT_CLASSES; slot++)
        sum->waits[slot] += meter->waits[slot];
}
