/* A copy of the registries, as the database file and the standby's mirror both hold it. */
#pragma once

#include "sa/state.h"

struct service_copy {
    uint8_t record[SERVICE_SIZE];
};

struct snapshot {
    /* A record with a join state is a member and its group; one without is only a group. */
    VECTOR(struct umad_sa_mcmember_record) members;
    VECTOR(struct service_copy) services;
    VECTOR(struct subscriber) subscribers; /* with LID 0, only the QP of the address is known */
    VECTOR(struct alias_slot) aliases;
};

/* An empty one. Each is a shared block. */
struct snapshot *snapshot_new(void);
/* From any thread. Each group comes just before its members. */
struct snapshot *snapshot_take(const struct sa *sa, uint64_t subnet_prefix);

/* The member that a record names, as if its GUID were that of a port. */
struct sa_member member_from_record(const struct umad_sa_mcmember_record *record);

/* Adds the aliases that a GUIDInfoRecord of this port shows. */
void snapshot_add_aliases(struct snapshot *snapshot, uint64_t port_guid, const uint8_t *record);

/* Fills empty registries, provisionally, with what the map and its partitions still allow. */
void snapshot_restore(const struct snapshot *snapshot, struct sa *sa, const struct map *map);

/* Drops the provisional memberships of each port that has since joined others again. */
void snapshot_drop_unconfirmed(struct sa *sa, const struct map *map);
