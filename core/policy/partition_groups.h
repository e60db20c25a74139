/* The multicast groups of partitions.conf, and the flags that describe them. */
#pragma once

#include "core/policy/findings.h"
#include "core/policy/policy.h"

/* A group as written, before it is tied to its partition's key. */
struct group_draft {
    struct configured_group group;
    uint16_t scopes; /* a bit for each scope= */
    bool has_qkey, has_sl;
};

struct group_draft group_draft_new(void);
/* The IPoIB broadcast group with the same flags. */
struct group_draft group_draft_broadcast(struct group_draft flags);
bool group_draft_set_mgid(struct group_draft *draft, const char *text, const struct source *source);

/* The names of the flags, for messages about misspelt ones. */
#define GROUP_FLAG_NAMES "rate", "mtu", "sl", "scope", "Q_Key", "TClass", "FlowLabel"

/* False if `name` is not a group flag. A bad value is reported. */
bool group_draft_set_flag(struct group_draft *draft, const char *name, const char *value,
                          const struct source *source);

/* Adds one group to the partition for each scope. */
void group_draft_add(const struct group_draft *draft, struct partition *partition,
                     const struct source *source);
