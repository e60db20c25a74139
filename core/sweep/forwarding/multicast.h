/*
 * Multicast forwarding: from the SA's groups to the masks of each switch. Each MLID's tree is a
 * part of the routes' spanning tree, and all the joins since the last pass are written together.
 */
#pragma once

#include "core/sweep/forwarding/mft_blocks.h"

struct multicast *multicast_new(struct subnet *subnet, struct mft_blocks *blocks);
void multicast_free(struct multicast *multicast);

/* Has the trees of these blocks of 32 MLIDs worked out again. */
void multicast_mark_dirty(struct multicast *multicast, unsigned first, unsigned end);

/*
 * Does what can be done now, and returns when to call again at the latest. Call it only while the
 * SA serves and the draft's routes fit the draft. `has_joins` says that the SA has changes.
 */
int64_t multicast_advance(struct multicast *multicast, bool has_joins);
bool multicast_is_done(const struct multicast *multicast);
