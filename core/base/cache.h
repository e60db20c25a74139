/* The processor's cache, for the few loops whose time goes in waiting for memory. */
#pragma once

#include <stddef.h>

enum { CACHE_LINE = 64 };

/* Starts to load an object, and does not wait. Accepts NULL. */
__attribute__((always_inline)) static inline void prefetch(const void *object, size_t size)
{
    if (!object)
        return;
    for (size_t at = 0; at + 1 < size; at += CACHE_LINE)
        __builtin_prefetch((const char *)object + at);
    __builtin_prefetch((const char *)object + size - 1);
}
