/* SLtoVLMappingTable. A row belongs to its output port, and one Set may fill many rows. */
#include <string.h>

#include "receivers/receivers.h"

static void store_rows(struct node *node, unsigned out, uint32_t modifier, const uint8_t *row)
{
    size_t rows = node->type == NODE_SWITCH ? node->port_count + 1 : 1;
    struct port *port = &node->ports[out];
    port->sl2vl = table_edit(port->sl2vl, rows * SL2VL_SIZE);
    for (size_t in = 0; in < rows; in++)
        if (modifier & SL2VL_ALL_INPUTS || in == (modifier >> 8 & 0xff))
            memcpy(port->sl2vl + in * SL2VL_SIZE, row, SL2VL_SIZE);
}

static bool receive(struct query *query)
{
    struct node *node = query->visit->node;
    if (!(query->smp.modifier & SL2VL_ALL_OUTPUTS))
        store_rows(node, query->about.port, query->smp.modifier, query->smp.reply);
    else
        for (unsigned out = !node->enhanced_port0; out <= node->port_count; out++)
            store_rows(node, out, query->smp.modifier, query->smp.reply);
    return true;
}

const struct receiver sl2vl_receiver = {
    .name = "SLtoVLMappingTable", .attribute = UMAD_SM_ATTR_SLVL_TABLE, .receive = receive};
