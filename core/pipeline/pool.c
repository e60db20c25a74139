#include "core/pipeline/pool.h"

#include <stdbool.h>

#include "core/base/alloc.h"

/* Enough for a full backlog of SMPs; what a larger burst used goes back to the system. */
enum { MAX_SPARES = 8192 };

void pool_init(struct pool *pool, size_t object_size)
{
    *pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER, .object_size = object_size};
}

void pool_destroy(struct pool *pool)
{
    while (pool->spares)
        free(pool_take(pool));
}

void *pool_take(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    void **object = pool->spares;
    if (object) {
        pool->spares = *object;
        pool->spare_count--;
    }
    pthread_mutex_unlock(&pool->lock);
    return object ? object : xmalloc(pool->object_size);
}

void pool_give(struct pool *pool, void *object)
{
    pthread_mutex_lock(&pool->lock);
    bool kept = pool->spare_count < MAX_SPARES;
    if (kept) {
        *(void **)object = pool->spares;
        pool->spares = object;
        pool->spare_count++;
    }
    pthread_mutex_unlock(&pool->lock);
    if (!kept)
        free(object);
}
