/* How many routes between running hosts would take another way. */
#pragma once

#include "core/sweep/dry_run/notes.h"

/* Ordered pairs of Active host ports that have a route now, by their base LIDs. */
struct moved_routes {
    uint64_t moved, total;
};

struct moved_routes dry_run_count_moved_routes(const struct dry_run *all, const struct map *map);

/* The port by which the switch forwards a LID now, or NO_ROUTE. */
unsigned dry_run_old_out_port(const struct dry_run *all, const struct node *node, unsigned lid);
