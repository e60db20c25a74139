/* What the listings with a row for each port share: from such rows to nodes and cables. */
#pragma once

#include "core/fabric/assembly.h"

struct listed_port {
    enum node_type type; /* 0 for the far end of a port with no cable */
    uint64_t lid, number, guid;
    const char *description;
    /* 0 where the listing does not give them. */
    uint64_t node_guid, port_count, system_guid, vendor_id, device_id;
};

struct port_row {
    unsigned line;
    struct listed_port near, far;
    struct link_rate rate;
};

typedef VECTOR(struct port_row) port_row_list;

/* Refuses more rows than a fabric has ports. */
int port_rows_add(struct assembly *assembly, port_row_list *rows, struct port_row row);
/*
 * Adds the node and the cable of each row's near end. Without node GUIDs, adapter ports count as
 * one node when they have one description and their GUIDs differ as their numbers do, and the node
 * takes the GUID of its lowest port. The last row's node becomes the origin.
 */
int port_rows_assemble(struct assembly *assembly, const port_row_list *rows);

static inline struct port_row port_row_reversed(struct port_row row)
{
    return (struct port_row){row.line, row.far, row.near, row.rate};
}
