/* P_KeyTable. The port's copy ends at the last key, since most tables are nearly empty. */
#include <sys/param.h>

#include "core/wire/field.h"
#include "receivers/receivers.h"

static bool receive(struct query *query)
{
    struct port *port = query_port(query);
    size_t capacity = node_pkey_capacity(query->visit->node, query->about.port);
    size_t first = (size_t)(query->smp.modifier & 0xffff) * PKEY_BLOCK_SIZE;
    size_t end = MIN(first + PKEY_BLOCK_SIZE, capacity), count = port_pkey_count(port);

    for (size_t index = MAX(first, count); index < end; index++)
        if (load16(query->smp.reply + 2 * (index - first)) & PKEY_BASE)
            count = index + 1;
    port->pkeys = table_edit(port->pkeys, count * sizeof *port->pkeys);
    for (size_t index = first; index < MIN(end, count); index++)
        port->pkeys[index] = load16(query->smp.reply + 2 * (index - first));
    return true;
}

static void forget(struct query *query)
{
    shared_unref(query_port(query)->pkeys);
    query_port(query)->pkeys = NULL;
}

const struct receiver pkey_receiver = {.name = "P_KeyTable",
                                       .attribute = UMAD_SM_ATTR_PKEY_TABLE,
                                       .receive = receive,
                                       .forget = forget};
