/* P_KeyTable. The port's copy ends at the last key, since most tables are nearly empty. */
#include <sys/param.h>

#include "core/wire/field.h"
#include "receivers/receivers.h"

static void record(struct node *node, const struct query *fact)
{
    struct port *port = &node->ports[fact->about.port];
    size_t capacity = node_pkey_capacity(node, fact->about.port);
    size_t first = (size_t)(fact->smp.modifier & 0xffff) * PKEY_BLOCK_SIZE;
    size_t end = MIN(first + PKEY_BLOCK_SIZE, capacity), count = port_pkey_count(port);

    for (size_t index = MAX(first, count); index < end; index++)
        if (load16(fact->smp.reply + 2 * (index - first)) & PKEY_BASE)
            count = index + 1;
    port->pkeys = table_edit(port->pkeys, count * sizeof *port->pkeys);
    for (size_t index = first; index < MIN(end, count); index++)
        port->pkeys[index] = load16(fact->smp.reply + 2 * (index - first));
}

const struct receiver pkey_receiver = {
    .name = "P_KeyTable", .attribute = UMAD_SM_ATTR_PKEY_TABLE, .record = record};
