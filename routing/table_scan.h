/*
 * Reads a switch's table once, beside those of its neighbours, and so finds the turns that its
 * entries lead into without following any route.
 */
#pragma once

#include "routing/switch_tables.h"
#include "routing/turns.h"

/* Working space for one thread. */
struct table_scan;

/* Borrows both. The graph has at least one switch. `owned_only` skips the LIDs that nobody owns. */
struct table_scan *table_scan_new(const struct graph *graph, const struct switch_table *tables,
                                  bool owned_only);
void table_scan_free(struct table_scan *scan);

/*
 * Adds the turns from the channels that leave a switch. False if the switch has a dead end: an
 * entry for a LID in use that neither delivers it nor names a channel.
 */
bool table_scan_switch(struct table_scan *scan, uint32_t at, struct turns *turns);
