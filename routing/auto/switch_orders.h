/* Orders of the switches for ranking_up_down that suit any fabric. The caller frees them. */
#pragma once

#include "routing/graph.h"

/* Breadth first from one switch. */
uint32_t *order_by_distance(const struct graph *graph, uint32_t first);
/* One that forbids few turns. */
uint32_t *order_by_attachment(const struct graph *graph);
