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

/* The master's latest spell of writing forwarding tables. */
struct table_work {
    uint64_t began;    /* by its wall clock, and later than the spell before */
    uint64_t ended_in; /* the generation of the first map with all its writes; 0 while it lasts */
};

/* The last order book that is wholly on the fabric, and the first map that shows it. */
struct orders_in_force {
    uint64_t revision, generation;
};

/* A shared block. */
struct summary {
    char host[65];
    bool subnet_up;
    struct table_work table_work;
    struct orders_in_force orders_in_force;
    size_t hold_count;
    struct copied_hold holds[];
};
