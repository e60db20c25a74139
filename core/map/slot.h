/* Where the current map is published. One thread publishes; readers never wait. */
#pragma once

#include "core/base/rcu.h"
#include "core/map/map.h"

/* All zeros is an empty slot. */
struct map_slot {
    const struct map *_Atomic current;
};

/* Takes a reference of its own. The map must not change afterwards. NULL empties the slot. */
void map_publish(struct map_slot *slot, const struct map *map);

/* For short readers, between rcu_enter and rcu_leave. NULL before the first publication. */
static inline const struct map *map_current(struct map_slot *slot)
{
    return rcu_load(&slot->current);
}

/* For long readers: a reference to the current map, or NULL. Drop it with shared_unref. */
const struct map *map_hold(struct map_slot *slot);
