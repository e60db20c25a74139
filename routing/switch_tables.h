/* A routing's tables laid out by the switches of a graph, for code that follows routes. */
#pragma once

#include "routing/routes.h"

struct switch_table {
    const uint8_t *lft; /* covers lid_limit, even if the routing's does not */
    const uint32_t *port_channels;
    uint32_t port_count;
};

/* One for each switch. It is a shared block, and holds on to the tables as they are now. */
const struct switch_table *switch_tables_new(const struct graph *graph,
                                             const struct routes *routes);

/* The channel on which a switch sends a LID, or NO_INDEX if it delivers or drops it. */
static inline uint32_t table_channel(const struct switch_table *table, unsigned lid)
{
    unsigned port = table->lft[lid];
    return port <= table->port_count ? table->port_channels[port] : NO_INDEX;
}
