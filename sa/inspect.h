/* What an administrator may ask of the SA. Any thread may call these; none waits for a sweep. */
#pragma once

#include "core/base/vector.h"
#include "core/map/endpoint.h"
#include "sa/sa.h"

enum join_state {
    JOIN_FULL = 1,
    JOIN_NON_MEMBER = 2,
    JOIN_SEND_ONLY = 4,
    JOIN_SEND_ONLY_FULL = 8,
};

/* MTU, rate and life are SA codes. */
struct group_parameters {
    uint8_t mgid[16];
    uint32_t qkey, flow_label;
    uint16_t mlid, pkey;
    uint8_t mtu, rate, life, sl, traffic_class, hop_limit, scope;
};

struct sa_member {
    uint64_t guid;      /* that which joined: the port's own, or an alias */
    uint64_t port_guid; /* of the holder: a physical or a virtual port */
    uint8_t join_state; /* enum join_state bits */
    bool proxy;
    bool provisional; /* taken over from an earlier master, and not yet confirmed by the host */
};

struct sa_group {
    struct group_parameters parameters;
    bool configured; /* by the partition file, so it lasts with no members */
    size_t member_count;
    struct sa_member *members; /* in GUID order; NULL unless asked for */
};

typedef VECTOR(struct sa_group) sa_group_list;

/* A copy of the groups in MLID order. Free it with sa_free_groups. */
sa_group_list sa_list_groups(struct sa *sa, bool with_members);
/* The same, with members, from a copy of a master's registries and its map. */
sa_group_list sa_list_copied_groups(const struct snapshot *snapshot, const struct map *map);
void sa_free_groups(sa_group_list *groups);

struct sa_refusal {
    uint64_t port_guid;
    uint8_t mgid[16];
    int64_t when;     /* by clock_now */
    uint64_t count;   /* of this port's refused joins */
    char reason[160]; /* such as "its link runs at 10 Gb/s and the group needs 40 Gb/s" */
};

/* The last join that was refused to a port; false if none was. */
bool sa_last_refusal(struct sa *sa, uint64_t port_guid, struct sa_refusal *refusal);

typedef VECTOR(struct sa_refusal) sa_refusal_list;

/* The ports that keep being refused by an IPoIB broadcast group. Free it with VECTOR_FREE. */
sa_refusal_list sa_list_ipoib_refusals(struct sa *sa);

struct report_counters {
    size_t queued_notices;
    uint64_t delivered, resent;
    uint64_t lost;                  /* to subscribers that were too far behind */
    int64_t last_loss;              /* by clock_now, or 0 */
    uint64_t subscriptions_dropped; /* for answering no Reports */
};

/* Requests by record are in the pipeline's statistics. */
struct sa_counters {
    bool serving;
    size_t groups, memberships, services, subscriptions, alias_guids;
    uint64_t joins, leaves, refused_joins;
    uint64_t errors;     /* answers with a status other than success or "no records" */
    uint64_t over_limit; /* those of them that were "no resources" */
    uint64_t ignored;    /* while not serving, from an unknown LID, or with a wrong SA key */
    struct report_counters reports;
    uint64_t mirror_copies; /* whole ones, made as a standby */
};

void sa_read_counters(struct sa *sa, struct sa_counters *counters);
/* Replaces the sizes of the registries with those of a copy. */
void sa_count_copied(const struct snapshot *snapshot, struct sa_counters *counters);

/* One cable on a path. */
struct sa_hop {
    struct port_ref from, to;
};

struct sa_path {
    const char *failure; /* NULL, or why there is no path; the hops then show how far it got */
    uint16_t destination_lid, pkey;
    uint8_t mtu, rate, life, sl; /* SA codes, as a PathRecord would give them */
    bool reversible;
    char sl_rule[160]; /* what chose the SL, such as: partition "storage" */
    unsigned hop_count;
    struct sa_hop hops[MAX_HOPS + 1];
};

/* What the PathRecord query may name besides its ends. Zero leaves each one open. */
struct sa_path_components {
    uint16_t pkey, qos_class;
    uint64_t service_id;
};

/*
 * The path that the SA would give between two endpoints, by the same walk. It needs only a map
 * with forwarding tables and a policy, so it also works offline. `components` may be NULL.
 */
void sa_explain_path(const struct map *map, struct endpoint source, struct endpoint destination,
                     const struct sa_path_components *components, struct sa_path *path);
