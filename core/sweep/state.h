/*
 * What the SM keeps in its state folder: LIDs, M_Keys and who is behind each port. A thread of its
 * own writes them, and tries again what fails, so a slow or full disk stops no sweep.
 */
#pragma once

#include "core/base/clock.h"
#include "core/map/map.h"
#include "core/sweep/key_ring.h"

enum state_part { PART_KEYS, PART_LIDS, PART_LINKS, PART_COUNT };

struct state {
    /* The sweeper's. */
    struct guid_table *lids; /* by port GUID */
    struct key_ring keys;
    neighbor_list neighbors; /* as of the start */
    uint64_t keys_version;
    bool keys_are_postponed; /* ports have been passed over, since their keys were not on disk */

    char *folder;
    struct thread *writer;
    struct wakeup wakeup;
    struct wakeup progress, *listener; /* both ring after each attempt to write the keys */
    atomic_bool closing, keys_have_failed;
    _Atomic uint64_t saved_keys_version;
    const void *_Atomic unsaved[PART_COUNT]; /* shared blocks */
};

/* A NULL folder keeps nothing, and neither does `read_only`. */
struct state *state_open(const char *folder, bool read_only, struct wakeup *listener);
/* Finishes what is left to write. Accepts NULL. */
void state_close(struct state *state);

/* Each hands the present content to the writer, and returns at once. */
void state_save_keys_soon(struct state *state);
void state_save_lids_soon(struct state *state);
void state_save_links_soon(struct state *state, const struct map *map);

/* Whether the keys that were last handed over are on disk, or nothing is kept. */
bool state_keys_are_saved(const struct state *state);
