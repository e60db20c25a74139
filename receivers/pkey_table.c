/* P_KeyTable. The port's copy ends at the last key, since most tables are nearly empty. */
#include <sys/param.h>

#include "core/wire/field.h"
#include "receivers/receivers.h"

void pkey_block_store(uint16_t **table, size_t capacity, const struct query *fact)
{
    size_t first = (size_t)(fact->smp.modifier & 0xffff) * PKEY_BLOCK_SIZE;
    size_t end = MIN(first + PKEY_BLOCK_SIZE, capacity);
    size_t count = shared_size(*table) / sizeof **table;

    for (size_t index = MAX(first, count); index < end; index++)
        if (load16(fact->smp.reply + 2 * (index - first)) & PKEY_BASE)
            count = index + 1;
    *table = table_edit(*table, count * sizeof **table);
    for (size_t index = first; index < MIN(end, count); index++)
        (*table)[index] = load16(fact->smp.reply + 2 * (index - first));
}

static void record(struct node *node, const struct query *fact)
{
    pkey_block_store(&node->ports[fact->about.port].pkeys,
                     node_pkey_capacity(node, fact->about.port), fact);
}

const struct receiver pkey_receiver = {
    .name = "P_KeyTable", .attribute = UMAD_SM_ATTR_PKEY_TABLE, .record = record};
