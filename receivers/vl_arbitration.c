/* VLArbitrationTable: blocks 1 and 2 are the low-priority table, 3 and 4 the high. */
#include <string.h>

#include "receivers/receivers.h"

static void record(struct node *node, const struct query *fact)
{
    struct port *port = &node->ports[fact->about.port];
    size_t block = (fact->smp.modifier >> 16) - 1;
    port->arbitration = table_edit(port->arbitration, VL_ARBITRATION_BLOCKS * ATTRIBUTE_SIZE);
    memcpy(port->arbitration + block * ATTRIBUTE_SIZE, fact->smp.reply, ATTRIBUTE_SIZE);
}

const struct receiver arbitration_receiver = {
    .name = "VLArbitrationTable", .attribute = UMAD_SM_ATTR_VL_ARB_TABLE, .record = record};
