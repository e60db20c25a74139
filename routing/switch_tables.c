#include "routing/switch_tables.h"

#include <sys/param.h>

static void release(void *block)
{
    const struct switch_table *tables = block;
    for (size_t at = 0; at < shared_size(block) / sizeof *tables; at++) {
        shared_unref(tables[at].lft);
        shared_unref(tables[at].unconfirmed_lft);
    }
}

static const uint8_t *with_size(const uint8_t *lft, size_t size)
{
    shared_ref(lft);
    return shared_size(lft) == size ? lft : shared_edit(lft, size, NO_ROUTE);
}

const struct switch_table *switch_tables_new(const struct graph *graph, const struct routes *routes)
{
    struct switch_table *tables = shared_new(graph->switch_count * sizeof *tables, release);
    size_t size = graph->lid_limit;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(routes, graph, at);
        size = MAX(size, own ? shared_size(own->lft) : 0);
    }
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(routes, graph, at);
        tables[at] = (struct switch_table){
            .lft = with_size(own ? own->lft : NULL, size),
            .unconfirmed_lft =
                own && own->unconfirmed_lft ? with_size(own->unconfirmed_lft, size) : NULL,
            .port_channels = &graph->port_channels[graph->switches[at].first_port],
            .port_count = graph->switches[at].port_count,
        };
    }
    return tables;
}
