/* SLtoVLMappingTable. A row belongs to its output port, and one Set may fill many rows. */
#include <string.h>

#include "core/map/draft.h"
#include "receivers/receivers.h"

static void record(struct node *node, const struct query *fact)
{
    size_t rows = node->type == NODE_SWITCH ? node->port_count + 1 : 1;
    struct port *port = &node->ports[fact->about.port];
    port->sl2vl = table_edit(port->sl2vl, rows * SL2VL_SIZE);
    for (size_t in = 0; in < rows; in++)
        if (fact->smp.modifier & SL2VL_ALL_INPUTS || in == (fact->smp.modifier >> 8 & 0xff))
            memcpy(port->sl2vl + in * SL2VL_SIZE, fact->smp.reply, SL2VL_SIZE);
}

const struct receiver sl2vl_receiver = {
    .name = "SLtoVLMappingTable", .attribute = UMAD_SM_ATTR_SLVL_TABLE, .record = record};
