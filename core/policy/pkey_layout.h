/*
 * Where each key goes in a port's P_Key table. Queue pairs refer to keys by index, so a key that
 * stays never moves, except for the two that indx0 exchanges, and for the default key, which
 * returns to index 0 when that would be empty.
 */
#pragma once

#include "core/policy/policy.h"

/* All zeros is a fresh one. It can be used again for each port. */
struct pkey_layout {
    VECTOR(uint16_t) table; /* by index; later indices hold no key */
    unsigned left_out;      /* wanted keys for which there is no room */
    uint16_t first_left_out;
    uint8_t *marks;
};

/*
 * `held` is the port's table now. The default partition and a pinned key are the last to miss out.
 */
void pkey_layout_make(struct pkey_layout *layout, const uint16_t *held, size_t held_count,
                      size_t capacity, const struct wanted_pkeys *wanted);
void pkey_layout_free(struct pkey_layout *layout);

/* For a switch port, where a full key admits all that the limited one does. */
void wanted_pkeys_drop_redundant(struct pkey_layout *layout, struct wanted_pkeys *wanted);
/* Adds, for the switch port that faces an endport, the keys of that port's virtual ports. */
void wanted_pkeys_add_vports(struct pkey_layout *layout, struct wanted_pkeys *wanted,
                             const struct policy *policy, const struct map *map,
                             struct port_ref endport);
/* Drops the wanted keys of partitions that `table` lacks. */
void wanted_pkeys_keep_held(struct pkey_layout *layout, struct wanted_pkeys *wanted,
                            const uint16_t *table, size_t count);
