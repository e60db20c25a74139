/*
 * The MAD pool: objects of one size that any thread takes and any thread gives back. Takers collect
 * all that was given back in one step, so they seldom touch what the givers write.
 */
#pragma once

#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>

#include "core/base/cache.h"

struct pool {
    pthread_mutex_t lock; /* for takers */
    size_t object_size;
    void *spares;
    char apart[CACHE_LINE];
    void *_Atomic returned;
    atomic_size_t returned_count;
    char also_apart[CACHE_LINE];
};

void pool_init(struct pool *pool, size_t object_size);
void pool_destroy(struct pool *pool);
/* The object is not zeroed. */
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *object);
