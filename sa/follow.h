/* Keeps the registries true to the map and its policy. Call these with no lock held. */
#pragma once

#include "sa/state.h"

/* How many MLIDs every switch can hold. */
unsigned smallest_mlid_capacity(const struct map *map);

/* Drops the memberships and services of one GUID of a port. */
void sa_drop_guid(struct sa *sa, const struct map *map, uint64_t port_guid, uint64_t guid);
