/* What one step of the sweeper notes about each port. An entry is zero until it is first used. */
#pragma once

#include <sys/queue.h>

#include "core/base/vector.h"
#include "core/map/map.h"

typedef VECTOR(uint32_t) id_list;
typedef VECTOR(struct port_ref) port_list;

struct port_table {
    size_t entry_size;
    bool is_by_endport;           /* all the ports of a switch share one entry */
    void (*release)(void *entry); /* if any: frees what an entry points to */

    struct node_entries {
        char *entries;
        unsigned count;
    } * nodes; /* by id */
    uint32_t node_limit;
    LIST_ENTRY(port_table) link;
};

void *port_table_add_node(struct port_table *table, const struct map *map, uint32_t id);

/* The port must be in the map. The entry stays in place until its node is dropped. */
static inline void *port_table_at(struct port_table *table, const struct map *map,
                                  struct port_ref ref)
{
    char *entries = ref.node < table->node_limit ? table->nodes[ref.node].entries : NULL;
    if (!entries)
        entries = port_table_add_node(table, map, ref.node);
    return entries + (table->nodes[ref.node].count == 1 ? 0 : ref.port * table->entry_size);
}

void port_table_drop_node(struct port_table *table, uint32_t id);
/* Makes the entry zero again, for a port that leaves while its node stays. */
void port_table_drop_port(struct port_table *table, struct port_ref ref);
void port_table_clear(struct port_table *table);
