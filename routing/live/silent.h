/*
 * Devices that do not answer are not in the map, yet traffic to them may flow. So the entries that
 * lead to a silent port, for LIDs that nobody in the map owns, stay as the switches hold them.
 */
#pragma once

#include "routing/live/repair.h"

bool silent_ports_exist(const struct graph *graph);

/* Puts those entries into finished tables, as far as the guard permits. */
void silent_keep_routes(struct repair *repair);
