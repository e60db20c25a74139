/* Choosing exits for the open switches of a column. */
#pragma once

#include "routing/live/column.h"

/*
 * Closes the switches that have a permitted exit; the others stay open. `valleys` permits new turns
 * that come down toward the hosts and go up again. Those are the kind that closes cycles and stands
 * in the way of later repairs, so even a longer route is better.
 */
void exits_choose(struct column *column, bool valleys);

/* Whether a switch may take an exit that leads to a closed one. If so, the guard has the turn. */
bool exits_may_take(struct column *column, uint32_t exit, bool valleys);
/* Then the same for the switches that send through it and are not open. */
bool exits_feeders_may_follow(struct column *column, uint32_t at, uint32_t exit);
