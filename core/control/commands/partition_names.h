/* A port's P_Keys in the words of the partition file. */
#pragma once

#include <jansson.h>

#include "core/map/endpoint.h"

/* As in "storage (0x0010, full)". */
json_t *json_membership(const struct map *map, uint16_t pkey);
/* One of those for each key that the endpoint holds. */
json_t *json_partitions(const struct map *map, const struct endpoint *endpoint);
