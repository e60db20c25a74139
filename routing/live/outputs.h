/* Choosing output ports for the open switches of a column. */
#pragma once

#include "routing/live/column.h"

/*
 * Closes the switches that have a permitted output port; the others stay open. `valleys` permits
 * new turns that come down toward the hosts and go up again. Those are the kind that closes cycles
 * and stands in the way of later repairs, so even a longer route is better.
 */
void outputs_choose(struct column *column, bool valleys);

/* Whether a switch may take an output port that leads to a closed one. If so, the guard has the
 * turn. */
bool outputs_may_take(struct column *column, uint32_t output, bool valleys);
/* Then the same for the switches that send through it and are not open. */
bool outputs_feeders_may_follow(struct column *column, uint32_t at, uint32_t output);
/* The same for only those that are fixed, and so cannot turn away. */
bool outputs_fixed_feeders_may_follow(struct column *column, uint32_t at, uint32_t output,
                                      bool valleys);
