/*
 * Follows the journal, feeds the history, and knows what a map cannot show: which cables are lost,
 * which links are restless, and which ports are under maintenance. It never waits for a disk.
 */
#pragma once

#include "core/control/health.h"
#include "core/control/history/history.h"
#include "core/control/times.h"
#include "core/control/watch/maintenance.h"
#include "core/ha/sm.h"

/* After this long an empty port is taken to be meant so. */
#define LOST_CABLE_MEMORY (7 * WALL_DAY)

struct options;

/* There can be only one in a process. */
struct watch *watch_start(struct sm *sm, const struct options *options);
/* Accepts NULL. */
void watch_stop(struct watch *watch);
struct history *watch_history(struct watch *watch);

/* Takes in the events and the orders so far, which it otherwise does twice a second. */
void watch_catch_up(struct watch *watch);

/*
 * The map with the cables that are disabled or were lost within that time, as links that are Down,
 * and with the nodes that left with them. What the map has keeps its id. `watch` may be NULL.
 */
const struct map *watch_recall(struct watch *watch, const struct map *map, int64_t age);
/* False if no cable is known to be lost at that port. */
bool watch_find_loss(struct watch *watch, uint64_t guid, unsigned port, struct lost_cable *cable);
struct maintenance watch_hold_maintenance(struct watch *watch);

/* Adds the lost cables and the restless links. */
void watch_find_problems(struct watch *watch, const struct map *map, problem_list *problems);
