/* The dimensions of a mesh or torus, found from its cables whatever ports they are in. */
#pragma once

#include "routing/graph.h"

/* By channel, for the caller to free: a number that those of one dimension share. */
uint32_t *mesh_dimensions(const struct graph *graph);
