/* GUIDInfo: a block of a port's alias GUIDs. A port works without them. */
#include "core/wire/field.h"
#include "receivers/receivers.h"

static void record(struct node *node, const struct query *fact)
{
    struct port *port = &node->ports[fact->about.port];
    size_t first = (size_t)fact->smp.modifier * GUID_BLOCK_SIZE;
    port->guids = table_edit(port->guids, (first + GUID_BLOCK_SIZE) * sizeof *port->guids);
    for (size_t i = 0; i < GUID_BLOCK_SIZE; i++)
        port->guids[first + i] = load64(fact->smp.reply + 8 * i);
}

const struct receiver guid_info_receiver = {
    .name = "GUIDInfo", .attribute = UMAD_SM_ATTR_GUID_INFO, .record = record, .is_optional = true};
