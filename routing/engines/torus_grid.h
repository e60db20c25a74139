/* The switches of a fabric, placed in the cells of the torus that torus-2QoS.conf describes. */
#pragma once

#include "core/policy/torus_file.h"
#include "routing/graph.h"

struct grid {
    const struct graph *graph;
    const struct torus_file *file;
    uint32_t strides[TORUS_AXES], cell_count;
    uint32_t *cells;    /* by switch */
    uint32_t *switches; /* by cell; NO_INDEX where a switch is missing */
};

/* Tries each seed in turn. NULL, with the reason, if none places every switch. */
struct grid *grid_new(const struct graph *graph, const struct torus_file *file,
                      struct error *error);
void grid_free(struct grid *grid);

static inline unsigned grid_position(const struct grid *grid, uint32_t cell, unsigned axis)
{
    return cell / grid->strides[axis] % grid->file->radix[axis];
}

/* The cell on the same ring that has another position. */
static inline uint32_t grid_move(const struct grid *grid, uint32_t cell, unsigned axis,
                                 unsigned position)
{
    return cell + (position - grid_position(grid, cell, axis)) * grid->strides[axis];
}

/* The next cell in a direction, going round the back if need be. */
static inline uint32_t grid_step(const struct grid *grid, uint32_t cell, unsigned direction)
{
    unsigned axis = direction / 2, radix = grid->file->radix[axis];
    unsigned position = grid_position(grid, cell, axis) + (direction % 2 ? radix - 1 : 1);
    return grid_move(grid, cell, axis, position % radix);
}
