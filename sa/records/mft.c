/*
 * MulticastForwardingTableRecord: one for each position of each block that forwards anything. An
 * untrusted requester is shown only the groups of its partitions, and only hosts that it may see.
 */
#include "sa/records/records.h"

enum { ADDRESS = 2, POSITION_SHIFT = 12, BLOCK_MASK = 0x1ff, BY_BLOCK = BIT(3) };

static bool sees_mlid(const struct request *request, unsigned mlid)
{
    rcu_enter();
    const struct group *group = groups_user_of_mlid(&request->sa->groups, mlid);
    bool sees = group && request_sees_partition(request, group_parameters(group)->pkey);
    rcu_leave();
    return sees;
}

static uint16_t ports_shown(const struct request *request, const struct node *node,
                            unsigned position)
{
    uint16_t shown = UINT16_MAX;
    for (unsigned bit = 0; !request->trusted && bit < MFT_POSITION_PORTS; bit++) {
        const struct port *port =
            map_port(request->map, port_ref(node->id, position * MFT_POSITION_PORTS + bit));
        const struct port *peer = port ? map_port(request->map, port->peer) : NULL;
        if (peer && peer->guid && !request_sees_port(request, port->peer))
            shown &= ~(1U << bit);
    }
    return shown;
}

/* False if there is nothing to show. */
static bool fill_record(const struct request *request, const struct node *node, unsigned block,
                        unsigned position, uint8_t *record)
{
    uint16_t shown = 0, any = 0;
    store16(record, node->ports[0].lid);
    store16(record + ADDRESS, position << POSITION_SHIFT | block);
    for (unsigned i = 0, index = block * MFT_BLOCK_SIZE; i < MFT_BLOCK_SIZE; i++, index++) {
        uint16_t ports = node->mft[index * node_mft_positions(node) + position];
        if (!ports || !(request->trusted || sees_mlid(request, FIRST_MLID + index)))
            continue;
        shown = shown ? shown : ports_shown(request, node, position);
        store16(record + BLOCK_RECORD_DATA + 2 * i, ports & shown);
        any |= ports & shown;
    }
    return any;
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    (void)endport;
    unsigned positions = node_mft_positions(node);
    struct span blocks =
        match_span(request, BY_BLOCK, load16(request->record + ADDRESS) & BLOCK_MASK,
                   shared_size(node->mft) / ATTRIBUTE_SIZE / positions);
    for (unsigned block = blocks.first; block < blocks.end && answer_continues(request); block++) {
        uint8_t records[MAX_PORTS / MFT_POSITION_PORTS + 1][BLOCK_RECORD_SIZE] = {0};
        bool forwards = false;
        for (unsigned position = 0; position < positions; position++)
            forwards |= fill_record(request, node, block, position, records[position]);
        for (unsigned position = 0; forwards && position < positions; position++)
            answer_offer(request, records[position]);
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
