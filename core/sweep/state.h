/*
 * What the SM keeps in its state folder: LIDs, M_Keys and who is behind each port. LIDs and links
 * are written by a thread of their own, so a slow or full disk delays no sweep.
 */
#pragma once

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/map/map.h"
#include "core/policy/state_files.h"

enum { MAX_PAST_KEYS = 4 };

struct state {
    /* The sweeper's. */
    struct guid_table *lids, *keys; /* by port GUID */
    neighbor_list neighbors;        /* as of the start */
    /* Newest first. A crash in the middle of a change of key leaves ports with an earlier one. */
    uint64_t past_keys[MAX_PAST_KEYS];
    unsigned past_key_count;
    struct log_limit log_limit;

    char *folder;
    struct thread *writer;
    struct bell bell;
    atomic_bool closing;
    const struct guid_table *_Atomic unsaved_lids;
    const struct map *_Atomic unsaved_map;
};

/* A NULL folder keeps nothing, and neither does `read_only`. */
struct state *state_open(const char *folder, bool read_only);
/* Finishes what is left to write. */
void state_close(struct state *state);

void state_save_lids_soon(struct state *state);
void state_save_links_soon(struct state *state, const struct map *map);
/* Returns once `keys`, which gives `newest` to some ports, is on disk; then it is state->keys. */
int state_save_keys(struct state *state, const struct guid_table *keys, uint64_t newest,
                    struct error *error);
