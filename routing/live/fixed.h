/* Fitting a repair to the switches that cannot be written. See also routing/fixed_switch.h. */
#pragma once

#include "routing/live/repair.h"

/*
 * Puts what the fixed switches hold into the tables, with holes wherever that is not what the
 * routing had, or is unconfirmed. Returns whether it differs from what the routing had.
 */
bool fixed_take_tables(struct repair *repair);

/*
 * Gives the guard the turns into and out of the holes of fixed switches. Where it refuses one, the
 * other switch of the turn gets a hole. False if that one is fixed too.
 */
bool fixed_admit_turns(struct repair *repair);
/* Gives it the turns from one fixed switch through another, at the cost of any that are not. */
void fixed_force_turns(struct repair *repair);

/* Makes holes of the entries that send a LID through a fixed switch. */
void fixed_close_transit(struct repair *repair);

/*
 * Makes the links on which fixed switches send multicast a part of the guard's forest, since any
 * other tree would bring those packets back to them. False if the turns in use forbid it.
 */
bool fixed_pin_forest(struct repair *repair);

/*
 * By switch, for the caller to free: one switch that stands for all that it is joined to by the
 * forest, or by links between switches that can be written. NULL if no switch is fixed.
 */
uint32_t *fixed_regions(const struct repair *repair);
