/* Moving a few routes off the links that are too busy, and onto those that are idle. */
#pragma once

#include "routing/live/repair.h"

/*
 * For sound tables with their guard, tree and exact loads. `model` is what a cold start gives on
 * the same graph: no link should be busier than its busiest, or idle where it has traffic.
 */
void spread_load(struct repair *repair, const struct routes *model);
