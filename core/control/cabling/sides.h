/* Two fabrics that are compared. A node is known by its GUID, and a port by its number. */
#pragma once

#include "core/base/guid_table.h"
#include "core/fabric/fabric.h"
#include "routing/graph.h"

struct side {
    struct fabric *fabric;
    struct guid_table *indices; /* by node GUID */
};

struct end {
    const struct fabric_node *node;
    unsigned port;
};

/* The index of each node by its GUID, for the caller to unref. */
static inline struct guid_table *fabric_index_guids(const struct fabric *fabric)
{
    struct guid_table *indices = NULL;
    for (size_t index = 0; index < fabric->nodes.count; index++)
        guid_table_put(&indices, fabric->nodes.items[index].guid, index);
    return indices;
}

static inline bool fabric_node_is_aggregation(const struct fabric_node *node)
{
    return node->port_count == 1 &&
           device_is_aggregation(node->description, node->vendor_id, node->device_id);
}

static inline const struct fabric_node *side_find(const struct side *side, uint64_t guid)
{
    uint64_t index;
    return guid_table_find(side->indices, guid, &index) ? &side->fabric->nodes.items[index] : NULL;
}

/* The same port on another side; its node is NULL if it is not there. */
static inline struct end counterpart(const struct side *side, struct end end)
{
    const struct fabric_node *node = end.node ? side_find(side, end.node->guid) : NULL;
    return (struct end){node && end.port <= node->port_count ? node : NULL, end.port};
}

/* Its node is NULL if there is no cable. */
static inline struct end far_end(const struct side *side, struct end end)
{
    const struct fabric_port *port = end.node ? &end.node->ports[end.port] : NULL;
    if (!port || port->peer == FABRIC_NO_NODE)
        return (struct end){0};
    return (struct end){&side->fabric->nodes.items[port->peer], port->peer_port};
}
