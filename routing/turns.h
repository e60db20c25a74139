/*
 * The channel dependency graph. A turn is a pair of channels, one into a switch and one out of
 * it, that some packet takes in a row; a cycle of turns is a credit loop.
 *
 * With several VLs each channel has that many virtual lanes, numbered channel * vl_count + VL. With
 * one, a lane is just a channel. The set holds a row of bits for each lane: one bit for each lane
 * that leaves the switch at its far end.
 */
#pragma once

#include "core/base/bitset.h"
#include "routing/routes.h"

struct turns {
    const struct graph *graph;
    unsigned vl_count; /* of each channel */
    unsigned words;    /* in each row */
    uint64_t *rows;
};

/* An empty set. It borrows the graph. */
struct turns *turns_new(const struct graph *graph, unsigned vl_count);
void turns_free(struct turns *turns);

static inline uint64_t *turns_row(const struct turns *turns, uint32_t in)
{
    return &turns->rows[(size_t)in * turns->words];
}

/* The lane that bit 0 of a lane's row stands for. */
static inline uint32_t turns_first_out(const struct turns *turns, uint32_t in)
{
    const struct graph *graph = turns->graph;
    uint32_t channel = turns->vl_count == 1 ? in : in / turns->vl_count;
    return graph->switches[graph->channels[channel].to].first_channel * turns->vl_count;
}

static inline bool turns_has(const struct turns *turns, uint32_t in, uint32_t out)
{
    unsigned bit = out - turns_first_out(turns, in);
    return bitset_has(turns_row(turns, in), bit);
}

static inline void turns_add(struct turns *turns, uint32_t in, uint32_t out)
{
    unsigned bit = out - turns_first_out(turns, in);
    bitset_add(turns_row(turns, in), bit);
}

static inline void turns_remove(struct turns *turns, uint32_t in, uint32_t out)
{
    unsigned bit = out - turns_first_out(turns, in);
    bitset_remove(turns_row(turns, in), bit);
}

/* The first lane, from `from` on, into which `in` turns; or NO_INDEX. Start from 0. */
uint32_t turns_next(const struct turns *turns, uint32_t in, uint32_t from);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_TURN(out, turns, in)                                                              \
    for (uint32_t out = turns_next(turns, in, 0); out != NO_INDEX;                                 \
         out = turns_next(turns, in, out + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

struct turns *turns_copy(const struct turns *turns);
/* Adds the turns of another set of the same shape. */
void turns_merge(struct turns *turns, const struct turns *other);

/*
 * Returns 0 and fills `order` with all the lanes, so that every turn leads to a later one.
 * If there is a cycle, returns its length instead, with its lanes at the start of `order`.
 */
uint32_t turns_sort(const struct turns *turns, uint32_t *order);

/* The rest is for sets of one lane. */

/* Adds every turn between the links of the routing's spanning tree that are still there. */
void turns_add_tree(struct turns *turns, const struct routes *routes);
/* Keeps the set in an editable routing, sharing the blocks that did not change. */
void turns_store(const struct turns *turns, struct routes *routes);
/* The set that a routing keeps, on its own graph or a later one, less the links that are gone. */
struct turns *turns_load(const struct graph *graph, const struct routes *routes);
