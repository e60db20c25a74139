/* The rows in which a drawing or a scheduler sees the switches. */
#pragma once

#include "routing/graph.h"

/* By switch, for the caller to free: 0 for a leaf, and for all if the fabric is no tree. */
uint32_t *find_tiers(const struct graph *graph);
