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
                         const struct port *keys)
{
    registry_lock(&sa->groups.registry);
    RCU_LIST_FOR_EACH(struct membership, membership,
                      registry_of_port(&sa->groups.registry, port_guid), of_port)
        if ((!guid || membership->key.guid == guid) &&
            !(keys && port_partition_key(keys, group_parameters(membership->key.group)->pkey)))
            groups_remove_member(&sa->groups, membership);
    report_groups_and_unlock(sa, map);
}

/* Likewise for the services of a GUID. */
static void end_services(struct sa *sa, uint64_t guid, const struct port *keys)
{
    registry_lock(&sa->services.registry);
    RCU_LIST_FOR_EACH(struct service, service, registry_of_port(&sa->services.registry, guid), link)
        if (!(keys && port_partition_key(keys, load16(service->record + SERVICE_PKEY))))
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
                          const struct port *keys)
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

static void drop_port(struct sa *sa, const struct map *map, uint64_t port_guid)
{
    restrict_port(sa, map, port_guid, NULL);
    refusals_drop_port(&sa->refusals, port_guid);
    if (!map->policy->options.drop_event_subscriptions)
        return;
    registry_lock(&sa->subscriptions.registry);
    subscriptions_drop_port(&sa->subscriptions, port_guid);
    registry_unlock(&sa->subscriptions.registry);
}

static bool is_reachable(const struct port *port)
{
    return port && port->lid && port->state == PORT_ACTIVE;
}

static void follow_old_port(struct sa *sa, const struct map *map, const struct port *old)
{
    const struct port *port = map_port(map, map_find_port(map, old->guid));
    bool went = is_reachable(old) && !is_reachable(port);
    if (went)
        report_port(sa, map, TRAP_PORT_WENT, old);
    if (!port)
        drop_port(sa, map, old->guid);
    else if (went && port->state != PORT_ACTIVE)
        leave_groups(sa, map, old->guid, 0, NULL); /* the host forgot them without a word */
    if (port && port->pkeys && port->pkeys != old->pkeys)
        restrict_port(sa, map, old->guid, port);
}

static void follow_new_port(struct sa *sa, const struct map *old_map, const struct map *map,
                            const struct port *port)
{
    const struct port *old = old_map ? map_port(old_map, map_find_port(old_map, port->guid)) : NULL;
    if (is_reachable(port) && !is_reachable(old))
        report_port(sa, map, TRAP_PORT_CAME, port);
    /* After a reset the port's table is unknown again. */
    if (port->guids || (old && !old->guids && old->state == port->state))
        return;
    registry_lock(&sa->aliases.registry);
    if (registry_port_count(&sa->aliases.registry, port->guid))
        aliases_touch_port(&sa->aliases, port->guid);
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
            FOR_EACH_ENDPORT(number, before)
                follow_old_port(sa, map, &before->ports[number]);
        if (after)
            FOR_EACH_ENDPORT(number, after)
                follow_new_port(sa, old, map, &after->ports[number]);
    }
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
