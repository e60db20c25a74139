#include "core/control/commands/tiers.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "routing/levels.h"

uint32_t *find_tiers(const struct graph *graph)
{
    uint32_t *tiers = NEW_ARRAY(uint32_t, graph->switch_count + 1);
    struct levels *levels = graph->switch_count ? levels_find(graph) : NULL;
    for (uint32_t at = 0; levels && at < graph->switch_count; at++)
        tiers[at] = MAX(levels->heights[at], 0);
    levels_free(levels);
    return tiers;
}
