/* The fabric as JSON, from one map. docs/json.md describes the format. It holds no keys. */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "core/map/map.h"

/* Stops early if `out` fails. `tables` adds the forwarding, P_Key and SL2VL tables. */
void dump_write(const struct map *map, bool tables, FILE *out);

/*
 * For --dump-json. A regular file is replaced whole or not at all; "-" is the standard output.
 * Returns 0 or an errno.
 */
int dump_to_file(const struct map *map, const char *path, struct error *error);
