/* Seeded pseudo-random numbers (SplitMix64): the same seed gives the same run everywhere. */
#pragma once

#include <stdint.h>

static inline uint64_t hash64(uint64_t value)
{
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t random_next(uint64_t *state)
{
    return hash64(*state += UINT64_C(0x9e3779b97f4a7c15));
}

/* In 0 .. bound - 1. */
static inline uint32_t random_below(uint64_t *state, uint32_t bound)
{
    return (random_next(state) >> 32) * bound >> 32;
}

/* Fills `order` with a random permutation of 0 .. count - 1. */
static inline void random_permutation(uint64_t *state, uint32_t *order, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++) {
        uint32_t other = random_below(state, i + 1);
        order[i] = other == i ? i : order[other];
        order[other] = i;
    }
}
