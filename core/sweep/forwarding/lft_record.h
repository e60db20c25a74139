/*
 * What a switch has acknowledged of the LFT blocks that it was sent. While a plan runs they are
 * only noted: once all have succeeded the switch shares the routes' own table, and copying its old
 * one first would double the cost of a repair.
 */
#pragma once

#include "core/base/vector.h"
#include "core/map/map.h"

struct lft_block {
    uint16_t number;
    uint8_t out_ports[LFT_BLOCK_SIZE];
};

/* All zeros is an empty one. */
struct lft_record {
    uint64_t *final_blocks; /* bits: acknowledged, and the same as in the plan's table */
    VECTOR(struct lft_block) other_blocks;
    VECTOR(struct lft_block) unconfirmed; /* sent, and never answered */
};

void lft_record_destroy(struct lft_record *record);

/* `wanted` is the plan's table for the switch, or NULL. */
void lft_record_acknowledged(struct lft_record *record, const uint8_t *wanted, unsigned number,
                             const uint8_t *out_ports);
void lft_record_unanswered(struct lft_record *record, unsigned number, const uint8_t *out_ports);

/* Puts the acknowledged blocks into node->lft, for a plan that ends unfinished. */
void lft_record_store(struct lft_record *record, const uint8_t *wanted, struct node *node);
static inline bool lft_record_has_blocks(const struct lft_record *record)
{
    return record->final_blocks || record->other_blocks.count;
}

/* Adds a block to node->unconfirmed_lft. */
void lft_add_unconfirmed(struct node *node, unsigned number, const uint8_t *out_ports);
