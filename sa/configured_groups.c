/*
 * Linux keeps the parameters of the broadcast group, and demands them in each later join. So when
 * they change, the IP groups of that partition change with it, and all their members are asked to
 * register again. MLIDs and trees stay, so traffic flows meanwhile.
 */
#include "sa/configured_groups.h"

#include "core/base/journal.h"
#include "sa/access.h"
#include "sa/follow.h"
#include "sa/report.h"

enum { UNLIMITED_HOPS = 255 };

struct update {
    struct groups *groups;
    const struct map *map;
    struct guid_table *configured;      /* by address */
    struct guid_table *broadcasts;      /* the addresses of those that changed */
    struct guid_table *asked, *unasked; /* ports that can register again, and that cannot */
    unsigned changed, kept, left_out;
};

static bool differ_for_hosts(const struct group_parameters *a, const struct group_parameters *b)
{
    return a->qkey != b->qkey || a->pkey != b->pkey || a->mtu != b->mtu || a->rate != b->rate ||
           a->sl != b->sl || a->traffic_class != b->traffic_class ||
           a->flow_label != b->flow_label || a->hop_limit != b->hop_limit;
}

static bool suits_member(const struct group_parameters *group, const struct endpoint *member)
{
    return endpoint_partition_key(member, group->pkey) && member->port->mtu >= group->mtu &&
           rate_code_mbps(member->port->rate_code) >= rate_code_mbps(group->rate);
}

static void change_group(struct update *update, struct group *group,
                         const struct group_parameters *parameters)
{
    groups_set_parameters(update->groups, group, parameters);
    update->changed += group->member_count > 0;
    RCU_LIST_FOR_EACH(struct membership, membership, &group->members, in_group) {
        struct endpoint member = map_find_endpoint(update->map, membership->port_guid);
        if (member.guid)
            guid_table_put(member.port->capabilities & CAP_CLIENT_REREGISTER ? &update->asked
                                                                             : &update->unasked,
                           member.guid, 0);
        if (!suits_member(parameters, &member))
            groups_remove_member(update->groups, membership);
    }
}

static struct group_parameters parameters_of(const struct configured_group *wanted,
                                             const struct options *options)
{
    struct group_parameters parameters = {
        .qkey = wanted->qkey,
        .flow_label = wanted->flow_label,
        .pkey = wanted->pkey,
        .mtu = wanted->mtu,
        .rate = wanted->rate,
        .life = options->subnet_timeout,
        .sl = wanted->sl,
        .traffic_class = wanted->traffic_class,
        /* As under OpenSM. */
        .hop_limit = wanted->scope == UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL ? 0 : UNLIMITED_HOPS,
        .scope = wanted->scope,
    };
    memcpy(parameters.mgid, wanted->mgid, GID_SIZE);
    return parameters;
}

static void update_group(struct update *update, struct group *group,
                         struct group_parameters *parameters, bool is_broadcast)
{
    const struct group_parameters *present = group_parameters(group);
    parameters->mlid = present->mlid;
    if (!differ_for_hosts(parameters, present)) {
        if (parameters->life != present->life || parameters->scope != present->scope)
            groups_set_parameters(update->groups, group, parameters);
    } else if (update->map->policy->options.no_clients_rereg && group->member_count &&
               parameters->pkey == present->pkey) {
        update->kept++;
    } else {
        change_group(update, group, parameters);
        if (is_broadcast)
            guid_table_put(&update->broadcasts, (uintptr_t)group, 0);
    }
}

static void configure_group(struct update *update, const struct configured_group *wanted)
{
    const struct options *options = &update->map->policy->options;
    struct group_parameters parameters = parameters_of(wanted, options);
    struct group *group = groups_find(update->groups, wanted->mgid);
    bool is_new = !group;
    if (is_new) {
        parameters.mlid =
            groups_choose_mlid(update->groups, wanted->mgid, options->consolidate_ipv6_snm_req);
        if (!parameters.mlid) {
            update->left_out++;
            return;
        }
        group = groups_create(update->groups, &parameters);
    }
    group->configured = true;
    guid_table_put(&update->configured, (uintptr_t)group, 0);
    if (!is_new && !wanted->is_guess)
        update_group(update, group, &parameters, wanted->is_broadcast);
}

/* For a group that hosts created. */
static void follow_broadcast_group(struct update *update, struct group *group)
{
    const struct group_parameters *present = group_parameters(group);
    const struct group *broadcast =
        mgid_is_ipoib(group->mgid) ? groups_find_broadcast(update->groups, present) : NULL;
    if (!broadcast || !guid_table_find(update->broadcasts, (uintptr_t)broadcast, NULL))
        return;
    struct group_parameters parameters = *group_parameters(broadcast);
    memcpy(parameters.mgid, group->mgid, GID_SIZE);
    parameters.mlid = present->mlid;
    change_group(update, group, &parameters);
}

static void log_update(const struct update *update)
{
    size_t unasked = guid_table_count(update->unasked);
    if (update->changed)
        journal_add(LEVEL_INFO, "groups-changed", 0, 0,
                    "%u multicast groups have new parameters, so %zu ports are asked to register "
                    "again",
                    update->changed, guid_table_count(update->asked));
    if (unasked)
        journal_add(LEVEL_ERROR, "groups-changed", 0, 0,
                    "%zu ports cannot be asked to register again, and keep their groups' old "
                    "parameters until their IPoIB interfaces are restarted",
                    unasked);
    if (update->kept)
        journal_add(LEVEL_ERROR, "groups-changed", 0, 0,
                    "%u multicast groups keep their old parameters, because they have members and "
                    "no_clients_rereg is set",
                    update->kept);
    if (update->left_out)
        log_warning("%u configured multicast groups were not created: the smallest switch holds "
                    "%u MLIDs, and all are in use",
                    update->left_out, smallest_mlid_capacity(update->map));
}

void sa_configure_groups(struct sa *sa, const struct map *map)
{
    struct groups *groups = &sa->groups;
    struct update update = {.groups = groups, .map = map};
    unsigned capacity = smallest_mlid_capacity(map);

    registry_lock(&groups->registry);
    groups->mlid_count = capacity;
    /* In the file's order, so that MLIDs repeat from one start to the next. */
    for (size_t i = 0; i < policy_partition_count(map->policy); i++)
        VECTOR_FOR_EACH(wanted, &policy_partition(map->policy, i)->groups)
            configure_group(&update, wanted);
    RCU_TABLE_FOR_EACH(struct group, group, &groups->by_mgid) {
        if (guid_table_find(update.configured, (uintptr_t)group, NULL))
            continue;
        group->configured = false;
        if (group->keepers)
            follow_broadcast_group(&update, group);
        else
            groups_delete(groups, group);
    }
    if (update.asked && !map->policy->options.no_clients_rereg) {
        guid_table_add_keys(&groups->reregistrations, update.asked);
        groups->waker.wake(groups->waker.context);
    }
    report_groups_and_unlock(sa, map);

    log_update(&update);
    shared_unref(update.configured);
    shared_unref(update.broadcasts);
    shared_unref(update.asked);
    shared_unref(update.unasked);
}
