/* Disjoint sets, as an array in which each member names another and a set's leader itself. */
#pragma once

#include <stdint.h>

/* The leader of a member's set. Shortens the way there for the next call. */
static inline uint32_t disjoint_leader(uint32_t *leaders, uint32_t member)
{
    while (leaders[member] != member)
        member = leaders[member] = leaders[leaders[member]];
    return member;
}
