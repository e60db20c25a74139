/* MulticastForwardingTable: one position of the port masks of 32 MLIDs. */
#include "core/wire/field.h"
#include "receivers/receivers.h"

void mft_store(struct node *node, uint32_t modifier, const uint8_t *masks)
{
    size_t positions = node_mft_positions(node), position = mft_modifier_position(modifier);
    size_t first = (size_t)mft_modifier_block(modifier) * MFT_BLOCK_SIZE;
    node->mft = table_edit(node->mft, (first + MFT_BLOCK_SIZE) * positions * sizeof *node->mft);
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
        node->mft[(first + i) * positions + position] = load16(masks + 2 * i);
}

/* A Set was stored when it was sent, and a later one may have been since. */
static void record(struct node *node, const struct query *fact)
{
    if (!fact->smp.is_set)
        mft_store(node, fact->smp.modifier, fact->smp.reply);
}

const struct receiver mft_receiver = {
    .name = "MulticastForwardingTable", .attribute = UMAD_SM_ATTR_MCAST_FT, .record = record};
