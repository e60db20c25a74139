/* GUIDInfo: a block of a port's alias GUIDs. A port works without them. */
#include "core/wire/field.h"
#include "receivers/receivers.h"

void guid_block_store(uint64_t **table, unsigned block, const struct query *fact)
{
    size_t first = (size_t)block * GUID_BLOCK_SIZE;
    *table = table_edit(*table, (first + GUID_BLOCK_SIZE) * sizeof **table);
    for (size_t i = 0; i < GUID_BLOCK_SIZE; i++)
        (*table)[first + i] = load64(fact->smp.reply + 8 * i);
}

static void record(struct node *node, const struct query *fact)
{
    guid_block_store(&node->ports[fact->about.port].guids, fact->smp.modifier, fact);
}

const struct receiver guid_info_receiver = {
    .name = "GUIDInfo", .attribute = UMAD_SM_ATTR_GUID_INFO, .record = record, .is_optional = true};
