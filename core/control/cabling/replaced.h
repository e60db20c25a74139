/* Finds the devices that new ones have taken the place of. */
#pragma once

#include "core/control/cabling/sides.h"

struct replacement {
    const struct fabric_node *node; /* of the earlier side */
    uint64_t old_guid;
};

typedef VECTOR(struct replacement) replacement_list;

/*
 * Gives each such node of `before` the GUID of its successor, so that from here on the two count as
 * one node, and lists it. Free the list with VECTOR_FREE.
 */
replacement_list adopt_successors(struct side *before, const struct side *after);
