#include "core/sweep/port_table.h"

#include <assert.h>
#include <string.h>

void *port_table_add_node(struct port_table *table, const struct map *map, uint32_t id)
{
    const struct node *node = map_node(map, id);
    assert(node);
    if (id >= table->node_limit) {
        uint32_t limit = 2 * id;
        table->nodes = xreallocarray(table->nodes, limit, sizeof *table->nodes);
        memset(table->nodes + table->node_limit, 0,
               (limit - table->node_limit) * sizeof *table->nodes);
        table->node_limit = limit;
    }
    unsigned count = table->is_by_endport && node->type == NODE_SWITCH ? 1 : node->port_count + 1;
    table->nodes[id] = (struct node_entries){xcalloc(count, table->entry_size), count};
    return table->nodes[id].entries;
}

void port_table_drop_port(struct port_table *table, struct port_ref ref)
{
    if (ref.node >= table->node_limit || ref.port >= table->nodes[ref.node].count)
        return;
    void *entry = table->nodes[ref.node].entries + ref.port * table->entry_size;
    if (table->release)
        table->release(entry);
    memset(entry, 0, table->entry_size);
}

void port_table_drop_node(struct port_table *table, uint32_t id)
{
    if (id >= table->node_limit)
        return;
    for (unsigned number = 0; table->release && number < table->nodes[id].count; number++)
        port_table_drop_port(table, port_ref(id, number));
    free(table->nodes[id].entries);
    table->nodes[id] = (struct node_entries){0};
}

void port_table_clear(struct port_table *table)
{
    for (uint32_t id = 0; id < table->node_limit; id++)
        port_table_drop_node(table, id);
    free(table->nodes);
    table->nodes = NULL;
    table->node_limit = 0;
}
