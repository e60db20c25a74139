/* Reads a JSON dump a node at a time, so that memory does not follow the size of the file. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/base/error.h"

/* Returns 0 or an errno. It borrows the node. */
typedef int dump_node_reader(void *context, const json_t *node, struct error *error);

/*
 * Gives each element of "nodes" to `take`, and on success the other members in `*rest`, for the
 * caller to free. `head` holds what has been read from `in` already. Returns 0 or an errno.
 */
int dump_stream_read(const char *path, const char *head, FILE *in, dump_node_reader *take,
                     void *context, json_t **rest, struct error *error);
