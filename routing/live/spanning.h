/*
 * The spanning tree whose turns are reserved. Multicast uses it, and so does any route that finds
 * no other way.
 *
 * Switches have nowhere to keep that tree, so Weft's own routes to the two switches with the lowest
 * GUIDs follow it. The next manager to read the tables finds the tree there, and since no other
 * engine sends two switches' traffic along one tree, it also learns whose tables they are.
 */
#pragma once

#include "routing/live/repair.h"

/*
 * Adds links to the guard's forest until it spans the switches, nearest to `root` first, and fills
 * in the parents. False if the turns in use leave no way to do so.
 */
bool spanning_grow(struct repair *repair, uint32_t root);
/* Starts afresh from each of a few likely roots, until one gives a tree. */
bool spanning_search(struct repair *repair);
/* The likeliest of those roots. */
uint32_t spanning_first_root(const struct graph *graph);

/* Fills `outputs`, by switch, with the channel by which the tree leads to `home`. */
void spanning_outputs(const struct repair *repair, uint32_t home, uint32_t *outputs);

/* Records the tree in the tables, unless a switch is fixed. */
void spanning_sign(struct repair *repair);
/* Whether the tables hold such a record. If so, the guard's forest gets what is left of it. */
bool spanning_recognise(struct repair *repair);
