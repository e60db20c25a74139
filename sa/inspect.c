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
    RCU_LIST_FOR_EACH(const struct membership, membership, &group->members) {
        struct sa_member member = membership_read(membership);
        if (member.join_state)
            VECTOR_PUSH(&members, member);
    }
    copy.members = members.items;
    copy.member_count = members.count;
    return copy;
}

sa_group_list sa_list_groups(struct sa *sa, bool with_members)
{
    sa_group_list groups = {0};
    rcu_enter();
    RCU_TABLE_FOR_EACH(const struct group, group, &sa->groups.by_mgid)
        VECTOR_PUSH(&groups, copy_group(group, with_members));
    rcu_leave();
    VECTOR_SORT(&groups, compare_groups);
    VECTOR_FOR_EACH(group, &groups)
        if (group->members)
            qsort(group->members, group->member_count, sizeof *group->members, compare_members);
    return groups;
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
