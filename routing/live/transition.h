/*
 * The inside of a plan: the tables of all switches, part of the way from old to new.
 *
 * During a stage, an entry that is being written may hold either value. The guard has the turns
 * of every such mix, so no order of arrival can close a cycle; a forwarding loop is a cycle too.
 */
#pragma once

#include "core/base/vector.h"
#include "routing/lft_block.h"
#include "routing/live/guard.h"

/* A block that must change. Each mask is a set of its entries. */
struct edit {
    uint32_t at, block;
    uint64_t pending;  /* have yet to get their new output port */
    uint64_t cleared;  /* pending, and hold NO_ROUTE meanwhile */
    uint64_t moving;   /* get their new output port in this stage */
    uint64_t clearing; /* get NO_ROUTE in this stage */
    bool is_urgent;    /* one that is moving ends a break in a route to a host */
};

struct transition_switch {
    /* Shared blocks, or NULL. A switch that is not written has the same two. */
    const uint8_t *held, *wanted;
    const uint8_t *unconfirmed; /* what each entry may be instead of `held` */
    uint32_t held_size, wanted_size, unconfirmed_size;
    bool is_fixed;
    bool is_known_to_routes; /* their turns include those of `wanted` */
    uint32_t port_count;
    uint32_t *live_channels; /* by port: the channel, if it carries traffic, or NO_INDEX */
    uint32_t *edits;         /* by block: 1 + its place in `edits`, or 0. NULL if there is none */
};

struct transition {
    const struct graph *graph; /* of all links, in use by the routes or not */
    const struct routes *routes;
    struct transition_switch *switches;
    uint32_t block_count;
    VECTOR(struct edit) edits;
    VECTOR(uint32_t) unfinished; /* places in `edits` */
    struct guard *guard;         /* NULL if either end has a credit loop anyway, or uses SLs */
    struct turns *final_turns;   /* those of the new routes; loaded when first needed */
    bool has_moved_hosts;        /* as far as they could go ahead of the others */
    bool must_clear; /* no guard can be had, so all old entries go before any new one comes */
    bool only_moves; /* it ends rather than clear an entry */
    bool is_unguarded_stage; /* the guard lacks the turns of this stage; the new routes have them */
    const atomic_bool *cancel; /* may be NULL. If it is set, the stages mean nothing */
    unsigned stage;
    uint64_t patience; /* the guard's work after which the rest is cleared */
    uint64_t interrupted;
};

static inline uint32_t transition_channel(const struct transition *transition, uint32_t at,
                                          unsigned port)
{
    const struct transition_switch *here = &transition->switches[at];
    return port <= here->port_count ? here->live_channels[port] : NO_INDEX;
}

static inline const uint8_t *held_block(const struct transition_switch *here, unsigned block)
{
    return block_of(here->held, here->held_size, block);
}

static inline const uint8_t *wanted_block(const struct transition_switch *here, unsigned block)
{
    return block_of(here->wanted, here->wanted_size, block);
}

static inline const uint8_t *unconfirmed_block(const struct transition_switch *here, unsigned block)
{
    return here->unconfirmed ? block_of(here->unconfirmed, here->unconfirmed_size, block)
                             : held_block(here, block);
}

/* NULL if the block needs no change, or none that has to be ordered. */
static inline const struct edit *transition_edit(const struct transition *transition, uint32_t at,
                                                 unsigned block)
{
    const uint32_t *edits = transition->switches[at].edits;
    return edits && edits[block] ? &transition->edits.items[edits[block] - 1] : NULL;
}

/* Lists the blocks in which a switch's table changes. */
void transition_add_switch(struct transition *transition, uint32_t at);
/*
 * After the switches have been added: sets up the guard, with no multicast links yet. See guard_new
 * for `order`. `was_safe` says that the last routes had no credit loop, so none may be risked.
 */
void transition_start(struct transition *transition, const uint32_t *order, bool was_safe);
/* Takes the last stage as done, and marks the entries of the next, if any are left. */
void transition_next_stage(struct transition *transition);
/* Frees what the transition holds, except its graph and live channels. */
void transition_destroy(struct transition *transition);
