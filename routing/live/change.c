#include "routing/live/change.h"

#include <stdarg.h>
#include <stdio.h>

#include "routing/lft_block.h"
#include "routing/live/upkeep.h"

uint32_t change_find_switch(const struct graph *graph, uint64_t guid)
{
    uint32_t low = 0, high = graph->switch_count;
    while (low < high) {
        uint32_t middle = (low + high) / 2;
        if (graph->switches[middle].guid == guid)
            return middle;
        if (graph->switches[middle].guid < guid)
            low = middle + 1;
        else
            high = middle;
    }
    return NO_INDEX;
}

uint64_t change_count_entries(const uint8_t *a, const uint8_t *b)
{
    size_t a_size = shared_size(a), b_size = shared_size(b);
    uint64_t count = 0;
    FOR_EACH_DIFFERENT_BLOCK(block, a, a_size, b, b_size)
        count += __builtin_popcountll(
            block_differences(block_of(a, a_size, block), block_of(b, b_size, block)));
    return count;
}

void change_measure(struct change *change, enum change_scope scope, const struct routes *before,
                    const struct routes *after)
{
    const struct graph *graph = after->upkeep->graph;
    const struct graph *old = before && before->upkeep ? before->upkeep->graph : NULL;
    change->entries = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t was = old ? change_find_switch(old, graph->switches[at].guid) : NO_INDEX;
        change->entries +=
            change_count_entries(was == NO_INDEX ? NULL : routes_of(before, old, was)->lft,
                                 routes_of(after, graph, at)->lft);
    }
    change->scope = change->entries || !old ? scope : CHANGE_NONE;
    change->unreachable = after->upkeep->unreachable;
}

uint64_t change_count_unwritten(const struct map *map, const struct routes *routes)
{
    uint64_t entries = 0;
    FOR_EACH_SWITCH(node, map)
        if (!node->lft_is_fixed && routes_switch(routes, node))
            entries += change_count_entries(node->lft, routes_lft(routes, node));
    return entries;
}

bool change_keeps_tree(const struct routes *before, const struct routes *after)
{
    const struct graph *graph = after->upkeep->graph, *old = before->upkeep->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t was = change_find_switch(old, graph->switches[at].guid);
        if (was == NO_INDEX ||
            routes_of(before, old, was)->tree_port != routes_of(after, graph, at)->tree_port)
            return false;
    }
    return true;
}

void change_explain(struct change *change, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(change->reason, sizeof change->reason, format, arguments);
    va_end(arguments);
}
