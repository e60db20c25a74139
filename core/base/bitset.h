/* A set of small numbers, as bits in an array of words that the caller sizes and owns. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline bool bitset_has(const uint64_t *set, unsigned number)
{
    return set[number / 64] >> number % 64 & 1;
}

/* Takes no branch, for loops in which `condition` is hard to predict. */
static inline void bitset_add_if(uint64_t *set, unsigned number, bool condition)
{
    set[number / 64] |= (uint64_t)condition << number % 64;
}

static inline void bitset_add(uint64_t *set, unsigned number)
{
    bitset_add_if(set, number, true);
}

static inline void bitset_remove(uint64_t *set, unsigned number)
{
    set[number / 64] &= ~(UINT64_C(1) << number % 64);
}
