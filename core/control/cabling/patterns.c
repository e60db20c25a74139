#include "core/control/cabling/patterns.h"

#include "core/policy/policy.h"

void find_miscabling(const struct map *map, problem_list *problems)
{
    if (map->policy && !map->policy->options.check_cabling)
        return;
    struct graph *graph = graph_build(map);
    find_cables_off_rail(graph, problems);
    find_cables_off_tier(graph, problems);
    graph_free(graph);
}
