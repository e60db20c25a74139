/* The MAD pool: objects of one size that any thread takes and any thread gives back. */
#pragma once

#include <pthread.h>
#include <stddef.h>

struct pool {
    pthread_mutex_t lock;
    size_t object_size, spare_count;
    void *spares;
};

void pool_init(struct pool *pool, size_t object_size);
void pool_destroy(struct pool *pool);
/* The object is not zeroed. */
void *pool_take(struct pool *pool);
void pool_give(struct pool *pool, void *object);
