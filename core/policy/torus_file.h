/* torus-2QoS.conf: the size of a torus, and the links from which its switches are placed. */
#pragma once

#include "core/base/error.h"
#include "core/base/vector.h"
#include "core/wire/ib.h"

enum { TORUS_AXES = 3, TORUS_MOST_CELLS = 1 << 16 };

/* Directions are numbered 2 * axis for the positive one, and one more for the negative. */
enum { TORUS_DIRECTIONS = 2 * TORUS_AXES };

struct torus_seed {
    uint64_t origin;
    uint64_t neighbours[TORUS_DIRECTIONS]; /* node GUIDs, or 0 */
    unsigned lines[TORUS_DIRECTIONS];
    unsigned position[TORUS_AXES]; /* of the origin, once the datelines have been moved */
};

struct torus_file {
    char *path;
    unsigned radix[TORUS_AXES];
    bool is_open[TORUS_AXES]; /* a mesh dimension, with no link round the back */
    VECTOR(struct torus_seed) seeds;
    VECTOR(uint8_t) port_order;
};

/* A shared block, or NULL. */
const struct torus_file *torus_file_load(const char *path, struct error *error);
