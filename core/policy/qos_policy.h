/* The QoS policy file, as parsed: a shared block. A ULP shorthand becomes a rule like any other. */
#pragma once

#include "core/policy/findings.h"
#include "core/policy/policy.h"

struct range {
    uint64_t first, last;
};

/* Sorted, with no overlaps. */
typedef VECTOR(struct range) range_list;
typedef VECTOR(const char *) name_list;

struct port_group {
    const char *name;
    range_list guids, pkeys;
    name_list port_names; /* sorted; as in "vs1 HCA-1/P1" */
    name_list partitions;
    unsigned node_types; /* bit N is enum node_type N */
    bool has_self;
};

typedef VECTOR(const struct port_group *) group_list;

/* A query must meet every criterion that is not empty. */
struct qos_rule {
    const char *description;
    group_list sources, destinations, either_end;
    range_list classes, service_ids, pkeys;
    const struct qos_level *level;

    /* As written, until they are looked up. */
    unsigned line;
    const char *use, *level_name;
    name_list source_names, destination_names;
};

struct qos_policy {
    VECTOR(struct port_group *) groups;
    VECTOR(struct qos_level *) levels;
    VECTOR(struct qos_rule) rules, ulp_rules; /* tried in this order */
    struct qos_rule fallback;
    text_list texts;
    const char *text; /* the file */
};

/* Always returns a block; it is fit for use only if no error was found. */
struct qos_policy *qos_policy_parse(const char *path, const char *text, struct findings *findings);

/* Between the parts of the parser. */
struct qos_policy *qos_policy_new(void);
struct port_group *qos_policy_add_group(struct qos_policy *policy);
struct qos_level *qos_policy_add_level(struct qos_policy *policy);
/* Adds a list such as "1, 5-9" to `ranges`. With `most` UINT16_MAX they are P_Keys. */
bool ranges_parse(range_list *ranges, const char *what, char *text, uint64_t most,
                  const struct source *source);
void ranges_settle(range_list *ranges);
/* Reads one line of the qos-ulps section. */
void qos_ulp_parse(struct qos_policy *policy, char *line, const struct source *source);

/* Orders the entries of a name_list. */
int compare_names(const void *left, const void *right);
