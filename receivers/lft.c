/*
 * LinearForwardingTable. Written blocks are only noted: once all have succeeded the switch shares
 * the routes' own table, and copying its old one first would double the cost of a repair.
 */
#include <string.h>

#include "receivers/receivers.h"

/* A table is known from its start or not at all, so a block far beyond it is not recorded. */
static void record(struct node *node, size_t block, const uint8_t *exits)
{
    size_t start = block * LFT_BLOCK_SIZE, size = shared_size(node->lft);
    if (!node->lft || start > size)
        return;
    node->lft = shared_edit(node->lft, start < size ? size : size + LFT_BLOCK_SIZE, NO_ROUTE);
    memcpy(node->lft + start, exits, LFT_BLOCK_SIZE);
}

static bool receive(struct query *query)
{
    struct visit *visit = query->visit;
    if (!query->smp.is_set) {
        record(visit->node, query->smp.modifier, query->smp.reply);
        return true;
    }
    struct lft_block written = {.number = query->smp.modifier};
    memcpy(written.exits, query->smp.reply, sizeof written.exits);
    if (visit->node->lft)
        VECTOR_PUSH(&visit->written_blocks, written);
    return memcmp(written.exits, query->smp.data, sizeof written.exits) == 0;
}

void lft_record_written(struct visit *visit)
{
    VECTOR_FOR_EACH(written, &visit->written_blocks)
        record(visit->node, written->number, written->exits);
    VECTOR_FREE(&visit->written_blocks);
}

static void forget(struct query *query)
{
    struct node *node = query->visit->node;
    if (query->smp.is_set && query->smp.outcome == SMP_ABANDONED)
        return;
    shared_unref(node->lft);
    node->lft = NULL;
}

const struct receiver lft_receiver = {.name = "LinearForwardingTable",
                                      .attribute = UMAD_SM_ATTR_LINEAR_FT,
                                      .receive = receive,
                                      .forget = forget};
