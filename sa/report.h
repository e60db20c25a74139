/* Sends notices to those who subscribed to them and may know. Call with no lock held. */
#pragma once

#include "sa/state.h"

/* `port` may belong to an earlier map than `map`, which holds the subscribers. */
void report_port(struct sa *sa, const struct map *map, enum sa_trap trap, const struct port *port);

/* Releases the lock of the groups, then reports those that were created or deleted under it. */
void report_groups_and_unlock(struct sa *sa, const struct map *map);
