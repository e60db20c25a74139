#include "core/map/published.h"

static void drop(void *map)
{
    shared_unref(map);
}

void map_publish(struct published_map *published, const struct map *map)
{
    const struct map *old = atomic_exchange(&published->current, shared_ref(map));
    rcu_retire((void *)old, drop);
}

const struct map *map_hold(struct published_map *published)
{
    rcu_enter();
    const struct map *map = shared_ref(map_current(published));
    rcu_leave();
    return map;
}
