/* A routing's tables laid out by the switches of a graph, for code that follows routes. */
#pragma once

#include "routing/routes.h"

struct switch_table {
    const uint8_t *lft;             /* all are of one size, which covers lid_limit */
    const uint8_t *unconfirmed_lft; /* of that size too, or NULL */
    const uint32_t *port_channels;
    uint32_t port_count;
};

/* One for each switch. It is a shared block, and holds on to the tables as they are now. */
const struct switch_table *switch_tables_new(const struct graph *graph,
                                             const struct routes *routes);

static inline uint32_t table_channel_at(const struct switch_table *table, unsigned port)
{
    return port <= table->port_count ? table->port_channels[port] : NO_INDEX;
}

/* The channel on which a switch sends a LID, or NO_INDEX if it delivers or drops it. */
static inline uint32_t table_channel(const struct switch_table *table, unsigned lid)
{
    return table_channel_at(table, table->lft[lid]);
}

/* Whether the entry is unconfirmed: a fixed switch may hold either of two values for it. */
static inline bool table_is_unsure(const struct switch_table *table, unsigned lid)
{
    return table->unconfirmed_lft && table->unconfirmed_lft[lid] != table->lft[lid];
}

/* The channel on which it may send the LID instead, or NO_INDEX. */
static inline uint32_t table_other_channel(const struct switch_table *table, unsigned lid)
{
    return table_is_unsure(table, lid) ? table_channel_at(table, table->unconfirmed_lft[lid])
                                       : NO_INDEX;
}

static inline bool table_may_send(const struct switch_table *table, unsigned lid, unsigned port)
{
    return table->lft[lid] == port ||
           (table->unconfirmed_lft && table->unconfirmed_lft[lid] == port);
}
