/*
 * LinearForwardingTable. Blocks are recorded only in or just after a table that is known: one that
 * is written from nothing becomes known as a whole, when the sweeper has seen every block succeed.
 */
#include <string.h>

#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct node *node = query->visit->node;
    size_t start = (size_t)query->smp.modifier * LFT_BLOCK_SIZE, size = shared_size(node->lft);
    if (query->smp.is_set && memcmp(query->smp.reply, query->smp.data, LFT_BLOCK_SIZE) != 0)
        return false;
    if (node->lft && start <= size) {
        node->lft = shared_edit(node->lft, start < size ? size : size + LFT_BLOCK_SIZE, NO_ROUTE);
        memcpy(node->lft + start, query->smp.reply, LFT_BLOCK_SIZE);
    }
    return true;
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
