/* MCMemberRecord: queries. Joins and leaves are in mcmember_join.c. */
#include "sa/records/mcmember.h"

#include <sys/param.h>

struct member_request member_request_read(const struct request *request)
{
    struct umad_sa_mcmember_record record;
    memcpy(&record, request->record, sizeof record);
    uint64_t mask = request->mask;
    return (struct member_request){
        .group = group_from_record(&record),
        .port_gid = request->record + GID_SIZE,
        .mtu = constraint_given(mask, UMAD_SA_MCM_COMP_MASK_MTU_SEL, record.mtu),
        .rate = constraint_given(mask, UMAD_SA_MCM_COMP_MASK_RATE_SEL, record.rate),
        .life = constraint_given(mask, UMAD_SA_MCM_COMP_MASK_LIFE_TIME_SEL, record.pkt_life),
        .join_state = record.scope_state & 0xf,
        .proxy = record.proxy_join & PROXY_JOIN,
    };
}

static bool group_matches(const struct request *request, const struct member_request *wanted,
                          const struct group_parameters *group)
{
    struct umad_sa_mcmember_record record = group_to_record(group);
    return request_sees_partition(request, group->pkey) && match_record(request, &record) &&
           (!request_has(request, MEMBER_BY_PKEY) ||
            !((wanted->group.pkey ^ group->pkey) & PKEY_BASE)) &&
           constraint_holds(QUANTITY_MTU, wanted->mtu, group->mtu) &&
           constraint_holds(QUANTITY_RATE, wanted->rate, group->rate) &&
           constraint_holds(QUANTITY_LIFE, wanted->life, group->life);
}

static bool member_matches(const struct request *request, const struct member_request *wanted,
                           const struct sa_member *member)
{
    if (!member->join_state ||
        (request_has(request, MEMBER_BY_JOIN_STATE) && wanted->join_state & ~member->join_state) ||
        (request_has(request, MEMBER_BY_PROXY) && wanted->proxy != member->proxy))
        return false;
    struct endpoint endpoint = map_find_endpoint(request->map, member->port_guid);
    return request_sees(request, &endpoint);
}

static void add_group(struct request *request, const struct group_parameters *group)
{
    struct umad_sa_mcmember_record record = group_to_record(group);
    memcpy(answer_add(request), &record, MCMEMBER_SIZE);
}

/* Only a requester that gave the SA key is shown who the member is. */
static void offer_member(struct request *request, const struct member_request *wanted,
                         const struct membership *membership)
{
    const struct group_parameters *group = group_parameters(membership->key.group);
    struct sa_member member = membership_read(membership);
    answer_count_work(request);
    if (!answer_wants_more(request) || !member_matches(request, wanted, &member))
        return;
    struct umad_sa_mcmember_record record =
        request->gave_key ? member_record(group, request->options->subnet_prefix, &member)
                          : group_to_record(group);
    memcpy(answer_add(request), &record, MCMEMBER_SIZE);
}

static void offer_group(struct request *request, const struct member_request *wanted,
                        const struct group *group)
{
    answer_count_work(request);
    if (!group || !answer_wants_more(request) ||
        !group_matches(request, wanted, group_parameters(group)))
        return;
    if (request_has(request, MEMBER_BY_PORT_GID)) {
        struct endpoint member = request_find_endpoint(request, gid_guid(wanted->port_gid));
        const struct membership *membership =
            groups_find_member(&request->sa->groups, group, member.guid, member.holder);
        if (membership)
            offer_member(request, wanted, membership);
    } else if (!request->gave_key) {
        add_group(request, group_parameters(group));
    } else {
        RCU_LIST_FOR_EACH(const struct membership, membership, &group->members, in_group)
            offer_member(request, wanted, membership);
    }
}

static void offer_groups_of_port(struct request *request, const struct member_request *wanted)
{
    uint64_t guid = gid_guid(wanted->port_gid);
    uint64_t holder = sa_find_endpoint(request->sa, request->map, guid).holder;
    RCU_LIST_FOR_EACH(const struct membership, membership,
                      registry_of_port(&request->sa->groups.registry, holder), of_port)
        if (membership->key.guid == guid)
            offer_group(request, wanted, membership->key.group);
}

static enum sa_status query(struct request *request)
{
    const struct groups *groups = &request->sa->groups;
    struct member_request wanted = member_request_read(request);
    if (request_has(request, MEMBER_BY_PORT_GID) && !gid_is_local(request->map, wanted.port_gid))
        return SA_OK;
    rcu_enter();
    if (request_has(request, MEMBER_BY_MGID)) {
        offer_group(request, &wanted, groups_find(groups, wanted.group.mgid));
    } else if (request_has(request, MEMBER_BY_PORT_GID)) {
        offer_groups_of_port(request, &wanted);
    } else {
        struct span mlids = match_span(request, MEMBER_BY_MLID, wanted.group.mlid, LAST_MLID + 1);
        for (unsigned mlid = MAX(mlids.first, FIRST_MLID); mlid < mlids.end; mlid++)
            RCU_LIST_FOR_EACH(const struct group, group, groups_with_mlid(groups, mlid), with_mlid)
                offer_group(request, &wanted, group);
    }
    rcu_leave();
    return SA_OK;
}

const struct record_type mcmember_record = {
    .name = "MCMemberRecord",
    .attribute = UMAD_SA_ATTR_MCMEMBER_REC,
    .size = MCMEMBER_SIZE,
    .widths = {128, 128, 32, 16, 2, 6, 8, 16, 2, 6, 2, 6, 4, 20, 8, 4, 4, 1},
    .unmatched =
        ~(uint64_t)(MEMBER_BY_MGID | MEMBER_BY_QKEY | MEMBER_BY_MLID | MEMBER_BY_TRAFFIC_CLASS |
                    MEMBER_BY_SL | MEMBER_BY_FLOW_LABEL | MEMBER_BY_HOP_LIMIT | MEMBER_BY_SCOPE),
    .query = query,
    .set = join_group,
    .remove = leave_group,
};
