/* MCMemberRecord: joins and leaves. Every check comes before any change. */
#include <sys/param.h>

#include "core/base/journal.h"
#include "sa/limits.h"
#include "sa/records/mcmember.h"
#include "sa/report.h"

enum {
    NEEDED_TO_JOIN = MEMBER_BY_MGID | MEMBER_BY_PORT_GID | MEMBER_BY_JOIN_STATE,
    NEEDED_TO_CREATE = MEMBER_BY_QKEY | MEMBER_BY_TRAFFIC_CLASS | MEMBER_BY_PKEY | MEMBER_BY_SL |
                       MEMBER_BY_FLOW_LABEL,
    SA_SIGNATURE = 0xa01b,
    LINK_LOCAL = UMAD_SA_MCM_ADDR_SCOPE_LINK_LOCAL,
};

struct join {
    struct request *request;
    struct groups *groups;
    struct member_request wanted;
    struct endpoint member; /* that joins or leaves */
    struct error reason;
};

#define REFUSE(join, status, ...) ((enum sa_status)error_set(&(join)->reason, status, __VA_ARGS__))

static double gbps(unsigned rate_code)
{
    return rate_code_mbps(rate_code) / 1000.0;
}

static enum sa_status find_port(struct join *join)
{
    const struct request *request = join->request;
    if (!request_has(request, NEEDED_TO_JOIN))
        return REFUSE(join, SA_INSUFFICIENT_COMPONENTS, "it named no MGID, PortGID or JoinState");
    if (!gid_is_local(request->map, join->wanted.port_gid))
        return REFUSE(join, SA_INVALID_GID, "its PortGID has the prefix of another subnet");
    join->member = request_find_endpoint(request, gid_guid(join->wanted.port_gid));
    if (!request_sees(request, &join->member))
        return REFUSE(join, SA_INVALID, "its PortGID names no port in its partitions");
    return join->wanted.join_state ? SA_OK : REFUSE(join, SA_INVALID, "its JoinState was 0");
}

/* `whose` names the group for the reason. */
static enum sa_status check_components(struct join *join, const struct group_parameters *group,
                                       const char *whose)
{
    const struct group_parameters *wanted = &join->wanted.group;
    const struct {
        uint64_t component;
        const char *name;
        uint32_t wanted, held;
    } components[] = {
        {MEMBER_BY_QKEY, "Q_Key", wanted->qkey, group->qkey},
        {MEMBER_BY_PKEY, "P_Key", wanted->pkey | (group->pkey & PKEY_FULL),
         group->pkey | (wanted->pkey & PKEY_FULL)},
        {MEMBER_BY_TRAFFIC_CLASS, "TClass", wanted->traffic_class, group->traffic_class},
        {MEMBER_BY_SL, "SL", wanted->sl, group->sl},
        {MEMBER_BY_FLOW_LABEL, "FlowLabel", wanted->flow_label, group->flow_label},
        {MEMBER_BY_HOP_LIMIT, "HopLimit", wanted->hop_limit, group->hop_limit},
    };
    for (size_t i = 0; i < ARRAY_SIZE(components); i++)
        if (request_has(join->request, components[i].component) &&
            components[i].wanted != components[i].held)
            return REFUSE(join, SA_INVALID, "it asked for %s %#x and %s has %#x",
                          components[i].name, components[i].wanted, whose, components[i].held);
    return SA_OK;
}

static enum sa_status check_constraints(struct join *join, const struct group_parameters *group,
                                        const char *whose)
{
    if (!constraint_holds(QUANTITY_MTU, join->wanted.mtu, group->mtu))
        return REFUSE(join, SA_INVALID, "it asked for another MTU than the %u that %s has",
                      mtu_bytes(group->mtu), whose);
    if (!constraint_holds(QUANTITY_RATE, join->wanted.rate, group->rate))
        return REFUSE(join, SA_INVALID, "it asked for another rate than the %g Gb/s that %s has",
                      gbps(group->rate), whose);
    return SA_OK;
}

static enum sa_status check_port(struct join *join, const struct group_parameters *group)
{
    const struct port *port = join->member.port;
    if (!endpoint_partition_key(&join->member, group->pkey))
        return REFUSE(join, SA_INVALID, "it is not in the group's partition, P_Key 0x%04x",
                      group->pkey & PKEY_BASE);
    if (port->mtu < group->mtu)
        return REFUSE(join, SA_INVALID, "its link has an MTU of %u and the group needs %u",
                      mtu_bytes(port->mtu), mtu_bytes(group->mtu));
    if (rate_code_mbps(port->rate_code) < rate_code_mbps(group->rate))
        return REFUSE(join, SA_INVALID, "its link runs at %g Gb/s and the group needs %g Gb/s",
                      gbps(port->rate_code), gbps(group->rate));
    return SA_OK;
}

static enum sa_status check_authority(struct join *join, const struct group_parameters *group,
                                      const struct membership *membership)
{
    const struct endpoint *requester = &join->request->requester;
    if (requester->holder == join->member.holder)
        return SA_OK;
    if (!endpoint_partition_key(requester, group->pkey))
        return REFUSE(join, SA_INVALID, "its proxy is not in the group's partition");
    if (membership && !membership->proxy)
        return REFUSE(join, SA_INVALID, "a proxy may not change what the port itself joined");
    return SA_OK;
}

/* A group of IPoIB's takes after the broadcast group of its partition. */
static enum sa_status follow_broadcast_group(struct join *join, struct group_parameters *group)
{
    const struct group *found = groups_find_broadcast(join->groups, group);
    if (!found)
        return REFUSE(join, SA_INVALID, "partition 0x%04x has no IPoIB broadcast group",
                      group->pkey & PKEY_BASE);
    const struct group_parameters *broadcast = group_parameters(found);
    group->mtu = broadcast->mtu;
    group->rate = broadcast->rate;
    enum sa_status status = check_components(join, broadcast, "the broadcast group");
    return status ? status : check_constraints(join, broadcast, "the broadcast group");
}

static enum sa_status follow_port(struct join *join, struct group_parameters *group)
{
    const struct options *options = join->request->options;
    rate_codes known = rates_known(options, join->member.port);
    group->mtu = join->member.port->mtu;
    group->rate = rate_among(known, join->member.port->rate_code);
    if (options->default_mcg_mtu && join->wanted.mtu == UNCONSTRAINED)
        group->mtu = options->default_mcg_mtu;
    if (options->default_mcg_rate && join->wanted.rate == UNCONSTRAINED)
        group->rate = options->default_mcg_rate;
    if (options->override_create_mcg_sl < SL_COUNT && !mgid_is_ipoib(group->mgid))
        group->sl = options->override_create_mcg_sl;
    if (!constraint_fit(QUANTITY_MTU, join->wanted.mtu, &group->mtu))
        return REFUSE(join, SA_INVALID,
                      "its link, with an MTU of %u, cannot have the one asked for",
                      mtu_bytes(join->member.port->mtu));
    if (!constraint_fit(QUANTITY_RATE, join->wanted.rate, &group->rate))
        return REFUSE(join, SA_INVALID, "its link, at %g Gb/s, cannot have the rate asked for",
                      gbps(join->member.port->rate_code));
    if (constraint_selector(join->wanted.rate) == UMAD_SA_SELECTOR_LESS_THAN)
        group->rate = rate_among(known, group->rate);
    return SA_OK;
}

static void invent_mgid(struct join *join, struct group_parameters *group)
{
    group->mgid[0] = MULTICAST_GID_BYTE;
    group->mgid[MGID_SCOPE] = MGID_TRANSIENT | group->scope;
    store16(group->mgid + MGID_SIGNATURE, SA_SIGNATURE);
    store64(group->mgid + 4, join->request->options->subnet_prefix);
    do
        store32(group->mgid + 12, ++join->groups->invented);
    while (groups_find(join->groups, group->mgid));
}

/* The parameters of the group that the request would create, apart from its MLID. */
static enum sa_status design_group(struct join *join, struct group_parameters *group)
{
    const struct request *request = join->request;
    if (!(join->wanted.join_state & KEEPS_GROUP))
        return REFUSE(join, SA_INVALID,
                      "the group does not exist, and only a full member creates one");
    if (!request_has(request, NEEDED_TO_CREATE))
        return REFUSE(
            join, SA_INSUFFICIENT_COMPONENTS,
            "the group does not exist; if it is IPoIB's, the partition needs the ipoib flag");

    *group = join->wanted.group;
    bool is_unnamed = gid_is_zero(group->mgid);
    unsigned signature = load16(group->mgid + MGID_SIGNATURE),
             scope = group->mgid[MGID_SCOPE] & 0xf;
    /* The only flag that is defined is the one for a transient group. */
    bool is_reserved =
        group->mgid[MGID_SCOPE] >> 4 > 1 || (signature == SA_SIGNATURE && scope == LINK_LOCAL);
    if (!is_unnamed && (!gid_is_multicast(group->mgid) || is_reserved))
        return REFUSE(join, SA_INVALID, "the MGID is not one that a host may create");
    if (!mgid_suits_pkey(group->mgid, group->pkey))
        return REFUSE(join, SA_INVALID, "it asked for P_Key 0x%04x and the MGID names 0x%04x",
                      group->pkey & PKEY_BASE, load16(group->mgid + MGID_PKEY) & PKEY_BASE);
    if (!request_has(request, MEMBER_BY_SCOPE))
        group->scope = is_unnamed ? LINK_LOCAL : scope;
    if (!request_has(request, MEMBER_BY_HOP_LIMIT))
        group->hop_limit = 0;
    if (is_unnamed)
        invent_mgid(join, group);

    /* A packet life is only advice to the members, so any may be had. */
    group->life = request->options->subnet_timeout;
    if (!constraint_fit(QUANTITY_LIFE, join->wanted.life, &group->life))
        group->life = MIN(join->wanted.group.life + (constraint_selector(join->wanted.life) ==
                                                     UMAD_SA_SELECTOR_GREATER_THAN),
                          UMAD_SA_RATE_MTU_PKT_LIFE_MASK);
    return mgid_is_ipoib(group->mgid) && request->options->ipoib_mcgroup_creation_validation
               ? follow_broadcast_group(join, group)
               : follow_port(join, group);
}

static enum sa_status check_existing(struct join *join, const struct group_parameters *group)
{
    enum sa_status status = check_constraints(join, group, "the group");
    if (status || !join->request->options->mcgroup_join_validation)
        return status;
    return check_components(join, group, "the group");
}

/* An inherited group that nobody has joined again must not shut out a host of its partition. */
static bool is_outdated(struct join *join, const struct group *group)
{
    if (!group || group->configured ||
        !request_sees_partition(join->request, group_parameters(group)->pkey) ||
        !check_existing(join, group_parameters(group)))
        return false;
    RCU_LIST_FOR_EACH(const struct membership, membership, &group->members, in_group)
        if (!membership->provisional)
            return false;
    return true;
}

static enum sa_status check_quota(struct join *join)
{
    unsigned count = registry_port_count(&join->groups->registry, join->member.holder);
    if (count >= MAX_PORT_MEMBERSHIPS)
        return REFUSE(join, SA_NO_RESOURCES, "it is in %d groups already", MAX_PORT_MEMBERSHIPS);
    if (count >= FEW_MEMBERSHIPS && !request_speaks_for(join->request, &join->member))
        return REFUSE(join, SA_NO_RESOURCES, "it is a proxy for a port that is in %u groups",
                      count);
    return SA_OK;
}

/* The lowest free MLID is chosen, so a high one means that few are left. */
static enum sa_status choose_mlid(struct join *join, struct group_parameters *group)
{
    const struct request *request = join->request;
    struct groups *groups = join->groups;
    group->mlid =
        groups_choose_mlid(groups, group->mgid, request->options->consolidate_ipv6_snm_req);
    if (!group->mlid)
        return REFUSE(join, SA_NO_RESOURCES,
                      "all %u MLIDs are in use; with IPv6, set consolidate_ipv6_snm_req",
                      groups->mlid_count);
    unsigned first_reserved =
        FIRST_MLID + groups->mlid_count - groups->mlid_count / RESERVED_MLID_SHARE;
    if (group->mlid < first_reserved || request->trusted ||
        groups_user_of_mlid(groups, group->mlid))
        return SA_OK;
    if (request->requester.holder != join->member.holder ||
        registry_port_count(&groups->registry, join->member.holder) >= FEW_MEMBERSHIPS)
        return REFUSE(join, SA_NO_RESOURCES,
                      "the last MLIDs are kept for the own joins of ports in fewer than %d groups",
                      FEW_MEMBERSHIPS);
    return SA_OK;
}

static void add_reply(const struct join *join, const struct group_parameters *group,
                      const struct sa_member *member)
{
    struct umad_sa_mcmember_record record =
        member_record(group, gid_prefix(join->wanted.port_gid), member);
    memcpy(answer_add(join->request), &record, MCMEMBER_SIZE);
}

static enum sa_status join_locked(struct join *join)
{
    const struct request *request = join->request;
    struct groups *groups = join->groups;
    struct sa_member member = {.guid = gid_guid(join->wanted.port_gid),
                               .port_guid = join->member.holder,
                               .join_state = join->wanted.join_state,
                               .proxy = request->requester.holder != join->member.holder};
    struct group *found = groups_find(groups, join->wanted.group.mgid);
    struct group *group = is_outdated(join, found) ? NULL : found;
    const struct membership *held =
        group ? groups_find_member(groups, group, member.guid, member.port_guid) : NULL;
    struct group_parameters parameters = group ? *group_parameters(group) : join->wanted.group;
    enum sa_status status;
    if ((status = group ? check_existing(join, &parameters) : design_group(join, &parameters)) ||
        (status = check_port(join, &parameters)) ||
        (status = check_authority(join, &parameters, held)))
        return status;
    if (!request_port_is_current(request, member.port_guid))
        return REFUSE(join, SA_INVALID, "it has left the subnet");
    if (!held && (status = check_quota(join)))
        return status;

    if (!group) {
        if (found)
            groups_delete(groups, found);
        if ((status = choose_mlid(join, &parameters)))
            return status;
        group = groups_create(groups, &parameters);
    }
    if (held)
        member.join_state |= held->join_state;
    groups_set_member(groups, group, &member);
    add_reply(join, &parameters, &member);
    return SA_OK;
}

static enum sa_status leave_locked(struct join *join)
{
    struct group *group = groups_find(join->groups, join->wanted.group.mgid);
    struct membership *held =
        group ? groups_find_member(join->groups, group, join->member.guid, join->member.holder)
              : NULL;
    if (!held || join->wanted.join_state & ~held->join_state ||
        check_authority(join, group_parameters(group), held))
        return SA_INVALID;
    struct sa_member member = membership_read(held);
    member.join_state &= ~join->wanted.join_state;
    add_reply(join, group_parameters(group), &member);
    if (member.join_state) {
        groups_set_member(join->groups, group, &member);
        groups_collect(join->groups, group);
    } else {
        groups_remove_member(join->groups, held);
    }
    return SA_OK;
}

static enum sa_status run(struct request *request, enum sa_status (*change)(struct join *join),
                          struct join *join)
{
    join->request = request;
    join->groups = &request->sa->groups;
    join->wanted = member_request_read(request);
    enum sa_status status = find_port(join);
    if (status)
        return status;
    registry_lock(&join->groups->registry);
    status = change(join);
    report_groups_and_unlock(request->sa, request->map);
    return status;
}

/* Hosts try again for ever, so only the first refusal that costs one its IPoIB is a warning. */
static void note_refusal(const struct join *join)
{
    static struct log_limit log_limit;
    const struct request *request = join->request;
    const uint8_t *mgid = join->wanted.group.mgid;
    /* What a proxy gets wrong says nothing about the port that it names. */
    uint64_t guid = request->requester.holder;
    struct port_ref ref = request->requester.ref;
    request->sa->refused_joins++;
    bool is_new = refusals_note(&request->sa->refusals, guid, mgid, join->reason.text);
    if (is_new && mgid_is_broadcast(mgid) && log_limit_allows(&log_limit))
        journal_add(LEVEL_ERROR, "ipoib-refused", map_node(request->map, ref.node)->guid, ref.port,
                    "%s has no IPoIB in partition 0x%04x: %s",
                    endpoint_name(request->map, &request->requester).text,
                    load16(mgid + MGID_PKEY) & PKEY_BASE, join->reason.text);
    else
        log_verbose("%s may not join %s: %s", endpoint_name(request->map, &request->requester).text,
                    gid_text(mgid).text, join->reason.text);
}

enum sa_status join_group(struct request *request)
{
    struct join join;
    enum sa_status status = run(request, join_locked, &join);
    if (!status) {
        request->sa->joins++;
        refusals_note_join(&request->sa->refusals, join.member.holder, join.wanted.group.mgid);
    } else if (!request_hold_if_early(request)) {
        note_refusal(&join);
    }
    return status;
}

enum sa_status leave_group(struct request *request)
{
    struct join join;
    enum sa_status status = run(request, leave_locked, &join);
    request->sa->leaves += !status;
    return status;
}
