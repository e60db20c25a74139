/* MulticastForwardingTableRecord: one for each position of each block that forwards anything. */
#include "sa/records/records.h"

enum { ADDRESS = 2, POSITION_SHIFT = 12, BLOCK_MASK = 0x1ff, BY_BLOCK = BIT(3) };

static bool is_empty(const struct node *node, unsigned block)
{
    size_t count = MFT_BLOCK_SIZE * node_mft_positions(node);
    for (size_t i = 0; i < count; i++)
        if (node->mft[block * count + i])
            return false;
    return true;
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    unsigned positions = node_mft_positions(node);
    struct span blocks =
        match_span(request, BY_BLOCK, load16(request->record + ADDRESS) & BLOCK_MASK,
                   shared_size(node->mft) / ATTRIBUTE_SIZE / positions);
    for (unsigned block = blocks.first; block < blocks.end; block++) {
        if (is_empty(node, block))
            continue;
        for (unsigned position = 0; position < positions; position++) {
            uint8_t record[BLOCK_RECORD_SIZE] = {0};
            store16(record, node->ports[endport].lid);
            store16(record + ADDRESS, position << POSITION_SHIFT | block);
            for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
                store16(record + BLOCK_RECORD_DATA + 2 * i,
                        node->mft[(block * MFT_BLOCK_SIZE + i) * positions + position]);
            answer_offer(request, record);
        }
    }
}

const struct record_type mft_record = {
    .name = "MFTRecord",
    .attribute = UMAD_SA_ATTR_MCAST_FT_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 4, 3, 9, 32, 512},
    .unmatched = BY_LID | BIT(2) | BIT(4),
    .each_endport = offer,
};
