/* GUIDInfo: a block of a port's alias GUIDs. A port works without them. */
#include "core/wire/field.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct port *port = query_port(query);
    size_t first = (size_t)query->smp.modifier * GUID_BLOCK_SIZE;
    port->guids = table_edit(port->guids, (first + GUID_BLOCK_SIZE) * sizeof *port->guids);
    for (size_t i = 0; i < GUID_BLOCK_SIZE; i++)
        port->guids[first + i] = load64(query->smp.reply + 8 * i);
    return true;
}

const struct receiver guid_info_receiver = {.name = "GUIDInfo",
                                            .attribute = UMAD_SM_ATTR_GUID_INFO,
                                            .receive = receive,
                                            .is_optional = true};
