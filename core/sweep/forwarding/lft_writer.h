/*
 * Writes a plan: LinearFDBTop first, as OpenSM does, then the pruning of multicast, then the stages
 * of LFT blocks. A plan may be dropped at any moment. It is stuck when only late or failing
 * switches are left in a stage; their tables are then fixed, and a new plan goes around them.
 */
#pragma once

#include "core/sweep/forwarding/mft_blocks.h"

struct lft_writer *lft_writer_new(struct subnet *subnet, struct mft_blocks *mft_blocks);
void lft_writer_free(struct lft_writer *writer);

/* Fixes the tables that a plan could not write now. Call it before each snapshot. */
void lft_writer_fix_unwritable(struct lft_writer *writer);
/*
 * Marks in `snapshot`, a copy of the draft that is about to be routed, the tables that are fixed
 * and the blocks that are unconfirmed. The next plan must be made for that map.
 */
void lft_writer_mark_snapshot(struct lft_writer *writer, struct map *snapshot);

struct plan_terms {
    enum priority priority;
    int64_t patience; /* with switches that are late, once all the others are done */
    bool rewrites;    /* it begins with the rewrites that are owed */
    bool is_optional; /* the routes from before it still serve */
};

/*
 * Takes over the plan. The routes become the draft's when it is complete or dropped, unless it is
 * optional and was dropped before it moved a route.
 */
void lft_writer_start(struct lft_writer *writer, struct plan *plan, const struct routes *routes,
                      uint16_t top_lid, struct plan_terms terms);
/* Does nothing if no plan is running. */
void lft_writer_drop_plan(struct lft_writer *writer);

enum plan_state { PLAN_NONE, PLAN_RUNNING, PLAN_COMPLETE, PLAN_STUCK };

/* The last two are returned once, and the plan is gone then. Lowers `next` to when to call again.
 */
enum plan_state lft_writer_advance(struct lft_writer *writer, int64_t *next);
/* Whether writes are still out whose answer is about to come. Routing should wait for them. */
bool lft_writer_is_draining(struct lft_writer *writer);

/* True, once, when a switch whose table was fixed can be written again. */
bool lft_writer_take_recovery(struct lft_writer *writer);
/* Whether a switch with a fixed table is only slow, and so about to catch up. */
bool lft_writer_awaits_slow_switch(struct lft_writer *writer);

/* Has every block of the switch's table written once as it is, by the plans that make rewrites. */
void lft_writer_order_rewrite(struct lft_writer *writer, uint32_t id);
bool lft_writer_owes_rewrite(struct lft_writer *writer, uint32_t id);
/* Whether such a plan would have any to make. */
bool lft_writer_can_rewrite(struct lft_writer *writer);

/* Whether a plan has been written to the switch in full since it was reset. */
bool lft_writer_covers(struct lft_writer *writer, uint32_t id);
bool lft_writer_is_fixed(struct lft_writer *writer, uint32_t id);
/* Whether its table is fixed now, or was in the last plan. */
bool lft_writer_has_fixed(struct lft_writer *writer, uint32_t id);
/* For a switch that has lost its table. */
void lft_writer_note_reset(struct lft_writer *writer, uint32_t id);
