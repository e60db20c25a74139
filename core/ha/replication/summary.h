/* What a master says of itself, beside its map. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct copied_hold {
    uint64_t guid;
    uint8_t port;
    unsigned flaps;
    int64_t until; /* by clock_now() of the SM that reads it */
};

/* A shared block. */
struct summary {
    char host[65];
    bool subnet_up;
    size_t hold_count;
    struct copied_hold holds[];
};
