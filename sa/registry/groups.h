/*
 * Multicast groups and their members. A membership is on a list of its group and a list of its
 * port. Most ports have few, which are found by that list; those of other ports are in a hash table
 * too. So joining and leaving cost the same in a group of any size. Functions that take a const
 * registry are for readers too; the rest need its lock.
 */
#pragma once

#include "sa/inspect.h"
#include "sa/registry/registry.h"
#include "sa/wire.h"

enum { KEEPS_GROUP = JOIN_FULL | JOIN_SEND_ONLY_FULL };

struct group {
    rcu_table_node node;
    uint8_t mgid[GID_SIZE];
    const struct group_parameters *_Atomic parameters;
    atomic_bool configured;
    atomic_size_t member_count;
    size_t keepers; /* members in a state that keeps the group alive */
    struct cds_list_head members;
    struct cds_list_head with_mlid;
};

struct membership {
    rcu_table_node node;
    struct membership_key {
        struct group *group;
        uint64_t guid;
    } key;
    uint64_t port_guid;
    _Atomic uint8_t join_state;
    atomic_bool proxy, provisional;
    bool is_hashed;
    bool was_confirmed; /* it was provisional, and the host joined again */
    struct cds_list_head in_group, of_port;
};

/* A group that was created or deleted, to be reported when the lock is released. */
struct group_event {
    uint8_t mgid[GID_SIZE];
    uint16_t pkey;
    bool created;
};

typedef VECTOR(struct group_event) group_events;

struct groups {
    struct registry registry; /* of memberships, by physical port */
    struct rcu_table by_mgid, memberships;
    struct cds_list_head by_mlid[MLID_COUNT];
    unsigned mlid_count;                /* what the smallest switch can hold */
    unsigned first_free;                /* no MLID below this index is free */
    struct guid_table *solicited_mlids; /* by scope and partition: the MLID that they last shared */
    uint32_t invented;                  /* MGIDs so far */
    group_events events;
    struct mlid_set changed; /* since the sweeper last asked */
    bool any_changed;
    struct guid_table *reregistrations; /* the ports to ask, likewise */
    struct waker waker;
};

void groups_init(struct groups *groups, struct waker waker);
/* It must be empty. */
void groups_destroy(struct groups *groups);

static inline const struct group_parameters *group_parameters(const struct group *group)
{
    return rcu_load(&group->parameters);
}

/* Its join state is 0 if the membership has just ended. */
static inline struct sa_member membership_read(const struct membership *membership)
{
    return (struct sa_member){membership->key.guid, membership->port_guid, membership->join_state,
                              membership->proxy, membership->provisional};
}

struct group *groups_find(const struct groups *groups, const uint8_t *mgid);
/* The IPoIB broadcast group of the same partition and scope as this group, or NULL. */
struct group *groups_find_broadcast(const struct groups *groups,
                                    const struct group_parameters *group);
struct membership *groups_find_member(const struct groups *groups, const struct group *group,
                                      uint64_t guid, uint64_t port_guid);
/* The groups that use an MLID, which may be any number. Never NULL. */
const struct cds_list_head *groups_with_mlid(const struct groups *groups, unsigned mlid);
/* One of them, or NULL. */
const struct group *groups_user_of_mlid(const struct groups *groups, unsigned mlid);

/* The MLID for a new group, or 0 if none is left. IPv6 solicited-node groups may share one. */
uint16_t groups_choose_mlid(struct groups *groups, const uint8_t *mgid, bool consolidate);
/* Whether a new group may have this MLID: it exists, and is free or may be shared. */
bool groups_mlid_is_open(const struct groups *groups, unsigned mlid, const uint8_t *mgid);
/* The MGID must be new. */
struct group *groups_create(struct groups *groups, const struct group_parameters *parameters);
/* The MGID and MLID must stay the same. */
void groups_set_parameters(struct groups *groups, struct group *group,
                           const struct group_parameters *parameters);
/* Deletes the group with any members that it has left. */
void groups_delete(struct groups *groups, struct group *group);
/* Does so unless it is configured or a member keeps it. */
void groups_collect(struct groups *groups, struct group *group);
void groups_clear(struct groups *groups);

/* Adds the member, or replaces what is known of it. */
void groups_set_member(struct groups *groups, struct group *group, const struct sa_member *member);
/* Ends the membership, and collects its group. Does nothing if that has ended it already. */
void groups_remove_member(struct groups *groups, struct membership *membership);

/* Between the parameters of a group and an MCMemberRecord. */
struct umad_sa_mcmember_record group_to_record(const struct group_parameters *parameters);
struct group_parameters group_from_record(const struct umad_sa_mcmember_record *record);
/* A group's record as it is shown for one member. */
struct umad_sa_mcmember_record member_record(const struct group_parameters *group, uint64_t prefix,
                                             const struct sa_member *member);
