#include "sa/follow.h"

#include <sys/param.h>

#include "sa/access.h"
#include "sa/configured_groups.h"
#include "sa/report.h"

static unsigned mlid_capacity(const struct node *node)
{
    unsigned capacity =
        node && node->type == NODE_SWITCH ? field_get(node->switch_info, IB_SW_MCAST_FDB_CAP_F) : 0;
    return capacity ? MIN(capacity, MLID_COUNT) : MLID_COUNT;
}

unsigned smallest_mlid_capacity(const struct map *map)
{
    unsigned capacity = MLID_COUNT;
    FOR_EACH_SWITCH(node, map)
        capacity = MIN(capacity, mlid_capacity(node));
    return capacity;
}

/* Ends the port's memberships for one GUID (0 for all), apart from partitions that `keys` holds. */
static void leave_groups(struct sa *sa, const struct map *map, uint64_t port_guid, uint64_t guid,
                         const struct endpoint *keys)
{
    registry_lock(&sa->groups.registry);
    RCU_LIST_FOR_EACH(struct membership, membership,
                      registry_of_port(&sa->groups.registry, port_guid), of_port)
        if ((!guid || membership->key.guid == guid) &&
            !(keys && endpoint_partition_key(keys, group_parameters(membership->key.group)->pkey)))
            groups_remove_member(&sa->groups, membership);
    report_groups_and_unlock(sa, map);
}

/* Likewise for the services of a GUID. */
static void end_services(struct sa *sa, uint64_t guid, const struct endpoint *keys)
{
    registry_lock(&sa->services.registry);
    RCU_LIST_FOR_EACH(struct service, service, registry_of_port(&sa->services.registry, guid), link)
        if (!(keys && endpoint_partition_key(keys, load16(service->record + SERVICE_PKEY))))
            services_remove(&sa->services, service);
    registry_unlock(&sa->services.registry);
}

void sa_drop_guid(struct sa *sa, const struct map *map, uint64_t port_guid, uint64_t guid)
{
    leave_groups(sa, map, port_guid, guid, NULL);
    end_services(sa, guid, NULL);
}

/* Drops what the port registered outside the partitions of `keys`; with no keys, everything. */
static void restrict_port(struct sa *sa, const struct map *map, uint64_t port_guid,
                          const struct endpoint *keys)
{
    leave_groups(sa, map, port_guid, 0, keys);
    end_services(sa, port_guid, keys);
    registry_lock(&sa->aliases.registry);
    RCU_LIST_FOR_EACH(struct alias, alias, registry_of_port(&sa->aliases.registry, port_guid),
                      link) {
        end_services(sa, alias->slot.guid, keys);
        if (!keys)
            aliases_remove(&sa->aliases, alias);
    }
    registry_unlock(&sa->aliases.registry);
}

static void drop_port(struct sa *sa, const struct map *map, const struct endpoint *gone)
{
    uint64_t port_guid = gone->guid;
    restrict_port(sa, map, port_guid, NULL);
    refusals_drop_port(&sa->refusals, port_guid);
    /* Virtual ports come and go with new GUIDs, so theirs would pile up. */
    if (!map->policy->options.drop_event_subscriptions && !gone->vport)
        return;
    registry_lock(&sa->subscriptions.registry);
    subscriptions_drop_port(&sa->subscriptions, port_guid);
    registry_unlock(&sa->subscriptions.registry);
}

static bool is_reachable(const struct endpoint *endpoint)
{
    return endpoint->lid && endpoint->state == PORT_ACTIVE;
}

/* A virtual port that has moved to another host is a new one, with nothing registered. */
static struct endpoint counterpart(const struct map *map, const struct endpoint *endpoint)
{
    struct endpoint other = map ? map_find_endpoint(map, endpoint->guid) : (struct endpoint){0};
    return other.guid && other.port->guid == endpoint->port->guid ? other : (struct endpoint){0};
}

static void follow_old(struct sa *sa, const struct map *map, const struct endpoint *old)
{
    struct endpoint now = counterpart(map, old);
    bool went = is_reachable(old) && !is_reachable(&now);
    if (went)
        report_endpoint(sa, map, TRAP_PORT_WENT, old);
    if (!now.guid)
        drop_port(sa, map, old);
    else if (went && now.state != PORT_ACTIVE)
        leave_groups(sa, map, old->guid, 0, NULL); /* the host forgot them without a word */
    if (now.pkeys && now.pkeys != old->pkeys)
        restrict_port(sa, map, old->guid, &now);
}

static void follow_new(struct sa *sa, const struct map *old_map, const struct map *map,
                       const struct endpoint *now)
{
    struct endpoint old = counterpart(old_map, now);
    bool came = is_reachable(now) && !is_reachable(&old);
    if (came)
        report_endpoint(sa, map, TRAP_PORT_CAME, now);
    /* After a reset a port's table is unknown again, and that of a virtual port is read again. */
    if (now->vport ? !came
                   : now->port->guids || (old.guid && !old.port->guids && old.state == now->state))
        return;
    registry_lock(&sa->aliases.registry);
    if (registry_port_count(&sa->aliases.registry, now->guid))
        aliases_touch_port(&sa->aliases, now->guid);
    registry_unlock(&sa->aliases.registry);
}

void sa_map_published(struct sa *sa, const struct map *old, const struct map *map)
{
    if (!sa->serving || !map)
        return;
    bool has_new_policy = !old || old->policy != map->policy, reconfigure = has_new_policy;
    for (uint32_t id = 1; id < MAX(old ? old->node_limit : 0, map->node_limit); id++) {
        const struct node *before = old ? map_node(old, id) : NULL, *after = map_node(map, id);
        if (before == after)
            continue;
        reconfigure |= mlid_capacity(before) != mlid_capacity(after);
        if (before)
            FOR_EACH_ENDPOINT(endpoint, before)
                follow_old(sa, map, &endpoint);
    }
    /* Afterwards, so that a GUID that moves is reported to go before it comes. */
    for (uint32_t id = 1; id < map->node_limit; id++)
        if (map->nodes[id] && map->nodes[id] != (old ? map_node(old, id) : NULL))
            FOR_EACH_ENDPOINT(endpoint, map->nodes[id])
                follow_new(sa, old, map, &endpoint);
    if (reconfigure)
        sa_configure_groups(sa, map);
    if (has_new_policy)
        sa->awaits_policy = false;
    pipeline_release(sa->pipeline);
}

void sa_expect_policy(struct sa *sa, const struct policy *policy)
{
    const struct map *map = map_hold(sa->maps);
    sa->awaits_policy = sa->serving && map && map->policy != policy;
    shared_unref(map);
}
