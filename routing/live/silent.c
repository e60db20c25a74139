#include "routing/live/silent.h"

#include <sys/param.h>

bool silent_ports_exist(const struct graph *graph)
{
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].has_silent_port)
            return true;
    return false;
}

static bool is_silent(const struct node *node, unsigned port)
{
    return port <= node->port_count && port_is_silent(&node->ports[port]);
}

static bool add_turns(struct repair *repair, uint32_t at, unsigned lid, uint32_t output)
{
    const struct graph *graph = repair->graph;
    const struct switch_table *next = &repair->tables[graph->channels[output].to];
    bool fits = guard_add(repair->guard, output, table_channel(next, lid)) &&
                guard_add(repair->guard, output, table_other_channel(next, lid));
    FOR_EACH_OUTPUT(back, graph, at) {
        const struct channel *link = &graph->channels[back];
        if (table_may_send(&repair->tables[link->to], lid, link->to_port))
            fits = fits && guard_add(repair->guard, link->reverse, output);
    }
    return fits;
}

/* All that differ are cleared first, so that no mix of two routings is in the way. */
static void keep_column(struct repair *repair, unsigned lid)
{
    const struct graph *graph = repair->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (repair->tables[at].lft[lid] != node_out_port(graph->switches[at].node, lid))
            repair_set(repair, at, lid, NO_ROUTE);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        unsigned port = node_out_port(graph->switches[at].node, lid);
        uint32_t output = graph_channel_at(graph, at, port);
        if (repair->tables[at].lft[lid] == port ||
            (output == NO_INDEX && !is_silent(graph->switches[at].node, port)))
            continue;
        repair_set(repair, at, lid, port);
        if (output != NO_INDEX && repair->guard && !add_turns(repair, at, lid, output))
            repair_set(repair, at, lid, NO_ROUTE);
    }
}

void silent_keep_routes(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    bool *is_kept = NEW_ARRAY(bool, repair->table_size);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        if (!graph->switches[at].has_silent_port)
            continue;
        for (unsigned lid = 0; lid < MIN(shared_size(node->lft), repair->table_size); lid++)
            if (!is_kept[lid] && !graph_owner(graph, lid) && is_silent(node, node->lft[lid])) {
                is_kept[lid] = true;
                keep_column(repair, lid);
            }
    }
    free(is_kept);
}
