/* Routes for a fat tree, at a few instructions for each table entry. */
#pragma once

#include "routing/engine.h"
#include "routing/levels.h"

/*
 * Fills every entry, and the host order, with routes that follow ranking_up_down of the levels'
 * order. False, with nothing filled, if the routes would be too long for a tree.
 */
bool tree_route(const struct engine_job *job, const struct levels *levels);
