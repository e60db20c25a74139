/* A dry run's changes, one to a line. */
#pragma once

#include <jansson.h>

#include "core/sweep/dry_run/notes.h"

/* A string such as: "leaf01" (0x0002c90300000020) port 5: OperVLs 3 -> 2 */
json_t *note_describe(const struct note *note, const struct map *map);
json_t *dry_run_details(const struct dry_run *all, const struct map *map);
