/* Filling the holes of a repair. */
#pragma once

#include "routing/live/repair.h"

/*
 * Gives every switch a route to each LID that has a hole or is suspect, as far as fixed switches
 * allow. The repair must have its loads, and with a guard its tree. False if it is cancelled, or
 * if the search looks at more than `patience` channels.
 */
bool holes_fill(struct repair *repair, uint64_t patience);

/* Makes holes of all entries that do not deliver their LID, which includes any forwarding loop. */
void holes_from_failures(struct repair *repair);
