/*
 * The M_Keys that ports may hold. guid2mkey, which OpenSM shares, names the key that each port is
 * to have. A crash in the middle of a change leaves some with an earlier one, so those are kept in
 * a file of Weft's own, which is always written first.
 */
#pragma once

#include "core/policy/state_files.h"

enum { MAX_PAST_KEYS = 4 };

struct key_ring {
    struct guid_table *by_port;
    uint64_t past[MAX_PAST_KEYS]; /* newest first */
    unsigned past_count;
    struct guid_table *replaced; /* by port: its earlier key, where that is not among `past` */
};

/* A NULL folder gives an empty ring. */
struct key_ring key_ring_read(const char *folder);
int key_ring_write(const struct key_ring *ring, const char *folder, struct error *error);
/* The copy shares the tables. */
struct key_ring key_ring_copy(const struct key_ring *ring);
void key_ring_destroy(struct key_ring *ring);

/* Makes the key the newest of the past ones. 0 is no key. */
void key_ring_remember(struct key_ring *ring, uint64_t key);
bool key_ring_remembers(const struct key_ring *ring, uint64_t key);
