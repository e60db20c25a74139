/*
 * A shared block of integers in a frame. A block that the reader has already costs one byte and
 * stays shared, and one that was edited costs the stretches that differ.
 */
#pragma once

#include "core/ha/replication/frame.h"

/* Blocks that both sides have, or NULL. */
struct known_blocks {
    const void *before; /* the one that stood in this place */
    const void *twin;   /* another that it often equals */
};

struct block_shape {
    size_t width; /* of an integer */
    size_t unit;  /* the size is a multiple of this */
    size_t limit;
};

void block_put(struct frame_writer *writer, const void *block, struct known_blocks known,
               struct block_shape shape);
/* A reference, or NULL. */
void *block_get(struct frame_reader *reader, struct known_blocks known, struct block_shape shape);

/* A pointer to such a block in a struct. A table of them ends in zeros. */
struct block_member {
    size_t offset;
    struct block_shape shape;
};

/* `before` and `twin` are structs of the same type, or NULL. */
void blocks_put(struct frame_writer *writer, const void *object, const void *before,
                const void *twin, const struct block_member *table);
void blocks_get(struct frame_reader *reader, void *object, const void *before, const void *twin,
                const struct block_member *table);
