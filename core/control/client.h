/* The asking side of the control socket. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdio.h>

#include "core/base/error.h"

/*
 * Has a daemon run a command, and copies its answer to `out` as it comes. `which` is as for
 * socket_connect; words[0] is the command's name. Returns 0, or an errno with the daemon's reason.
 */
int client_call(const char *which, const char *const *words, size_t count, const json_t *input,
                bool json, FILE *out, struct error *error);
