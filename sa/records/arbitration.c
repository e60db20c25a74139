/* VLArbitrationTableRecord, for the tables that the SM has programmed. */
#include "sa/records/records.h"

enum { PORT = 2, BLOCK = 3, ENTRIES_IN_BLOCK = 32 };

/* Blocks 1 and 2 hold the low-priority table, and 3 and 4 the high one. */
static bool has_block(const struct port *port, unsigned index)
{
    enum MAD_FIELDS capacity =
        index < 2 ? IB_PORT_VL_ARBITRATION_LOW_CAP_F : IB_PORT_VL_ARBITRATION_HIGH_CAP_F;
    return (index + 1) * ATTRIBUTE_SIZE <= shared_size(port->arbitration) &&
           field_get(port->info, capacity) > index % 2 * ENTRIES_IN_BLOCK;
}

static void offer(struct request *request, const struct node *node, unsigned endport)
{
    struct span ports = endport_span(node, endport);
    for (unsigned number = ports.first; number < ports.end; number++) {
        const struct port *port = &node->ports[number];
        for (unsigned index = 0; index < VL_ARBITRATION_BLOCKS; index++) {
            if (!has_block(port, index))
                continue;
            uint8_t record[BLOCK_RECORD_SIZE] = {[PORT] = number, [BLOCK] = index + 1};
            store16(record, node->ports[endport].lid);
            memcpy(record + BLOCK_RECORD_DATA, port->arbitration + index * ATTRIBUTE_SIZE,
                   ATTRIBUTE_SIZE);
            answer_offer(request, record);
        }
    }
}

const struct record_type arbitration_record = {
    .name = "VLArbRecord",
    .attribute = UMAD_SA_ATTR_VL_ARB_REC,
    .size = BLOCK_RECORD_SIZE,
    .widths = {16, 8, 8, 32, 512},
    .unmatched = BY_LID | BIT(3),
    .each_endport = offer,
};
