/* The partitions that the input of weftctl partition apply asks for. docs/configuration.md has the
 * form. */
#pragma once

#include "core/control/commands/partition/change.h"

struct wanted_partition {
    struct partition_design design;
    grant_list members; /* sorted by GUID, each once; their P_Key is not set */
};

/* All zeros is an empty one. */
struct wanted_partitions {
    VECTOR(struct wanted_partition) list;
    json_t *positions; /* by name: the index in `list` */
    text_list numbers; /* those that the input gave as numbers, written out */
};

/* The result points into the request's input. Returns 0 or an errno. */
int wanted_partitions_read(struct wanted_partitions *wanted, struct partition_change *change);
void wanted_partitions_free(struct wanted_partitions *wanted);

/* NULL if there is none of that name. */
struct wanted_partition *wanted_partition_named(const struct wanted_partitions *wanted,
                                                const char *name);
bool wanted_partition_has(const struct wanted_partition *partition, uint64_t guid);
