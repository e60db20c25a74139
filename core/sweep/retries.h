/* Ports to come back to, each at its own time. */
#pragma once

#include "core/base/clock.h"
#include "core/sweep/port_table.h"

/* A switch that forwards must catch up soon after it recovers. Anything else may wait longer. */
#define FIRST_RETRY SECOND
#define LONGEST_RETRY (64 * SECOND)

/* All zeros is an empty one. */
struct retries {
    VECTOR(struct retry {
        struct port_ref port;
        int64_t at;
    }) list;
    int64_t earliest;
};

/* `first`, doubled so many times, but no more than `longest`. */
int64_t backoff(int64_t first, unsigned times, int64_t longest);

void retries_add(struct retries *retries, struct port_ref port, int64_t delay);
/* Those whose time has come and that are still in the map, for the caller to free. */
port_list retries_take_due(struct retries *retries, const struct map *map);
/* NEVER if there is none. */
int64_t retries_next(const struct retries *retries);
void retries_clear(struct retries *retries);
