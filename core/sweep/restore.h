/*
 * Beginning from a map that is not fresh from the fabric: the last master's copy, or a saved one.
 *
 * One Get to each switch and one to each endport must bear the map out before anything is written.
 * A master then serves the SA from it and tells the ports of itself, and reads the rest afterwards.
 */
#pragma once

#include "core/sweep/ports/bring_up.h"

enum restore_stage {
    RESTORE_NONE,
    RESTORE_READING_OWN_PORT,
    RESTORE_READING_SWITCHES,
    RESTORE_READING_ENDPORTS,
    RESTORE_STALE, /* another master has been at work, or the fabric has been reset */
    RESTORE_CONFIRMED,
    RESTORE_ANNOUNCING,
};

/* Whether a map is worth trying on this port, and under this policy. */
bool restore_is_possible(const struct subnet *subnet, const struct map *map);
/*
 * Makes the map the draft. `is_at_rest` says that its master is known to have written no forwarding
 * table since.
 */
struct restore *restore_new(struct subnet *subnet, struct discovery *discovery,
                            const struct map *map, bool is_at_rest);
/* Accepts NULL. */
void restore_free(struct restore *restore);

/* RESTORE_NONE for NULL. */
enum restore_stage restore_stage(const struct restore *restore);
/* Reads on, until the map is confirmed or stale. */
void restore_check(struct restore *restore, const struct changes *changes);
/* Whether routes may be repaired before the switches' tables have been read back. */
bool restore_trusts_tables(const struct restore *restore);

/* Once it is confirmed: gives the endports our LID as their SM's. True when that is done. */
bool restore_announce(struct restore *restore, struct bring_up *bring_up);
/* After that: has all that the map says read again. */
void restore_read_back(struct restore *restore);
