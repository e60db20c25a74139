/* VLArbitrationTableRecord. A table that the SM has not programmed shows as zeros. */
#include "sa/records/records.h"

enum { PORT = 2, BLOCK = 3, BY_PORT = BIT(1) };

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span ports = match_ports(request, BY_PORT, request->record[PORT], node, endport);
    for (unsigned number = ports.first; number < ports.end; number++) {
        const struct port *port = &node->ports[number];
        for (unsigned index = 0; index < VL_ARBITRATION_BLOCKS; index++) {
            uint8_t record[BLOCK_RECORD_SIZE] = {[PORT] = number, [BLOCK] = index + 1};
            store16(record, node->ports[endport].lid);
            if ((index + 1) * ATTRIBUTE_SIZE <= shared_size(port->arbitration))
                memcpy(record + BLOCK_RECORD_DATA, port->arbitration + index * ATTRIBUTE_SIZE,
                       ATTRIBUTE_SIZE);
            answer_offer(request, record);
        }
    }
}

static size_t count_blocks(const struct node *node, unsigned endport)
{
    struct span ports = endport_span(node, endport);
    return (size_t)(ports.end - ports.first) * VL_ARBITRATION_BLOCKS;
}

const struct record_type arbitration_record = {
    .name = "VLArbRecord",
    .attribute = UMAD_SA_ATTR_VL_ARB_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 8, 8, 32, 512},
    .unmatched = BY_LID | BY_PORT | BIT(3),
    .each_endport = offer,
    .count_records = count_blocks,
};
