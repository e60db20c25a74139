/*
 * Twin LIDs: the base LIDs on one switch that every other switch forwards alike, with the
 * same SLs. What holds for the routes to one of them holds for all.
 */
#pragma once

#include "routing/switch_tables.h"

/*
 * By LID, for the caller to free: how many LIDs it stands for. That is 0 for one with a lower twin
 * or with no owner. With `hosts_only`, only the LIDs of hosts have twins.
 */
uint32_t *twins_count(const struct graph *graph, const struct routes *routes,
                      const struct switch_table *tables, bool hosts_only);
