/*
 * What the sweeper keeps in the state folder: LIDs, M_Keys, who is behind each port, and the
 * partitions that it found. State writers save them, so a slow or full disk stops no sweep.
 */
#pragma once

#include "core/base/clock.h"
#include "core/map/map.h"
#include "core/policy/found_partitions.h"
#include "core/sweep/key_ring.h"

struct state {
    /* The sweeper's. */
    struct guid_table *lids; /* by port GUID */
    struct key_ring keys;
    neighbor_list neighbors;          /* as of the start */
    struct guid_table *table_digests; /* likewise */
    struct found_partitions found;
    uint64_t keys_version;
    bool keys_are_postponed; /* ports have been passed over, since their keys were not on disk */

    char *folder;
    struct state_writer *keys_writer, *lids_writer, *links_writer, *found_writer;
    struct wakeup progress, *listener; /* both ring after each attempt to write the keys */
    atomic_bool keys_have_failed;
};

/* A NULL folder keeps nothing, and neither does `read_only`. */
struct state *state_open(const char *folder, bool read_only, struct wakeup *listener);
/* Finishes what is left to write. Accepts NULL. */
void state_close(struct state *state);

/* Each hands the present content to its writer, and returns at once. */
void state_save_keys_soon(struct state *state);
void state_save_lids_soon(struct state *state);
void state_save_links_soon(struct state *state, const struct map *map);

/*
 * Call each time that P_Key tables are to be laid out, once those of `endports` and of their switch
 * ports have been read; at the start of a term, with every endport. Returns the policy to lay them
 * out by, or NULL if `policy` will do. See found_partitions.h.
 */
const struct policy *state_keep_found_partitions(struct state *state, const struct policy *policy,
                                                 const struct map *map,
                                                 const struct endpoint *endpoints, size_t count);

/* Whether the keys that were last handed over are on disk, or nothing is kept. */
bool state_keys_are_saved(const struct state *state);
