/* LinearForwardingTableRecord: one for each block that the switch was given. */
#include "sa/records/records.h"

enum { BLOCK = 2, BY_BLOCK = BIT(1) };

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span blocks = match_span(request, BY_BLOCK, load16(request->record + BLOCK),
                                    shared_size(node->lft) / LFT_BLOCK_SIZE);
    for (unsigned block = blocks.first; block < blocks.end; block++) {
        uint8_t record[BLOCK_RECORD_SIZE] = {0};
        store16(record, node->ports[endport].lid);
        store16(record + BLOCK, block);
        memcpy(record + BLOCK_RECORD_DATA, node->lft + block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE);
        answer_offer(request, record);
    }
}

const struct record_type lft_record = {
    .name = "LFTRecord",
    .attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 16, 32, 512},
    .unmatched = BY_LID | BIT(2),
    .each_endport = offer,
};
