#include "core/pipeline/pool.h"

#include "core/base/alloc.h"

/* What a larger burst used goes back to the system. */
enum { MAX_RETURNED = 8192 };

void pool_init(struct pool *pool, size_t object_size)
{
    *pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER, .object_size = object_size};
}

void pool_destroy(struct pool *pool)
{
    while (pool->spares || pool->returned)
        free(pool_take(pool));
}

void *pool_take(struct pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    if (!pool->spares && pool->returned) {
        pool->returned_count = 0;
        pool->spares = atomic_exchange(&pool->returned, NULL);
    }
    void **object = pool->spares;
    if (object) {
        pool->spares = *object;
        prefetch(pool->spares, pool->object_size);
    }
    pthread_mutex_unlock(&pool->lock);
    return object ? object : xmalloc(pool->object_size);
}

void pool_give(struct pool *pool, void *object)
{
    if (pool->returned_count++ >= MAX_RETURNED) {
        free(object);
        return;
    }
    void *first = pool->returned;
    do
        *(void **)object = first;
    while (!atomic_compare_exchange_weak(&pool->returned, &first, object));
}
