/* JSON from outside. Jansson needs up to 250 bytes for a value, so size alone bounds too little. */
#pragma once

#include <jansson.h>

#include "core/base/error.h"

/* No fewer than the values that these bytes begin. */
size_t json_count_values(const char *bytes, size_t size);

/* Parses a whole file, of at most so many values. "-" is standard input. Returns 0 or an errno. */
int json_read_file(const char *path, size_t size_limit, size_t value_limit, json_t **value,
                   struct error *error);
