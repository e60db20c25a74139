/*
 * Reference-counted blocks, by which consecutive maps share what did not change.
 * A block with more than one reference is immutable. Counts are atomic; every function
 * accepts NULL.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A zeroed block with one reference. `release`, if any, drops what the block points to. */
void *shared_new(size_t size, void (*release)(void *block));
/* A new block with the same bytes and `release`. The caller takes the inner references. */
void *shared_copy(const void *block);
void *shared_ref(const void *block);
void shared_unref(const void *block);

size_t shared_size(const void *block);
bool shared_is_private(const void *block);

/*
 * Trades a reference to a block of plain bytes for a private one of `size` bytes, copying only
 * if it must. New bytes hold `fill`.
 */
void *shared_edit(const void *block, size_t size, int fill);
