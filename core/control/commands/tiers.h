/* The rows in which a drawing or a scheduler sees the switches. */
#pragma once

#include "routing/graph.h"

/* By switch, for the caller to free: 0 for a leaf, and for all if the fabric is no tree. */
uint32_t *find_tiers(const struct graph *graph);

/*
 * The tiers as users see them, by node id, for the caller to free: 1 for a leaf, and 0 for what is
 * not a switch of a tree. A switch that is out of the routes has one too.
 */
uint8_t *graph_node_tiers(const struct graph *graph);
uint8_t *find_node_tiers(const struct map *map);
