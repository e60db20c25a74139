/*
 * The partitions, as parsed: a shared block. Each mention of a port in the file is a grant, and of
 * the grants that give one port one partition, the last counts.
 */
#pragma once

#include "core/policy/findings.h"
#include "core/policy/policy.h"

/* What stands for a file that was never there, and what a file says to open the fabric. */
#define OPEN_PARTITIONS "Default=0x7fff, ipoib : ALL=full;"

enum membership { MEMBER_NONE, MEMBER_LIMITED, MEMBER_FULL, MEMBER_BOTH };

/* Whom a grant is for. Those between are the values of enum node_type. */
enum { GRANT_TO_GUID = 0, GRANT_TO_VIRTUAL_PORTS = NODE_ROUTER + 1, GRANT_TO_SELF, GRANTEE_COUNT };

struct grant {
    uint64_t guid;
    uint32_t sequence;
    uint16_t pkey;
    uint8_t membership; /* enum membership */
    bool pinned;        /* indx0 */
};

typedef VECTOR(struct grant) grant_list;

struct partitions {
    VECTOR(struct partition) list;
    uint16_t positions[PKEY_BASE + 1]; /* by key: the index in `list` plus one, or 0 */
    grant_list grants[GRANTEE_COUNT];  /* each sorted by GUID, then as in an empty P_Key table */
    struct guid_table *first_grants;   /* by GUID: an index in grants[GRANT_TO_GUID] */
    struct guid_table *keys_by_name;   /* by the hash of a name */
    bool allow_both;

    /* The keys of the partitions that weftctl has created or deleted. None counts as found. */
    uint64_t ordered_keys[(PKEY_BASE + 1) / 64];
    char *displaced; /* the name of one that it created, whose key another has; or NULL */

    char *text; /* the file, preceded by the keys that were chosen for it; NULL if there was none */
    const char
        *found;  /* a shared block that stands in for the file (found_partitions.h), or NULL */
    char *edits; /* the changes made by weftctl, or NULL */
};

struct partition_input {
    const char *path, *text; /* with a NULL text, `found` counts, or else OPEN_PARTITIONS */
    const char *edits;
    const struct partitions *previous; /* or NULL; keys that were chosen for it stay the same */
    const struct options *options;
    const char *found; /* if NULL, that of `previous` */
};

/* Always returns a block; it is fit for use only if no error was found. */
struct partitions *partitions_parse(const struct partition_input *input, struct findings *findings);

struct partitions *partitions_new(void);
/* The partition with this key, added under `name` if it is new. */
struct partition *partitions_define(struct partitions *partitions, uint16_t pkey, const char *name);
/* Call after the last grant is added. */
void partitions_index(struct partitions *partitions);

/* What the rules that name this GUID give it, whatever ALL and the like do. */
enum membership partitions_named_membership(const struct partitions *partitions, uint64_t guid,
                                            uint16_t pkey);
/* What policy_endpoint_pkeys does. */
void partitions_wanted_pkeys(const struct partitions *partitions, const struct map *map,
                             const struct endpoint *endpoint, struct wanted_pkeys *wanted);

/* "none", "limited", "full" and "both". */
extern const char *const membership_names[MEMBER_BOTH + 1];
