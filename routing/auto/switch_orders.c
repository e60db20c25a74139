#include "routing/auto/switch_orders.h"

#include <string.h>

#include "core/base/alloc.h"

uint32_t *order_by_distance(const struct graph *graph, uint32_t first)
{
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    order[0] = first;
    graph_search(graph, order, 1, hops);
    free(hops);
    return order;
}

/*
 * No route can turn between two earlier neighbours of a switch, and the fewest turns are lost if
 * all switches have about as many of those. So the next is always the one with the most capacity
 * to those before it. Ties go to the one farthest from the first, which keeps routes from crowding
 * there.
 */
uint32_t *order_by_attachment(const struct graph *graph)
{
    uint32_t count = graph->switch_count, first = 0;
    for (uint32_t at = 0; at < count; at++)
        if (graph->switches[at].host_count > graph->switches[first].host_count)
            first = at;
    uint32_t *order = order_by_distance(graph, first);
    uint64_t *attachments = NEW_ARRAY(uint64_t, count);
    for (uint32_t next = 1; next < count; next++) {
        FOR_EACH_OUTPUT(channel, graph, order[next - 1])
            attachments[graph->channels[channel].to] += graph->channels[channel].mbps;
        uint32_t best = next;
        for (uint32_t i = next; i < count; i++)
            if (attachments[order[i]] >= attachments[order[best]])
                best = i;
        uint32_t chosen = order[best];
        memmove(&order[next + 1], &order[next], (best - next) * sizeof *order);
        order[next] = chosen;
    }
    free(attachments);
    return order;
}
