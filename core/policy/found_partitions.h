/*
 * With no partition file and no record of one, the partitions that the fabric has are kept. They
 * are written down by port GUID, as a text in the form of partitions.conf that stands in for the
 * file. So a port that reboots gets its keys back, and its switch port and the SA know of them.
 */
#pragma once

#include "core/policy/policy.h"

#define FOUND_HEADING "# The partitions that Weft found on the fabric."

/* All zeros is a fresh one. */
struct found_partitions {
    const char *text;            /* a shared block; NULL while the fabric has been open */
    struct guid_table *surveyed; /* the port GUIDs whose tables Weft has taken charge of */
};

/*
 * Call with endpoints whose P_Key tables, and those of their switch ports, have been read and are
 * about to be written. The first call should have every endpoint. Returns whether the text changed.
 */
bool found_partitions_survey(struct found_partitions *found, const struct policy *policy,
                             const struct map *map, const struct endpoint *endpoints, size_t count);
/* A policy with the text in it, or NULL if `policy` needs no change. */
const struct policy *found_partitions_apply(const struct found_partitions *found,
                                            const struct policy *policy);
/* Call when another SM may have been master. */
void found_partitions_survey_again(struct found_partitions *found);
void found_partitions_destroy(struct found_partitions *found);
