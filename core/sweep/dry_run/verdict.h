/* What a dry run's changes would mean for a subnet in use. docs/migrating.md has the members. */
#pragma once

#include <jansson.h>

#include "core/sweep/dry_run/notes.h"

json_t *dry_run_judge(const struct dry_run *all, const struct map *map);
