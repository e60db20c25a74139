/*
 * Keeps the MFT blocks that are in use known on every switch, and free of ports that are off the
 * spanning tree. Any mix of masks within that tree is free of loops, so trees can then be written
 * in any order.
 *
 * Blocks come into use from the first upward. An earlier SM may have left anything in one, so it is
 * read from a live switch and cleared on any other. MulticastFDBTop is raised first, as in OpenSM;
 * on a live switch what the old top hid is cleared before that.
 */
#pragma once

#include "core/sweep/subnet.h"
#include "routing/live/plan.h"

struct mft_blocks *mft_blocks_new(struct subnet *subnet);
void mft_blocks_free(struct mft_blocks *blocks);

/* From now on multicast keeps to what the plan allows. It must last until the next call of either.
 */
void mft_blocks_follow_plan(struct mft_blocks *blocks, const struct plan *plan,
                            enum priority priority);
void mft_blocks_follow_routes(struct mft_blocks *blocks, const struct routes *routes);

/* Brings so many blocks into use. With `is_all`, tops that reach further may be lowered. */
void mft_blocks_use(struct mft_blocks *blocks, unsigned count, bool is_all);
/* How many blocks trees may be written into. */
unsigned mft_blocks_open(const struct mft_blocks *blocks);

/* Sets the masks at one position, less the ports that are closed, if the switch can take them. */
void mft_blocks_write(struct mft_blocks *blocks, uint32_t id, unsigned block, unsigned position,
                      uint16_t *masks);
/* Whether the switch's block is known and can be written now. If not, it will be listed as dirty.
 */
bool mft_blocks_is_writable(struct mft_blocks *blocks, uint32_t id, unsigned block);

void mft_blocks_note_reset(struct mft_blocks *blocks, uint32_t id);
void mft_blocks_note_recovery(struct mft_blocks *blocks);

struct mft_progress {
    unsigned first_dirty, dirty_end; /* blocks that must be compared with their trees again */
    bool has_cleaned;                /* some switch has become clean */
    int64_t next;                    /* when to call again at the latest */
};

struct mft_progress mft_blocks_advance(struct mft_blocks *blocks);

/* Whether the switch holds nothing in the open blocks that could make a loop. */
bool mft_blocks_is_clean(struct mft_blocks *blocks, uint32_t id);
/* Whether the plan must wait for switches that answer in time, and which others it needs. */
bool mft_blocks_is_pruning(struct mft_blocks *blocks);
void mft_blocks_list_unpruned(struct mft_blocks *blocks, id_list *switches);
bool mft_blocks_is_failing(struct mft_blocks *blocks, uint32_t id);
/*
 * Adds to a copy of a fixed switch the ports that it may hold although node->mft does not show
 * them. The plan will not wait to prune it, so it takes no new masks until the plan is complete.
 */
void mft_blocks_mark_snapshot(struct mft_blocks *blocks, struct node *copy);
/* Call when routing has ended, after its plan has begun if it has one. */
void mft_blocks_thaw(struct mft_blocks *blocks);

bool mft_blocks_is_writing(struct mft_blocks *blocks);
bool mft_blocks_has_room(const struct mft_blocks *blocks);
bool mft_blocks_is_done(const struct mft_blocks *blocks);
