/*
 * LinearForwardingTableRecord: one for each block that the switch was given. A port that the
 * requester may not see shows as having no route.
 */
#include "sa/records/records.h"

enum { BLOCK = 2, BY_BLOCK = BIT(1) };

/* For one request: what to OR into each block. It is worked out when a block is first needed. */
struct block_mask {
    bool is_known;
    uint8_t entries[LFT_BLOCK_SIZE];
};

static void hide_unseen(const struct request *request, unsigned block, uint8_t *restrict entries)
{
    struct block_mask *mask = (struct block_mask *)request->scratch + block;
    for (unsigned i = 0; !mask->is_known && i < LFT_BLOCK_SIZE; i++)
        mask->entries[i] =
            request_is_denied_lid(request, block * LFT_BLOCK_SIZE + i) ? NO_ROUTE : 0;
    mask->is_known = true;
    for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
        entries[i] |= mask->entries[i];
}

static size_t count_blocks(const struct node *node, unsigned endport)
{
    (void)endport;
    return shared_size(node->lft) / LFT_BLOCK_SIZE;
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span blocks =
        match_span(request, BY_BLOCK, load16(request->record + BLOCK), count_blocks(node, endport));
    for (unsigned block = blocks.first; block < blocks.end; block++) {
        uint8_t record[BLOCK_RECORD_SIZE] = {0};
        store16(record, node->ports[endport].lid);
        store16(record + BLOCK, block);
        memcpy(record + BLOCK_RECORD_DATA, node->lft + block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE);
        if (!request->trusted && block <= request->map->top_lid / LFT_BLOCK_SIZE)
            hide_unseen(request, block, record + BLOCK_RECORD_DATA);
        answer_offer(request, record);
    }
}

static enum sa_status query(struct request *request)
{
    request->scratch = NEW_ARRAY(struct block_mask, request->map->top_lid / LFT_BLOCK_SIZE + 1);
    enum sa_status status = visit_endports(request, offer);
    free(request->scratch);
    return status;
}

const struct record_type lft_record = {
    .name = "LFTRecord",
    .attribute = UMAD_SA_ATTR_LINEAR_FT_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 16, 32, 512},
    .unmatched = BY_LID | BIT(2),
    .query = query,
    .count_records = count_blocks,
};
