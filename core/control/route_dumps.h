/* The routing dump files, in the formats that OpenSM writes and that ibdmchk reads. */
#pragma once

#include "core/base/error.h"
#include "core/map/map.h"

/*
 * Replaces the files in `folder` with those of a routed map. The large ones, which follow from the
 * unicast routes alone, are written only `with_unicast`. Returns 0 or an errno.
 */
int route_dumps_write(const struct map *map, const char *folder, bool with_unicast,
                      struct error *error);
