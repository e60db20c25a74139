#include "sa/registry/refusals.h"

#include <stdio.h>
#include <string.h>

#include "core/base/clock.h"

struct entry {
    uint64_t port_guid;
    struct sa_refusal refusal;
    struct rcu_link link;
};

static struct entry *find(const struct refusals *refusals, uint64_t port_guid)
{
    return rcu_list_first(registry_of_port(&refusals->registry, port_guid));
}

static void drop(struct refusals *refusals, struct entry *entry)
{
    if (entry)
        registry_remove(&refusals->registry, entry->port_guid, &entry->link);
    rcu_retire(entry, free);
}

void refusals_note(struct refusals *refusals, uint64_t port_guid, const uint8_t *mgid,
                   const char *reason)
{
    struct entry *entry = NEW(struct entry);
    entry->port_guid = port_guid;
    entry->refusal.when = clock_now();
    memcpy(entry->refusal.mgid, mgid, sizeof entry->refusal.mgid);
    snprintf(entry->refusal.reason, sizeof entry->refusal.reason, "%s", reason);

    registry_lock(&refusals->registry);
    struct entry *old = find(refusals, port_guid);
    entry->refusal.count = old ? old->refusal.count + 1 : 1;
    registry_add(&refusals->registry, port_guid, &entry->link, entry);
    drop(refusals, old);
    registry_unlock(&refusals->registry);
}

void refusals_drop_port(struct refusals *refusals, uint64_t port_guid)
{
    registry_lock(&refusals->registry);
    drop(refusals, find(refusals, port_guid));
    registry_unlock(&refusals->registry);
}

void refusals_clear(struct refusals *refusals)
{
    registry_lock(&refusals->registry);
    REGISTRY_FOR_EACH(struct entry, entry, &refusals->registry)
        drop(refusals, entry);
    registry_unlock(&refusals->registry);
}

bool refusals_find(const struct refusals *refusals, uint64_t port_guid, struct sa_refusal *refusal)
{
    rcu_enter();
    const struct entry *entry = find(refusals, port_guid);
    if (entry)
        *refusal = entry->refusal;
    rcu_leave();
    return entry;
}
