/* The 64 entries of an LFT block at once, as masks in which bit n stands for entry n. */
#pragma once

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "core/wire/ib.h"

/* Bit n is set if byte n of the word is zero. */
static inline uint64_t zero_bytes(uint64_t word)
{
    const uint64_t low = UINT64_C(0x7f7f7f7f7f7f7f7f), gather = UINT64_C(0x0102040810204080);
    return (~(((word & low) + low) | word | low) >> 7) * gather >> 56;
}

static inline uint64_t block_word(const uint8_t *out_ports, unsigned first)
{
    uint64_t word;
    memcpy(&word, out_ports + first, sizeof word);
    return le64toh(word);
}

/* The entries that hold `port`. */
static inline uint64_t block_matches(const uint8_t *out_ports, uint8_t port)
{
    uint64_t mask = 0, pattern = port * UINT64_C(0x0101010101010101);
    for (unsigned first = 0; first < LFT_BLOCK_SIZE; first += 8)
        mask |= zero_bytes(block_word(out_ports, first) ^ pattern) << first;
    return mask;
}

static inline uint64_t block_differences(const uint8_t *a, const uint8_t *b)
{
    uint64_t same = 0;
    for (unsigned first = 0; first < LFT_BLOCK_SIZE; first += 8)
        same |= zero_bytes(block_word(a, first) ^ block_word(b, first)) << first;
    return ~same;
}

/* A block of a table of `size` entries. Past its end there are no routes. */
static inline const uint8_t *block_of(const uint8_t *table, size_t size, unsigned block)
{
    static const uint8_t empty[LFT_BLOCK_SIZE] = {[0 ... LFT_BLOCK_SIZE - 1] = NO_ROUTE};
    size_t first = (size_t)block * LFT_BLOCK_SIZE;
    return first < size ? table + first : empty;
}

/* The first block, from `block` on and below `end`, in which two tables differ; or `end`. */
static inline unsigned next_different_block(const uint8_t *a, size_t a_size, const uint8_t *b,
                                            size_t b_size, unsigned block, unsigned end)
{
    enum { STRIDE = 16 }; /* most of two tables is the same, and memcmp is quick on long runs */
    size_t common = (a_size < b_size ? a_size : b_size) / LFT_BLOCK_SIZE;
    for (; block < end; block++) {
        while (block % STRIDE == 0 && block + STRIDE <= common &&
               !memcmp(a + block * LFT_BLOCK_SIZE, b + block * LFT_BLOCK_SIZE,
                       STRIDE * LFT_BLOCK_SIZE))
            block += STRIDE;
        if (block < end &&
            memcmp(block_of(a, a_size, block), block_of(b, b_size, block), LFT_BLOCK_SIZE) != 0)
            return block;
    }
    return end;
}

/* Declares its loop variable. The tables may be short or NULL. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_DIFFERENT_BLOCK(block, a, a_size, b, b_size)                                      \
    for (unsigned block = 0, block##_end = (a) == (b) ? 0 : MAX(a_size, b_size) / LFT_BLOCK_SIZE;  \
         (block = next_different_block(a, a_size, b, b_size, block, block##_end)) < block##_end;   \
         block++)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Removes the lowest bit from a mask that has one, and returns its number. */
static inline unsigned mask_pop(uint64_t *mask)
{
    unsigned bit = __builtin_ctzll(*mask);
    *mask &= *mask - 1;
    return bit;
}
