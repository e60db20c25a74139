/* Where the current map is published. One thread publishes; readers never wait. */
#pragma once

#include "core/base/rcu.h"
#include "core/map/map.h"

/* All zeros is no map. */
struct published_map {
    const struct map *_Atomic current;
};

/* Takes a reference of its own. The map must not change afterwards. NULL withdraws the map. */
void map_publish(struct published_map *published, const struct map *map);

/* For short readers, between rcu_enter and rcu_leave. NULL before the first publication. */
static inline const struct map *map_current(struct published_map *published)
{
    return rcu_load(&published->current);
}

/* For long readers: a reference to the current map, or NULL. Drop it with shared_unref. */
const struct map *map_hold(struct published_map *published);
