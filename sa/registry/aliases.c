#include "sa/registry/aliases.h"

#include "core/base/alloc.h"
#include "core/base/shared.h"

void aliases_init(struct aliases *aliases, struct waker waker)
{
    registry_init(&aliases->registry);
    rcu_table_init(&aliases->by_guid, sizeof(uint64_t), PORT_BUCKETS);
    aliases->waker = waker;
}

void aliases_destroy(struct aliases *aliases)
{
    shared_unref(aliases->changed);
    rcu_table_destroy(&aliases->by_guid);
    registry_destroy(&aliases->registry);
}

struct alias *aliases_find(const struct aliases *aliases, uint64_t guid)
{
    return rcu_table_find(&aliases->by_guid, &guid);
}

struct alias *aliases_at(const struct aliases *aliases, uint64_t port_guid, unsigned index)
{
    RCU_LIST_FOR_EACH(struct alias, alias, registry_of_port(&aliases->registry, port_guid), link)
        if (alias->slot.index == index)
            return alias;
    return NULL;
}

void aliases_touch_port(struct aliases *aliases, uint64_t port_guid)
{
    if (!aliases->changed)
        aliases->waker.wake(aliases->waker.context);
    guid_table_put(&aliases->changed, port_guid, 0);
}

void aliases_add(struct aliases *aliases, struct alias_slot slot, bool provisional)
{
    struct alias *alias = NEW(struct alias);
    alias->slot = slot;
    alias->provisional = provisional;
    rcu_table_add(&aliases->by_guid, alias);
    registry_add(&aliases->registry, slot.port_guid, &alias->link);
    aliases_touch_port(aliases, slot.port_guid);
}

void aliases_remove(struct aliases *aliases, struct alias *alias)
{
    rcu_table_remove(&aliases->by_guid, alias);
    registry_remove(&aliases->registry, alias->slot.port_guid, &alias->link);
    aliases_touch_port(aliases, alias->slot.port_guid);
    rcu_retire(alias, free);
}

void aliases_clear(struct aliases *aliases)
{
    RCU_TABLE_FOR_EACH(struct alias, alias, &aliases->by_guid)
        aliases_remove(aliases, alias);
    shared_unref(aliases->changed);
    aliases->changed = NULL;
}
