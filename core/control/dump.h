/* The fabric as JSON, from one map. docs/json.md describes the format. It holds no keys. */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "core/map/map.h"

struct perfmgr;
struct store;

struct dump {
    const struct map *map;
    int64_t age;              /* how long ago the map was last known to be current */
    bool tables;              /* whether to add the forwarding, P_Key and SL2VL tables */
    struct store *drains;     /* may be NULL */
    struct perfmgr *counters; /* NULL leaves them out */
};

/* Stops early if `out` fails. */
void dump_write(const struct dump *dump, FILE *out);

/*
 * For --dump-json. A regular file is replaced whole or not at all; "-" is the standard output.
 * Returns 0 or an errno.
 */
int dump_to_file(const struct dump *dump, const char *path, struct error *error);
