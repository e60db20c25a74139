/*
 * Routes on a running fabric: repair, settling and adoption. These are pure functions. Each
 * returns a shared block for the caller to drop with shared_unref, and tables that did not change
 * are the same blocks as before. plan.h turns the result into safely ordered writes.
 */
#pragma once

#include "core/base/error.h"
#include "core/map/map.h"

enum change_scope {
    CHANGE_NONE,       /* every entry is as it was */
    CHANGE_LOCAL,      /* only broken and missing routes were touched */
    CHANGE_WIDENED,    /* working routes had to move too, to keep clear of credit loops */
    CHANGE_RESTORED,   /* routes went back to where they were before the failures */
    CHANGE_RECOMPUTED, /* the routes of a cold start */
    CHANGE_SPREAD,     /* some routes moved from busy links to idle ones */
};

struct change {
    enum change_scope scope;
    uint64_t entries;     /* how many table entries differ from before */
    uint64_t interrupted; /* for a drain: what plan_interrupted will say */
    bool is_drain;        /* routes leave a link that still works */
    bool should_settle;   /* something arrived: call routes_settle after the hold-down */
    char reason[400];     /* a sentence for the log, or empty */
};

/*
 * Routes for `map` that differ as little as they can from `previous`, or those of a cold start
 * under map->policy if that is NULL. Returns NULL, with a message, only if no engine can route.
 */
const struct routes *routes_update(const struct routes *previous, const struct map *map,
                                   struct change *change, struct error *error);

/*
 * For the `change` that routes_update has just given, if that is a drain that interrupts routes:
 * routes to write instead, which interrupt none and after which a new update interrupts fewer.
 * NULL if there is no need, or none are found.
 */
const struct routes *routes_step_aside(const struct routes *previous, const struct map *map,
                                       const struct change *change);

/*
 * The balance of a cold start, by moving few routes, or none if that gains nothing. `current` must
 * be up to date with `map`. Another manager's routes only go back to how they were adopted.
 */
const struct routes *routes_settle(const struct routes *current, const struct map *map,
                                   struct change *change, struct error *error);

/* The routes of a cold start, whatever that moves. `current` may be NULL. */
const struct routes *routes_rebalance(const struct routes *current, const struct map *map,
                                      struct change *change, struct error *error);

/* Routes that keep what the switches hold (node->lft), repaired where it is missing or unsafe. */
const struct routes *routes_adopt(const struct map *map, struct change *change,
                                  struct error *error);

/* Does for the map's routes what their first repair would have to do first. Call it when idle. */
void routes_prepare_for_repair(const struct map *map);

/* Whether the routes come from another manager's tables, and have not been rebalanced since. */
bool routes_are_foreign(const struct routes *routes);

/*
 * After an adoption: true, with a sentence for the log, if a cold start would balance clearly
 * better. This costs a cold start's routing, so ask once the subnet is up.
 */
bool routes_are_unbalanced(const struct routes *routes, const struct map *map,
                           struct error *advice);
