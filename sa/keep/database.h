/* The SA database as text, in the form that OpenSM dumps and loads. */
#pragma once

#include <stdio.h>

#include "core/base/error.h"
#include "sa/keep/snapshot.h"

void database_write(FILE *out, const struct snapshot *snapshot, const struct map *map);

/* Reads the whole file or nothing. Returns 0 or an errno. */
int database_read(const char *path, struct snapshot **snapshot, struct error *error);
