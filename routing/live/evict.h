/*
 * Widening a repair: working routes give way, as few as can be, to end a credit loop or fit a tree.
 */
#pragma once

#include "routing/live/repair.h"

enum eviction {
    EVICTED_NOTHING,
    EVICTED_SWITCH_ROUTES, /* traffic between hosts was not in the way */
    EVICTED_FOR_TREE,      /* traffic between hosts was safe, but left no room for a tree */
    EVICTED_CREDIT_LOOP,   /* traffic between hosts had a credit loop */
    EVICTION_FAILED, /* fixed switches leave no room for a tree, or the request was cancelled */
};

/*
 * For a repair whose tables have a cycle, and so no guard, or whose forest cannot grow from `root`.
 * Leaves it with a guard and a tree, and with holes where entries were in the way.
 */
enum eviction evict(struct repair *repair, uint32_t root);
