/*
 * Placement is by elimination. A switch next to a placed one can be in six cells at most. A cell
 * is struck out once it is taken, or if some neighbour of the switch can be in no cell next to it.
 * A switch with one cell left is placed there. Missing links and switches only slow this down.
 */
#include "routing/engines/torus_grid.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/base/thread.h"
#include "routing/engines/settings.h"

struct candidates {
    bool is_bounded; /* otherwise the switch may be anywhere */
    unsigned count;
    uint32_t cells[TORUS_DIRECTIONS];
};

struct placer {
    struct grid *grid;
    bool opens_meshes; /* no link goes round the back of a mesh dimension */
    struct candidates *candidates;
};

static bool can_step(const struct placer *placer, uint32_t cell, unsigned direction)
{
    const struct torus_file *file = placer->grid->file;
    unsigned axis = direction / 2, edge = direction % 2 ? 0 : file->radix[axis] - 1;
    return file->radix[axis] > 1 && !(placer->opens_meshes && file->is_open[axis] &&
                                      grid_position(placer->grid, cell, axis) == edge);
}

static bool has_cell(const struct candidates *candidates, uint32_t cell)
{
    for (unsigned i = 0; i < candidates->count; i++)
        if (candidates->cells[i] == cell)
            return true;
    return false;
}

static struct candidates cells_around(const struct placer *placer, uint32_t cell)
{
    struct candidates around = {.is_bounded = true};
    for (unsigned direction = 0; direction < TORUS_DIRECTIONS; direction++) {
        uint32_t next = grid_step(placer->grid, cell, direction);
        if (can_step(placer, cell, direction) && !has_cell(&around, next))
            around.cells[around.count++] = next;
    }
    return around;
}

static void place(struct placer *placer, uint32_t at, uint32_t cell)
{
    const struct graph *graph = placer->grid->graph;
    placer->grid->cells[at] = cell;
    placer->grid->switches[cell] = at;
    placer->candidates[at] = (struct candidates){true, 1, {cell}};
    FOR_EACH_OUTPUT(channel, graph, at)
        if (!placer->candidates[graph->channels[channel].to].is_bounded)
            placer->candidates[graph->channels[channel].to] = cells_around(placer, cell);
}

static bool suits_neighbours(const struct placer *placer, uint32_t at, uint32_t cell)
{
    const struct graph *graph = placer->grid->graph;
    struct candidates around = cells_around(placer, cell);
    FOR_EACH_OUTPUT(channel, graph, at) {
        const struct candidates *theirs = &placer->candidates[graph->channels[channel].to];
        bool fits = !theirs->is_bounded;
        for (unsigned i = 0; i < theirs->count && !fits; i++)
            fits = has_cell(&around, theirs->cells[i]);
        if (!fits)
            return false;
    }
    return true;
}

/* True if it struck out a cell, or placed the switch. */
static bool narrow(struct placer *placer, uint32_t at)
{
    struct candidates *own = &placer->candidates[at];
    unsigned before = own->count, kept = 0;
    for (unsigned i = 0; i < before; i++)
        if (placer->grid->switches[own->cells[i]] == NO_INDEX &&
            suits_neighbours(placer, at, own->cells[i]))
            own->cells[kept++] = own->cells[i];
    own->count = kept;
    if (kept == 1)
        place(placer, at, own->cells[0]);
    return kept == 1 || kept < before;
}

static int plant_seed(struct placer *placer, const struct torus_seed *seed, struct error *error)
{
    struct grid *grid = placer->grid;
    uint32_t origin = switch_with_guid(grid->graph, seed->origin), cell = 0;
    for (unsigned axis = 0; axis < TORUS_AXES; axis++)
        cell += seed->position[axis] * grid->strides[axis];
    if (origin != NO_INDEX)
        place(placer, origin, cell);
    for (unsigned direction = 0; direction < TORUS_DIRECTIONS; direction++) {
        if (!seed->neighbours[direction])
            continue;
        uint32_t at = switch_with_guid(grid->graph, seed->neighbours[direction]);
        uint32_t next = grid_step(grid, cell, direction);
        if (origin == NO_INDEX || at == NO_INDEX)
            return error_set(error, EINVAL, "%s:%u: switch 0x%016" PRIx64 " is not in the fabric",
                             grid->file->path, seed->lines[direction],
                             origin == NO_INDEX ? seed->origin : seed->neighbours[direction]);
        if (grid->cells[at] == next)
            continue;
        if (grid->cells[at] != NO_INDEX || grid->switches[next] != NO_INDEX)
            return error_set(error, EINVAL, "%s:%u: this link contradicts another of its seed",
                             grid->file->path, seed->lines[direction]);
        place(placer, at, next);
    }
    return 0;
}

static int grow(struct placer *placer, struct error *error)
{
    const struct grid *grid = placer->grid;
    const struct graph *graph = grid->graph;
    for (bool progress = true; progress;) {
        thread_busy("placing switches in the torus");
        progress = false;
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (grid->cells[at] == NO_INDEX)
                progress |= narrow(placer, at);
    }
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (grid->cells[at] == NO_INDEX ? placer->candidates[at].is_bounded
                                        : !suits_neighbours(placer, at, grid->cells[at]))
            return error_set(error, EINVAL, "the cables of %s do not fit the %ux%ux%u torus of %s",
                             node_name(graph->switches[at].node).text, grid->file->radix[0],
                             grid->file->radix[1], grid->file->radix[2], grid->file->path);
    return 0;
}

static int try_seed(struct grid *grid, const struct torus_seed *seed, bool opens_meshes,
                    struct error *error)
{
    uint32_t count = grid->graph->switch_count;
    struct placer placer = {grid, opens_meshes, NEW_ARRAY(struct candidates, count)};
    memset(grid->cells, 0xff, count * sizeof *grid->cells);
    memset(grid->switches, 0xff, grid->cell_count * sizeof *grid->switches);
    int code = plant_seed(&placer, seed, error);
    if (!code)
        code = grow(&placer, error);
    free(placer.candidates);
    return code;
}

/* A seed need not be in the corner of a mesh: then the mesh is placed as a torus with a gap. */
struct grid *grid_new(const struct graph *graph, const struct torus_file *file, struct error *error)
{
    struct grid *grid = NEW(struct grid);
    *grid = (struct grid){.graph = graph, .file = file, .cell_count = 1};
    for (unsigned axis = 0; axis < TORUS_AXES; axis++) {
        grid->strides[axis] = grid->cell_count;
        grid->cell_count *= file->radix[axis];
    }
    grid->cells = NEW_ARRAY(uint32_t, graph->switch_count);
    grid->switches = NEW_ARRAY(uint32_t, grid->cell_count);
    VECTOR_FOR_EACH(seed, &file->seeds)
        if (!try_seed(grid, seed, true, error) || !try_seed(grid, seed, false, error))
            return grid;
    grid_free(grid);
    return NULL;
}

void grid_free(struct grid *grid)
{
    if (!grid)
        return;
    free(grid->cells);
    free(grid->switches);
    free(grid);
}
