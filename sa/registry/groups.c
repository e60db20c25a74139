#include "sa/registry/groups.h"

#include <sys/param.h>

#include "core/base/bitset.h"
#include "sa/selector.h"

enum { LONGEST_SCAN = 8 };

void groups_init(struct groups *groups, struct waker waker)
{
    registry_init(&groups->registry);
    rcu_table_init(&groups->by_mgid, GID_SIZE, PORT_BUCKETS);
    rcu_table_init(&groups->memberships, sizeof(struct membership_key), MEMBERSHIP_BUCKETS);
    for (unsigned index = 0; index < MLID_COUNT; index++)
        CDS_INIT_LIST_HEAD(&groups->by_mlid[index]);
    groups->mlid_count = MLID_COUNT;
    groups->waker = waker;
}

void groups_destroy(struct groups *groups)
{
    rcu_table_destroy(&groups->by_mgid);
    rcu_table_destroy(&groups->memberships);
    shared_unref(groups->solicited_mlids);
    VECTOR_FREE(&groups->events);
    registry_destroy(&groups->registry);
}

struct group *groups_find(const struct groups *groups, const uint8_t *mgid)
{
    return rcu_table_find(&groups->by_mgid, mgid);
}

struct group *groups_find_broadcast(const struct groups *groups,
                                    const struct group_parameters *group)
{
    uint8_t mgid[GID_SIZE] = {MULTICAST_GID_BYTE, MGID_TRANSIENT | (group->mgid[MGID_SCOPE] & 0xf)};
    store16(mgid + MGID_SIGNATURE, IPV4_SIGNATURE);
    store16(mgid + MGID_PKEY, group->pkey | PKEY_FULL);
    store32(mgid + MGID_IPV4_GROUP, UINT32_MAX);
    return groups_find(groups, mgid);
}

struct membership *groups_find_member(const struct groups *groups, const struct group *group,
                                      uint64_t guid, uint64_t port_guid)
{
    const struct port_entries *port = registry_find_port(&groups->registry, port_guid);
    if (!port)
        return NULL;
    if (port->count > LONGEST_SCAN)
        return rcu_table_find(&groups->memberships,
                              &(struct membership_key){(struct group *)group, guid});
    RCU_LIST_FOR_EACH(struct membership, membership, &port->list, of_port)
        if (membership->key.group == group && membership->key.guid == guid)
            return membership;
    return NULL;
}

const struct cds_list_head *groups_with_mlid(const struct groups *groups, unsigned mlid)
{
    static CDS_LIST_HEAD(empty);
    return mlid >= FIRST_MLID && mlid <= LAST_MLID ? &groups->by_mlid[mlid - FIRST_MLID] : &empty;
}

const struct group *groups_user_of_mlid(const struct groups *groups, unsigned mlid)
{
    const struct cds_list_head *list = groups_with_mlid(groups, mlid);
    return RCU_LIST_FIRST(const struct group, list, with_mlid);
}

/* For ff1S:601b:PPPP::1:ffXX:XXXX, a key made of its scope and partition; else 0. */
static uint64_t solicited_node_key(const uint8_t *mgid)
{
    bool is_solicited =
        (gid_prefix(mgid) & UINT64_C(0xfff0ffff0000ffff)) == UINT64_C(0xff10601b00000000) &&
        gid_guid(mgid) >> 24 == 0x1ff;
    return is_solicited ? gid_prefix(mgid) : 0;
}

uint16_t groups_choose_mlid(struct groups *groups, const uint8_t *mgid, bool consolidate)
{
    uint64_t key = solicited_node_key(mgid), mlid;
    if (consolidate && key && guid_table_find(groups->solicited_mlids, key, &mlid))
        return mlid;
    while (groups->first_free < groups->mlid_count &&
           groups_user_of_mlid(groups, FIRST_MLID + groups->first_free))
        groups->first_free++;
    return groups->first_free < groups->mlid_count ? FIRST_MLID + groups->first_free : 0;
}

bool groups_mlid_is_open(const struct groups *groups, unsigned mlid, const uint8_t *mgid)
{
    const struct group *user = groups_user_of_mlid(groups, mlid);
    uint64_t key = solicited_node_key(mgid);
    return mlid >= FIRST_MLID && mlid < FIRST_MLID + groups->mlid_count &&
           (!user || (key && key == solicited_node_key(user->mgid)));
}

static void note_event(struct groups *groups, const struct group *group, bool created)
{
    struct group_event event = {.pkey = group_parameters(group)->pkey, .created = created};
    memcpy(event.mgid, group->mgid, GID_SIZE);
    VECTOR_PUSH(&groups->events, event);
}

static void note_members_changed(struct groups *groups, const struct group *group)
{
    unsigned index = group_parameters(group)->mlid - FIRST_MLID;
    bitset_add(groups->changed.words, index);
    if (!groups->any_changed)
        groups->waker.wake(groups->waker.context);
    groups->any_changed = true;
}

void groups_set_parameters(struct groups *groups, struct group *group,
                           const struct group_parameters *parameters)
{
    const void *old = atomic_exchange(&group->parameters, xmemdup(parameters, sizeof *parameters));
    rcu_retire((void *)old, free);
    groups->registry.changes++;
}

struct group *groups_create(struct groups *groups, const struct group_parameters *parameters)
{
    struct group *group = NEW(struct group);
    memcpy(group->mgid, parameters->mgid, GID_SIZE);
    CDS_INIT_LIST_HEAD(&group->members);
    groups_set_parameters(groups, group, parameters);
    rcu_table_add(&groups->by_mgid, group);
    rcu_list_add(&groups->by_mlid[parameters->mlid - FIRST_MLID], &group->with_mlid);
    guid_table_put(&groups->solicited_mlids, solicited_node_key(group->mgid), parameters->mlid);
    return group;
}

/* A group comes to life with its first keeper, and ends with its last. */
static void set_join_state(struct groups *groups, struct membership *membership, uint8_t state)
{
    struct group *group = membership->key.group;
    bool was_alive = group->keepers;
    group->keepers += !!(state & KEEPS_GROUP) - !!(membership->join_state & KEEPS_GROUP);
    if (was_alive != !!group->keepers)
        note_event(groups, group, !was_alive);
    groups->registry.changes += membership->join_state != state;
    membership->join_state = state;
}

static void unlink_member(struct groups *groups, struct membership *membership)
{
    struct group *group = membership->key.group;
    set_join_state(groups, membership, 0);
    if (membership->is_hashed)
        rcu_table_remove(&groups->memberships, membership);
    rcu_list_remove(&membership->in_group);
    registry_remove(&groups->registry, membership->port_guid, &membership->of_port);
    group->member_count--;
    note_members_changed(groups, group);
    rcu_retire(membership, free);
}

static void release_group(void *block)
{
    struct group *group = block;
    free((void *)group->parameters);
    free(group);
}

void groups_delete(struct groups *groups, struct group *group)
{
    RCU_LIST_FOR_EACH(struct membership, membership, &group->members, in_group)
        unlink_member(groups, membership);
    uint64_t mlid = group_parameters(group)->mlid, key = solicited_node_key(group->mgid), shared;
    rcu_table_remove(&groups->by_mgid, group);
    rcu_list_remove(&group->with_mlid);
    if (!groups_user_of_mlid(groups, mlid)) {
        groups->first_free = MIN(groups->first_free, mlid - FIRST_MLID);
        if (guid_table_find(groups->solicited_mlids, key, &shared) && shared == mlid)
            guid_table_remove(&groups->solicited_mlids, key);
    }
    groups->registry.changes++;
    rcu_retire(group, release_group);
}

void groups_collect(struct groups *groups, struct group *group)
{
    if (!group->keepers && !group->configured)
        groups_delete(groups, group);
}

void groups_clear(struct groups *groups)
{
    RCU_TABLE_FOR_EACH(struct group, group, &groups->by_mgid)
        groups_delete(groups, group);
    VECTOR_FREE(&groups->events);
    shared_unref(groups->reregistrations);
    groups->reregistrations = NULL;
}

static void hash_member(struct groups *groups, struct membership *membership)
{
    if (!membership->is_hashed)
        rcu_table_add(&groups->memberships, membership);
    membership->is_hashed = true;
}

/* The port's count rises last, since it sends readers to the table. */
static void file_member(struct groups *groups, struct membership *added)
{
    const struct port_entries *port = registry_find_port(&groups->registry, added->port_guid);
    if (port && port->count == LONGEST_SCAN)
        RCU_LIST_FOR_EACH(struct membership, membership, &port->list, of_port)
            hash_member(groups, membership);
    if (port && port->count >= LONGEST_SCAN)
        hash_member(groups, added);
    registry_add(&groups->registry, added->port_guid, &added->of_port);
}

void groups_set_member(struct groups *groups, struct group *group, const struct sa_member *member)
{
    struct membership *membership =
        groups_find_member(groups, group, member->guid, member->port_guid);
    bool is_new = !membership;
    if (is_new) {
        membership = NEW(struct membership);
        membership->key = (struct membership_key){group, member->guid};
        membership->port_guid = member->port_guid;
    }
    membership->proxy = member->proxy;
    membership->was_confirmed |= membership->provisional && !member->provisional;
    membership->provisional = member->provisional;
    set_join_state(groups, membership, member->join_state);
    if (!is_new)
        return;
    rcu_list_add(&group->members, &membership->in_group);
    file_member(groups, membership);
    group->member_count++;
    note_members_changed(groups, group);
}

void groups_remove_member(struct groups *groups, struct membership *membership)
{
    if (!membership->join_state)
        return;
    unlink_member(groups, membership);
    groups_collect(groups, membership->key.group);
}

struct umad_sa_mcmember_record group_to_record(const struct group_parameters *parameters)
{
    struct umad_sa_mcmember_record record = {
        .qkey = htobe32(parameters->qkey),
        .mlid = htobe16(parameters->mlid),
        .mtu = exactly(parameters->mtu),
        .tclass = parameters->traffic_class,
        .pkey = htobe16(parameters->pkey),
        .rate = exactly(parameters->rate),
        .pkt_life = exactly(parameters->life),
        .sl_flow_hop = htobe32((uint32_t)parameters->sl << 28 | parameters->flow_label << 8 |
                               parameters->hop_limit),
        .scope_state = parameters->scope << 4,
    };
    memcpy(record.mgid, parameters->mgid, GID_SIZE);
    return record;
}

struct umad_sa_mcmember_record member_record(const struct group_parameters *group, uint64_t prefix,
                                             const struct sa_member *member)
{
    struct umad_sa_mcmember_record record = group_to_record(group);
    gid_store(record.portgid, prefix, member->guid);
    record.scope_state |= member->join_state;
    record.proxy_join = member->proxy ? PROXY_JOIN : 0;
    return record;
}

struct group_parameters group_from_record(const struct umad_sa_mcmember_record *record)
{
    struct group_parameters parameters = {
        .qkey = be32toh(record->qkey),
        .mlid = be16toh(record->mlid),
        .pkey = be16toh(record->pkey),
        .mtu = umad_sa_get_rate_mtu_or_life(record->mtu),
        .rate = umad_sa_get_rate_mtu_or_life(record->rate),
        .life = umad_sa_get_rate_mtu_or_life(record->pkt_life),
        .traffic_class = record->tclass,
        .scope = record->scope_state >> 4,
    };
    memcpy(parameters.mgid, record->mgid, GID_SIZE);
    umad_sa_mcm_get_sl_flow_hop(record->sl_flow_hop, &parameters.sl, &parameters.flow_label,
                                &parameters.hop_limit);
    return parameters;
}
