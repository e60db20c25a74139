/*
 * Gives each port a state folder of its own, under a lock.
 *
 * Distributions start the SMs of all rails with one cache_dir. It goes to the first port that uses
 * it, whose GUID the file weft-port then holds, so with one SM every file is where OpenSM has it.
 * Each further port gets the folder port-GUID inside it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/base/error.h"

#define PORT_FOLDER_PREFIX "port-"

/* All zeros keeps no state. */
struct state_folder {
    char *path;
    FILE *lock;
    struct state_writer *owner_writer;
};

/*
 * `cache_dir` may be NULL. With `read_only` it only finds the folder, and changes and locks
 * nothing. Returns 0, or EBUSY if another SM runs on this port's folder.
 */
int state_folder_open(struct state_folder *folder, const char *cache_dir, uint64_t port_guid,
                      bool read_only, struct error *error);
void state_folder_close(struct state_folder *folder);
