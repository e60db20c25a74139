/* MulticastForwardingTable: one position of the port masks of 32 MLIDs. */
#include "core/wire/field.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct node *node = query->visit->node;
    size_t positions = node_mft_positions(node), position = query->smp.modifier >> 28;
    size_t first = (size_t)(query->smp.modifier & 0x1ff) * MFT_BLOCK_SIZE;
    node->mft = table_edit(node->mft, (first + MFT_BLOCK_SIZE) * positions * sizeof *node->mft);
    for (size_t i = 0; i < MFT_BLOCK_SIZE; i++)
        node->mft[(first + i) * positions + position] = load16(query->smp.reply + 2 * i);
    return true;
}

static void forget(struct query *query)
{
    shared_unref(query->visit->node->mft);
    query->visit->node->mft = NULL;
}

const struct receiver mft_receiver = {.name = "MulticastForwardingTable",
                                      .attribute = UMAD_SM_ATTR_MCAST_FT,
                                      .receive = receive,
                                      .forget = forget};
