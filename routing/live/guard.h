/*
 * Keeps changing tables, and a multicast tree, free of credit loops.
 *
 * The guard's set has no cycle, and holds every turn in use and perhaps others. Nobody reports
 * that a turn has fallen out of use: only when turns stand in the way of a new one is the owner
 * asked about them, and those that are stale are dropped. So the work follows the change.
 */
#pragma once

#include "routing/turns.h"

struct guard {
    struct turns *turns;
    bool *in_tree; /* by channel: multicast may cross it */

    /* Whether some LID may take this turn. */
    bool (*is_used)(const void *owner, uint32_t in, uint32_t out);
    const void *owner;
    uint64_t work; /* the turns that searches have looked at */

    struct acyclic *acyclic;
    struct turns *confirmed, *refused; /* answers that are remembered */
    struct guard_step *path;
    uint32_t *visits, visit;
};

/*
 * Takes over the set. NULL if it has a cycle. `order`, unless NULL, is an order of the channels
 * that the turns are known to follow. No channel is in the tree yet.
 */
struct guard *guard_new(struct turns *turns, const uint32_t *order,
                        bool (*is_used)(const void *owner, uint32_t in, uint32_t out),
                        const void *owner);
void guard_free(struct guard *guard);

bool guard_add_missing(struct guard *guard, uint32_t in, uint32_t out);

/* Adds a turn unless it closes a cycle with those in use. With NO_INDEX there is no turn to add. */
static inline bool guard_add(struct guard *guard, uint32_t in, uint32_t out)
{
    return in == NO_INDEX || out == NO_INDEX || turns_has(guard->turns, in, out) ||
           guard_add_missing(guard, in, out);
}

/* Puts a link into the tree, with all the turns that this brings, unless they close a cycle. */
bool guard_add_tree_link(struct guard *guard, uint32_t channel);

/* Drops the remembered answers, which only ever err on the side of refusing. */
void guard_forget(struct guard *guard);
