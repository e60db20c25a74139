#include "core/sweep/forwarding/lft_record.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/bitset.h"

enum { MOST_BLOCKS = MAX_UNICAST_LID / LFT_BLOCK_SIZE + 1 };

void lft_record_destroy(struct lft_record *record)
{
    free(record->final_blocks);
    VECTOR_FREE(&record->other_blocks);
    VECTOR_FREE(&record->unconfirmed);
    *record = (struct lft_record){0};
}

static struct lft_block block_of(unsigned number, const uint8_t *out_ports)
{
    struct lft_block block = {.number = number};
    memcpy(block.out_ports, out_ports, LFT_BLOCK_SIZE);
    return block;
}

void lft_record_acknowledged(struct lft_record *record, const uint8_t *wanted, unsigned number,
                             const uint8_t *out_ports)
{
    size_t kept = 0, start = (size_t)number * LFT_BLOCK_SIZE;
    VECTOR_FOR_EACH(block, &record->unconfirmed)
        if (block->number != number)
            record->unconfirmed.items[kept++] = *block;
    record->unconfirmed.count = kept;

    bool is_final =
        start < shared_size(wanted) && memcmp(wanted + start, out_ports, LFT_BLOCK_SIZE) == 0;
    if (is_final && !record->final_blocks)
        record->final_blocks = NEW_ARRAY(uint64_t, howmany(MOST_BLOCKS, 64));
    if (is_final) {
        bitset_add(record->final_blocks, number);
        return;
    }
    if (record->final_blocks)
        bitset_remove(record->final_blocks, number);
    VECTOR_PUSH(&record->other_blocks, block_of(number, out_ports));
}

void lft_record_unanswered(struct lft_record *record, unsigned number, const uint8_t *out_ports)
{
    VECTOR_FOR_EACH(block, &record->unconfirmed)
        if (block->number == number && memcmp(block->out_ports, out_ports, LFT_BLOCK_SIZE) == 0)
            return;
    VECTOR_PUSH(&record->unconfirmed, block_of(number, out_ports));
}

/* A table is known from its start or not at all, so a block beyond a gap is not stored. */
static void store_block(struct node *node, size_t number, const uint8_t *out_ports)
{
    size_t start = number * LFT_BLOCK_SIZE, size = shared_size(node->lft);
    if (start > size || (start < size && memcmp(node->lft + start, out_ports, LFT_BLOCK_SIZE) == 0))
        return;
    node->lft = shared_edit(node->lft, start < size ? size : size + LFT_BLOCK_SIZE, NO_ROUTE);
    memcpy(node->lft + start, out_ports, LFT_BLOCK_SIZE);
}

void lft_record_store(struct lft_record *record, const uint8_t *wanted, struct node *node)
{
    VECTOR_FOR_EACH(block, &record->other_blocks)
        store_block(node, block->number, block->out_ports);
    for (size_t number = 0; record->final_blocks && number < MOST_BLOCKS; number++)
        if (bitset_has(record->final_blocks, number))
            store_block(node, number, wanted + number * LFT_BLOCK_SIZE);
    free(record->final_blocks);
    record->final_blocks = NULL;
    VECTOR_FREE(&record->other_blocks);
}

void lft_add_unconfirmed(struct node *node, unsigned number, const uint8_t *out_ports)
{
    size_t start = (size_t)number * LFT_BLOCK_SIZE;
    if (!node->lft)
        return;
    if (!node->unconfirmed_lft)
        node->unconfirmed_lft = shared_ref(node->lft);
    node->unconfirmed_lft =
        shared_edit(node->unconfirmed_lft,
                    MAX(shared_size(node->unconfirmed_lft), start + LFT_BLOCK_SIZE), NO_ROUTE);
    /* An entry that an earlier Set changed stays unconfirmed, unless this one changes it too. */
    for (size_t i = 0; i < LFT_BLOCK_SIZE; i++)
        if (out_ports[i] != node_out_port(node, start + i))
            node->unconfirmed_lft[start + i] = out_ports[i];
}
