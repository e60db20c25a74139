/* A digest of each switch's table in the state folder, by which a restart knows its own routes. */
#pragma once

#include "core/base/error.h"
#include "core/map/map.h"

/* Of the switch's routes, whatever the size of its table. Never 0. */
uint64_t table_digest(const struct node *node);
int table_digests_write(const char *folder, const struct map *map, struct error *error);
