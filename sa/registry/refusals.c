#include "sa/registry/refusals.h"

#include <stdio.h>
#include <string.h>

#include "core/base/clock.h"
#include "sa/wire.h"

struct entry {
    struct sa_refusal refusal;
    struct cds_list_head link;
};

static struct entry *find(const struct refusals *refusals, uint64_t port_guid)
{
    const struct cds_list_head *list = registry_of_port(&refusals->registry, port_guid);
    return RCU_LIST_FIRST(struct entry, list, link);
}

static void drop(struct refusals *refusals, struct entry *entry)
{
    if (entry)
        registry_remove(&refusals->registry, entry->refusal.port_guid, &entry->link);
    rcu_retire(entry, free);
}

/* A host repeats a refused join at least this often, unless its interface was taken down. */
#define LONGEST_PAUSE (60 * SECOND)

static bool leaves_without_ipoib(const struct entry *entry)
{
    return entry && mgid_is_broadcast(entry->refusal.mgid) &&
           clock_now() - entry->refusal.when < LONGEST_PAUSE;
}

bool refusals_note(struct refusals *refusals, uint64_t port_guid, const uint8_t *mgid,
                   const char *reason)
{
    struct entry *entry = NEW(struct entry);
    entry->refusal.port_guid = port_guid;
    entry->refusal.when = clock_now();
    memcpy(entry->refusal.mgid, mgid, sizeof entry->refusal.mgid);
    snprintf(entry->refusal.reason, sizeof entry->refusal.reason, "%s", reason);

    registry_lock(&refusals->registry);
    struct entry *old = find(refusals, port_guid);
    bool is_new = !leaves_without_ipoib(old);
    /* Of the refusals of one port, that of IPoIB matters most. */
    if (!is_new && !mgid_is_broadcast(mgid))
        entry->refusal = old->refusal;
    entry->refusal.count = old ? old->refusal.count + 1 : 1;
    registry_add(&refusals->registry, port_guid, &entry->link);
    drop(refusals, old);
    registry_unlock(&refusals->registry);
    return is_new;
}

void refusals_note_join(struct refusals *refusals, uint64_t port_guid, const uint8_t *mgid)
{
    if (!refusals->registry.count)
        return;
    registry_lock(&refusals->registry);
    struct entry *entry = find(refusals, port_guid);
    if (entry && !memcmp(entry->refusal.mgid, mgid, GID_SIZE))
        drop(refusals, entry);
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

sa_refusal_list refusals_of_ipoib(const struct refusals *refusals)
{
    sa_refusal_list list = {0};
    rcu_enter();
    REGISTRY_FOR_EACH(const struct entry, entry, &refusals->registry)
        if (leaves_without_ipoib(entry))
            VECTOR_PUSH(&list, entry->refusal);
    rcu_leave();
    return list;
}
