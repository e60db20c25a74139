#include "routing/switch_tables.h"

static void release(void *block)
{
    const struct switch_table *tables = block;
    for (size_t at = 0; at < shared_size(block) / sizeof *tables; at++)
        shared_unref(tables[at].lft);
}

const struct switch_table *switch_tables_new(const struct graph *graph, const struct routes *routes)
{
    struct switch_table *tables = shared_new(graph->switch_count * sizeof *tables, release);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at];
        const uint8_t *lft = shared_ref(routes_lft(routes, here->node));
        if (shared_size(lft) < graph->lid_limit)
            lft = shared_edit(lft, graph->lid_limit, NO_ROUTE);
        tables[at] = (struct switch_table){lft, &graph->port_channels[here->first_port],
                                           here->node->port_count};
    }
    return tables;
}
