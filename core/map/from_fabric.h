/* Between a plain topology and a map, so that offline commands work on what the daemon works on. */
#pragma once

#include "core/fabric/fabric.h"
#include "core/map/map.h"

/*
 * The map that an SM on the fabric's origin would have made, short of routing: every cabled port
 * Active and a full member of the default partition. Recorded LIDs are kept where they are valid
 * for `lmc`, and the rest are given out in GUID order. Node ids are fabric indices plus one.
 * Nodes that the origin cannot reach are left out.
 */
struct map *map_from_fabric(const struct fabric *fabric, unsigned lmc);

/* The nodes and cables of a map, in id order, with the SM's node as the origin. */
struct fabric *map_to_fabric(const struct map *map);
