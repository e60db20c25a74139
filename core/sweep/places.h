/* Names a port of a map for the journal. */
#pragma once

#include "core/base/journal.h"
#include "core/map/map.h"

/* All zeros if the map has no such port. */
struct place place_of(const struct map *map, struct port_ref ref);
