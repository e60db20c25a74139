/* A growing array. All zeros is an empty one. */
#pragma once

#include <stdlib.h>

#include "core/base/alloc.h"

/* clang-format off */
#define VECTOR(type) struct { type *items; size_t count, capacity; } /* NOLINT */
/* clang-format on */

/* Appends a value, which may be a compound literal. Earlier pointers to items go stale. */
#define VECTOR_PUSH(vector, ...)                                                                   \
    do {                                                                                           \
        __auto_type grown = (vector);                                                              \
        if (grown->count == grown->capacity) {                                                     \
            grown->capacity = grown->capacity * 2 + 8;                                             \
            grown->items = xreallocarray(grown->items, grown->capacity, sizeof *grown->items);     \
        }                                                                                          \
        grown->items[grown->count] = (__VA_ARGS__);                                                \
        grown->count++;                                                                            \
    } while (0)

/* `item` is a pointer to each element in turn. */
#define VECTOR_FOR_EACH(item, vector)                                                              \
    for (__auto_type item = (vector)->items; /* NOLINT */                                          \
         (item) && (item) < (vector)->items + (vector)->count; (item)++)

#define VECTOR_SORT(vector, compare)                                                               \
    ((vector)->count ? qsort((vector)->items, (vector)->count, sizeof *(vector)->items, compare)   \
                     : (void)0)

#define VECTOR_FREE(vector)                                                                        \
    (free((vector)->items), (vector)->items = NULL, (vector)->count = (vector)->capacity = 0)

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
