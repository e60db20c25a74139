/* SLtoVLMappingTable. A row belongs to its output port, and one Set may fill many rows. */
#include <string.h>

#include "core/map/draft.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    const struct node *node = query->visit->node;
    size_t rows = node->type == NODE_SWITCH ? node->port_count + 1 : 1;
    struct port *port = query_port(query);
    port->sl2vl = table_edit(port->sl2vl, rows * SL2VL_SIZE);
    for (size_t in = 0; in < rows; in++)
        if (query->smp.modifier & SL2VL_ALL_INPUTS || in == (query->smp.modifier >> 8 & 0xff))
            memcpy(port->sl2vl + in * SL2VL_SIZE, query->smp.reply, SL2VL_SIZE);
    return true;
}

bool lanes_refused(struct query *query)
{
    query_port(query)->refuses_qos = true;
    return true;
}

void lanes_forget(struct query *query)
{
    port_forget_qos(query_port(query));
}

const struct receiver sl2vl_receiver = {.name = "SLtoVLMappingTable",
                                        .attribute = UMAD_SM_ATTR_SLVL_TABLE,
                                        .receive = receive,
                                        .refused = lanes_refused,
                                        .forget = lanes_forget};
