/*
 * Where control sockets live. A daemon run by root on a real port uses /run/weft, and any other
 * uses /tmp/weft-UID; WEFT_RUN_DIR replaces both. Each socket is named after its port's GUID.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/error.h"

struct listener {
    int descriptor;
    char *path;
    bool is_in_default_folder;
};

/*
 * Listens at `path`, or at the default place if that is NULL, on a socket that only its owner can
 * use. A socket left by a dead daemon is replaced; a live one or any other file is not.
 * Returns 0 or an errno.
 */
int socket_listen(const char *path, uint64_t port_guid, bool simulated, struct listener *listener,
                  struct error *error);
/* Lets anyone connect, for a server that checks each peer. Returns 0 or an errno. */
int socket_open_to_all(const struct listener *listener, struct error *error);
/* Closes the socket and removes its file. */
void socket_unlisten(struct listener *listener);

/*
 * Connects to a daemon. `which` is a path, a port GUID, or NULL for the only one that runs.
 * Returns 0 or an errno.
 */
int socket_connect(const char *which, int *descriptor, struct error *error);
