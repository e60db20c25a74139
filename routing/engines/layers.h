/*
 * Takes the credit loops out of finished tables by sorting their routes into layers, each of which
 * is free of them. A layer is an SL, and the VL of the same number. A route goes into a layer that
 * has all its turns already, or else into the first that can take them.
 */
#pragma once

#include "routing/engine.h"

/* Each pair of a source switch and a LID gets its own layer. Returns 0, or ENOSPC. */
int layer_by_route(const struct engine_job *job, struct error *error);

/*
 * For tables in which all the LIDs of a switch share their routes: each pair of switches gets one
 * layer, for both directions, from `first_vl` up. Returns 0, or ENOSPC with no SL set.
 */
int layer_by_pair(const struct engine_job *job, unsigned first_vl, struct error *error);

/* The SLs, by LID, of the traffic from a switch. It marks the routing as one that uses them. */
uint8_t *path_sls_of(const struct engine_job *job, uint32_t at);
