#include "core/fabric/port_rows.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/shared.h"

enum { MAX_ROWS = 1 << 20 };

int port_rows_add(struct assembly *assembly, port_row_list *rows, struct port_row row)
{
    if (rows->count == MAX_ROWS)
        return ASSEMBLY_FAIL(assembly, "the listing is past the limit of %d ports", MAX_ROWS);
    VECTOR_PUSH(rows, row);
    return 0;
}

static uint64_t key_of(const struct listed_port *port)
{
    if (port->node_guid || port->type == NODE_SWITCH)
        return assembly_key("", port->node_guid ? port->node_guid : port->guid);
    return assembly_key(port->description, ~(port->guid - port->number));
}

/* The lowest and highest port numbers of each node, by key. */
struct port_ranges {
    struct guid_table *lowest, *highest;
};

static void widen_range(struct port_ranges *ranges, const struct listed_port *port)
{
    uint64_t key = key_of(port), lowest = port->number, highest = port->port_count;
    guid_table_find(ranges->lowest, key, &lowest);
    guid_table_find(ranges->highest, key, &highest);
    guid_table_put(&ranges->lowest, key, MIN(lowest, port->number));
    guid_table_put(&ranges->highest, key, MAX(highest, port->number));
}

static int add_node(struct assembly *assembly, const struct listed_port *port,
                    const struct port_ranges *ranges)
{
    uint64_t key = key_of(port), lowest = 0, highest = 0, guid = port->node_guid;
    guid_table_find(ranges->lowest, key, &lowest);
    guid_table_find(ranges->highest, key, &highest);
    if (!guid)
        guid = port->type == NODE_SWITCH ? port->guid : port->guid - port->number + lowest;
    if (assembly_add_node(assembly, key, port->type, guid, highest, port->description))
        return EINVAL;
    struct fabric_node *node = &assembly->fabric->nodes.items[assembly->fabric->nodes.count - 1];
    node->vendor_id = port->vendor_id;
    node->device_id = port->device_id;
    if (port->system_guid)
        node->system_guid = port->system_guid;
    return 0;
}

static int add_row(struct assembly *assembly, const struct port_row *row,
                   const struct port_ranges *ranges)
{
    const struct listed_port *near = &row->near;
    uint64_t index = assembly->fabric->nodes.count;
    assembly->lines.number = row->line;
    if (!guid_table_find(assembly->indices, key_of(near), &index) &&
        add_node(assembly, near, ranges))
        return EINVAL;

    struct fabric_node *node = &assembly->fabric->nodes.items[index];
    struct fabric_port *endport =
        &node->ports[node->type == NODE_SWITCH ? 0 : MIN(near->number, node->port_count)];
    assembly->origin_guid = node->guid;
    endport->guid = near->guid;
    assembly_set_lid(endport, near->lid, 0);
    if (!row->far.type)
        return 0;
    return assembly_add_end(assembly, (struct cable_end){.node = index,
                                                         .port = near->number,
                                                         .peer_port = row->far.number,
                                                         .peer_key = key_of(&row->far),
                                                         .peer_name = row->far.description,
                                                         .rate = row->rate});
}

int port_rows_assemble(struct assembly *assembly, const port_row_list *rows)
{
    struct port_ranges ranges = {0};
    VECTOR_FOR_EACH(row, rows)
        widen_range(&ranges, &row->near);
    int code = 0;
    for (size_t i = 0; i < rows->count && !code; i++)
        code = add_row(assembly, &rows->items[i], &ranges);
    shared_unref(ranges.lowest);
    shared_unref(ranges.highest);
    return code;
}
