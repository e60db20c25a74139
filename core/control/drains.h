/* Drains as the commands see them. A drain outlasts its switch, so the map alone is not enough. */
#pragma once

#include "core/control/health.h"
#include "core/ha/store/store.h"

/* The map, with a bare node added for each one that has a drain and is not in the subnet. */
const struct map *map_with_drained_nodes(const struct map *map, struct store *store);

/* Lists the drains that the map does not show, and drops the lost cables that a drain explains. */
void account_for_drains(problem_list *problems, const struct map *map, struct store *store);
