/*
 * Finds, with no plan, the cables that break the pattern that the others follow. Missing cables
 * break no pattern. docs/cabling.md states the rules.
 */
#pragma once

#include "core/control/health.h"
#include "routing/graph.h"

void find_miscabling(const struct map *map, problem_list *problems);

/* Its two halves, in rail_pattern.c and tier_pattern.c. */
void find_cables_off_rail(const struct graph *graph, problem_list *problems);
void find_cables_off_tier(const struct graph *graph, problem_list *problems);

/* Whether so few things are odd among `total` switches or hosts that the rest form a pattern. */
static inline bool oddities_are_rare(size_t odd, size_t total)
{
    return odd <= 4 || odd * 4 <= total;
}
