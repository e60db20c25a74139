#include "sa/keep/snapshot.h"

#include "core/base/clock.h"
#include "sa/access.h"
#include "sa/follow.h"
#include "sa/limits.h"
#include "sa/report.h"
#include "sa/selector.h"

static void release(void *block)
{
    struct snapshot *snapshot = block;
    VECTOR_FREE(&snapshot->members);
    VECTOR_FREE(&snapshot->services);
    VECTOR_FREE(&snapshot->subscribers);
    VECTOR_FREE(&snapshot->aliases);
}

struct snapshot *snapshot_new(void)
{
    return shared_new(sizeof(struct snapshot), release);
}

static void take_group(struct snapshot *snapshot, const struct group *group, uint64_t prefix)
{
    VECTOR_PUSH(&snapshot->members, group_to_record(group_parameters(group)));
    RCU_LIST_FOR_EACH(const struct membership, membership, &group->members, in_group) {
        struct sa_member member = membership_read(membership);
        if (member.join_state)
            VECTOR_PUSH(&snapshot->members,
                        member_record(group_parameters(group), prefix, &member));
    }
}

struct snapshot *snapshot_take(const struct sa *sa, uint64_t subnet_prefix)
{
    struct snapshot *snapshot = snapshot_new();
    int64_t now = clock_now();
    rcu_enter();
    for (unsigned mlid = FIRST_MLID; mlid <= LAST_MLID; mlid++)
        RCU_LIST_FOR_EACH(const struct group, group, groups_with_mlid(&sa->groups, mlid), with_mlid)
            take_group(snapshot, group, subnet_prefix);
    REGISTRY_FOR_EACH(const struct service, service, &sa->services.registry) {
        struct service_copy copy;
        service_read(service, now, copy.record);
        VECTOR_PUSH(&snapshot->services, copy);
    }
    REGISTRY_FOR_EACH(const struct subscription, subscription, &sa->subscriptions.registry)
        VECTOR_PUSH(&snapshot->subscribers, subscription->subscriber);
    REGISTRY_FOR_EACH(const struct alias, alias, &sa->aliases.registry)
        VECTOR_PUSH(&snapshot->aliases, alias->slot);
    rcu_leave();
    return snapshot;
}

struct sa_member member_from_record(const struct umad_sa_mcmember_record *record)
{
    return (struct sa_member){.guid = gid_guid(record->portgid),
                              .port_guid = gid_guid(record->portgid),
                              .join_state = record->scope_state & 0xf,
                              .proxy = record->proxy_join & PROXY_JOIN};
}

void snapshot_add_aliases(struct snapshot *snapshot, uint64_t port_guid, const uint8_t *record)
{
    for (unsigned entry = 0; entry < GUID_BLOCK_SIZE; entry++) {
        unsigned index = record[GUID_RECORD_BLOCK] * GUID_BLOCK_SIZE + entry;
        uint64_t guid = load64(record + GUID_RECORD_GUIDS + entry * 8);
        if (guid && index && index <= UINT8_MAX)
            VECTOR_PUSH(&snapshot->aliases, (struct alias_slot){guid, port_guid, index});
    }
}

static void restore_alias(struct sa *sa, const struct map *map, struct alias_slot slot)
{
    struct endpoint holder = map_find_endpoint(map, slot.port_guid);
    if (holder.guid && slot.index < endpoint_guid_capacity(&holder) &&
        !sa_find_endpoint(sa, map, slot.guid).guid &&
        !aliases_at(&sa->aliases, holder.guid, slot.index))
        aliases_add(&sa->aliases, slot, true);
}

static struct group *restore_group(struct groups *groups, const struct group_parameters *wanted)
{
    struct group *group = groups_find(groups, wanted->mgid);
    if (group || !gid_is_multicast(wanted->mgid) || !mgid_suits_pkey(wanted->mgid, wanted->pkey) ||
        !groups_mlid_is_open(groups, wanted->mlid, wanted->mgid) ||
        !constraint_is_valid(QUANTITY_MTU, exactly(wanted->mtu)) ||
        !constraint_is_valid(QUANTITY_RATE, exactly(wanted->rate)))
        return group;
    return groups_create(groups, wanted);
}

static void restore_member(struct sa *sa, const struct map *map,
                           const struct umad_sa_mcmember_record *record)
{
    struct group_parameters parameters = group_from_record(record);
    struct group *group = restore_group(&sa->groups, &parameters);
    struct sa_member member = member_from_record(record);
    member.provisional = true;
    struct endpoint endpoint = sa_find_endpoint(sa, map, member.guid);
    /* A port that is not Active has forgotten its groups. */
    if (!group || !member.join_state || endpoint.state != PORT_ACTIVE ||
        !endpoint_partition_key(&endpoint, group_parameters(group)->pkey) ||
        registry_port_count(&sa->groups.registry, endpoint.holder) >= MAX_PORT_MEMBERSHIPS)
        return;
    member.port_guid = endpoint.holder;
    groups_set_member(&sa->groups, group, &member);
}

static void restore_service(struct sa *sa, const struct map *map, const uint8_t *record)
{
    struct endpoint owner = sa_find_endpoint(sa, map, gid_guid(record + SERVICE_GID));
    if (gid_is_multicast(record + SERVICE_GID) ||
        endpoint_partition_key(&owner, load16(record + SERVICE_PKEY)))
        services_put(&sa->services, record, 0);
}

static void restore_subscriber(struct sa *sa, const struct map *map, struct subscriber subscriber)
{
    if (!subscriber.address.lid) {
        uint32_t qp = subscriber.address.qp;
        subscriber.address = sa_default_address(map, 0);
        subscriber.address.qp = qp;
    }
    if (map_find_endpoint(map, subscriber.port_guid).guid ||
        !map->policy->options.drop_event_subscriptions)
        subscriptions_put(&sa->subscriptions, &subscriber);
}

void snapshot_restore(const struct snapshot *snapshot, struct sa *sa, const struct map *map)
{
    registry_lock(&sa->aliases.registry);
    VECTOR_FOR_EACH(slot, &snapshot->aliases)
        restore_alias(sa, map, *slot);
    registry_unlock(&sa->aliases.registry);

    registry_lock(&sa->groups.registry);
    sa->groups.mlid_count = smallest_mlid_capacity(map);
    VECTOR_FOR_EACH(record, &snapshot->members)
        restore_member(sa, map, record);
    /* To their subscribers these groups are not new. */
    VECTOR_FREE(&sa->groups.events);
    registry_unlock(&sa->groups.registry);

    registry_lock(&sa->services.registry);
    VECTOR_FOR_EACH(service, &snapshot->services)
        restore_service(sa, map, service->record);
    registry_unlock(&sa->services.registry);
    timer_fire_by(sa->lease_timer, clock_now());

    registry_lock(&sa->subscriptions.registry);
    VECTOR_FOR_EACH(subscriber, &snapshot->subscribers)
        restore_subscriber(sa, map, *subscriber);
    registry_unlock(&sa->subscriptions.registry);
}

/* Only a host that was told to register again, and did, has shown which groups it still wants. */
static bool has_registered_again(const struct map *map, const struct port_entries *entries)
{
    const struct port *port = map_find_endpoint(map, entries->guid).port;
    if (!port || !(port->capabilities & CAP_CLIENT_REREGISTER) ||
        map->policy->options.no_clients_rereg)
        return false;
    RCU_LIST_FOR_EACH(const struct membership, membership, &entries->list, of_port)
        if (membership->was_confirmed)
            return true;
    return false;
}

void snapshot_drop_unconfirmed(struct sa *sa, const struct map *map)
{
    registry_lock(&sa->groups.registry);
    RCU_TABLE_FOR_EACH(const struct port_entries, entries, &sa->groups.registry.by_port) {
        if (!has_registered_again(map, entries))
            continue;
        RCU_LIST_FOR_EACH(struct membership, membership, &entries->list, of_port)
            if (membership->provisional)
                groups_remove_member(&sa->groups, membership);
    }
    report_groups_and_unlock(sa, map);
}
