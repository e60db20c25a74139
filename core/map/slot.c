#include "core/map/slot.h"

static void drop(void *map)
{
    shared_unref(map);
}

void map_publish(struct map_slot *slot, const struct map *map)
{
    const struct map *old = atomic_exchange(&slot->current, shared_ref(map));
    rcu_retire((void *)old, drop);
}

const struct map *map_hold(struct map_slot *slot)
{
    rcu_enter();
    const struct map *map = shared_ref(map_current(slot));
    rcu_leave();
    return map;
}
