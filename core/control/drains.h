/* Drains as the commands see them. A drain outlasts its switch, so the map alone is not enough. */
#pragma once

#include "core/control/health.h"
#include "core/ha/store/store.h"

/* The map, with a bare node added for each one that has a drain and is not in the subnet. */
const struct map *map_with_drained_nodes(const struct map *map, struct store *store);

/* The far end if only that has a drain, since a link is drained once. Otherwise the port itself. */
struct port_ref drained_end(const struct map *map, struct store *store, struct port_ref port);

/* Lists each drain and each disabled port, also those of switches that are not in the subnet. */
void list_port_orders(problem_list *problems, const struct map *map, struct store *store);
