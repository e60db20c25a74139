#include "sa/inspect.h"

#include "sa/keep/mirror.h"
#include "sa/reporter.h"

static int compare_members(const void *a, const void *b)
{
    return COMPARE(((const struct sa_member *)a)->guid, ((const struct sa_member *)b)->guid);
}

static int compare_groups(const void *left, const void *right)
{
    const struct group_parameters *a = &((const struct sa_group *)left)->parameters;
    const struct group_parameters *b = &((const struct sa_group *)right)->parameters;
    return a->mlid != b->mlid ? COMPARE(a->mlid, b->mlid) : memcmp(a->mgid, b->mgid, GID_SIZE);
}

static struct sa_group copy_group(const struct group *group, bool with_members)
{
    struct sa_group copy = {*group_parameters(group), group->configured, group->member_count, NULL};
    if (!with_members)
        return copy;
    VECTOR(struct sa_member) members = {0};
    RCU_LIST_FOR_EACH(const struct membership, membership, &group->members, in_group) {
        struct sa_member member = membership_read(membership);
        if (member.join_state)
            VECTOR_PUSH(&members, member);
    }
    copy.members = members.items;
    copy.member_count = members.count;
    return copy;
}

static sa_group_list sorted(sa_group_list groups)
{
    VECTOR_SORT(&groups, compare_groups);
    VECTOR_FOR_EACH(group, &groups)
        if (group->members)
            qsort(group->members, group->member_count, sizeof *group->members, compare_members);
    return groups;
}

static bool is_member(const struct umad_sa_mcmember_record *record)
{
    return member_from_record(record).join_state;
}

sa_group_list sa_list_groups(struct sa *sa, bool with_members)
{
    sa_group_list groups = {0};
    rcu_enter();
    RCU_TABLE_FOR_EACH(const struct group, group, &sa->groups.by_mgid)
        VECTOR_PUSH(&groups, copy_group(group, with_members));
    rcu_leave();
    return sorted(groups);
}

static bool is_configured(const struct policy *policy, const struct group_parameters *parameters)
{
    const struct partition *partition = policy_find_partition(policy, parameters->pkey);
    for (size_t i = 0; partition && i < partition->groups.count; i++)
        if (memcmp(partition->groups.items[i].mgid, parameters->mgid, GID_SIZE) == 0)
            return true;
    return false;
}

sa_group_list sa_list_copied_groups(const struct snapshot *snapshot, const struct map *map)
{
    struct guid_table *alias_ports = NULL;
    VECTOR_FOR_EACH(slot, &snapshot->aliases)
        guid_table_put(&alias_ports, slot->guid, slot->port_guid);
    sa_group_list groups = {0};
    const struct umad_sa_mcmember_record *records = snapshot->members.items;
    for (size_t first = 0, end; first < snapshot->members.count; first = end) {
        VECTOR(struct sa_member) members = {0};
        for (end = first + 1; end < snapshot->members.count && is_member(&records[end]); end++) {
            struct sa_member member = member_from_record(&records[end]);
            guid_table_find(alias_ports, member.guid, &member.port_guid);
            VECTOR_PUSH(&members, member);
        }
        struct group_parameters parameters = group_from_record(&records[first]);
        VECTOR_PUSH(&groups, (struct sa_group){parameters, is_configured(map->policy, &parameters),
                                               members.count, members.items});
    }
    shared_unref(alias_ports);
    return sorted(groups);
}

void sa_count_copied(const struct snapshot *snapshot, struct sa_counters *counters)
{
    counters->memberships = 0;
    VECTOR_FOR_EACH(record, &snapshot->members)
        counters->memberships += is_member(record);
    counters->groups = snapshot->members.count - counters->memberships;
    counters->services = snapshot->services.count;
    counters->subscriptions = snapshot->subscribers.count;
    counters->alias_guids = snapshot->aliases.count;
}

void sa_free_groups(sa_group_list *groups)
{
    VECTOR_FOR_EACH(group, groups)
        free(group->members);
    VECTOR_FREE(groups);
}

bool sa_last_refusal(struct sa *sa, uint64_t port_guid, struct sa_refusal *refusal)
{
    return refusals_find(&sa->refusals, port_guid, refusal);
}

sa_refusal_list sa_list_ipoib_refusals(struct sa *sa)
{
    return refusals_of_ipoib(&sa->refusals);
}

void sa_read_counters(struct sa *sa, struct sa_counters *counters)
{
    *counters = (struct sa_counters){
        .serving = sa->serving,
        .groups = sa->groups.by_mgid.count,
        .memberships = sa->groups.registry.count,
        .services = sa->services.registry.count,
        .subscriptions = sa->subscriptions.registry.count,
        .alias_guids = sa->aliases.registry.count,
        .joins = sa->joins,
        .leaves = sa->leaves,
        .refused_joins = sa->refused_joins,
        .errors = sa->errors,
        .over_limit = sa->over_limit,
        .ignored = sa->ignored,
        .reports = reporter_counters(sa->reporter),
        .mirror_copies = mirror_copy_count(sa->mirror),
    };
}
