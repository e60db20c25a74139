/* VLArbitrationTable: blocks 1 and 2 are the low-priority table, 3 and 4 the high. */
#include <string.h>

#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct port *port = query_port(query);
    size_t block = (query->smp.modifier >> 16) - 1;
    port->arbitration = table_edit(port->arbitration, VL_ARBITRATION_BLOCKS * ATTRIBUTE_SIZE);
    memcpy(port->arbitration + block * ATTRIBUTE_SIZE, query->smp.reply, ATTRIBUTE_SIZE);
    return true;
}

const struct receiver arbitration_receiver = {.name = "VLArbitrationTable",
                                              .attribute = UMAD_SM_ATTR_VL_ARB_TABLE,
                                              .receive = receive,
                                              .refused = lanes_refused,
                                              .forget = lanes_forget};
