/*
 * torus-2QoS: dimension order on a torus. Bit N of a path's SL says whether its way round the
 * whole torus would cross the dateline of dimension N, and picks VL bit 0 on the links of that
 * dimension. A broken ring is taken the long way round, and a missing switch is passed by turning
 * early; the turn back into the lower dimension sets VL bit 1. Neither changes an SL. SL bit 3 is
 * the QoS level, and picks VL bit 2.
 */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/parallel.h"
#include "routing/engines/engines.h"
#include "routing/engines/layers.h"
#include "routing/engines/settings.h"
#include "routing/engines/torus_grid.h"

enum { NO_DIRECTION = TORUS_DIRECTIONS, QOS_BIT = 3, VLS_FOR_ONE_LEVEL = 4 };

struct site {
    unsigned position[TORUS_AXES];
    unsigned reach[TORUS_DIRECTIONS]; /* the hops before a gap, up to the radix */
};

struct torus {
    const struct engine_job *job;
    const struct grid *grid;
    struct site *sites; /* by switch */
    uint8_t *turns;     /* by endport: its place in the round of its switch's ports */
    unsigned vls;
};

/* On a ring of two, a link leads both ways. */
static bool leads(const struct torus *torus, uint32_t channel, unsigned direction)
{
    const struct channel *ends = &torus->job->graph->channels[channel];
    const struct grid *grid = torus->grid;
    return grid_step(grid, grid->cells[ends->from], direction) == grid->cells[ends->to];
}

static uint32_t first_link(const struct torus *torus, uint32_t at, unsigned direction)
{
    FOR_EACH_OUTPUT(channel, torus->job->graph, at)
        if (leads(torus, channel, direction))
            return channel;
    return NO_INDEX;
}

static void survey(struct torus *torus)
{
    const struct graph *graph = torus->job->graph;
    uint32_t *next = NEW_ARRAY(uint32_t, graph->switch_count);
    for (unsigned direction = 0; direction < TORUS_DIRECTIONS; direction++) {
        unsigned axis = direction / 2, radix = torus->grid->file->radix[axis];
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            uint32_t link = first_link(torus, at, direction);
            next[at] = link == NO_INDEX ? NO_INDEX : graph->channels[link].to;
        }
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            struct site *site = &torus->sites[at];
            site->position[axis] = grid_position(torus->grid, torus->grid->cells[at], axis);
            for (uint32_t on = next[at]; on != NO_INDEX && site->reach[direction] < radix;
                 on = next[on])
                site->reach[direction]++;
        }
    }
    free(next);
}

/* Half way round, a path keeps away from the dateline. */
static bool crosses_dateline(const struct torus *torus, unsigned axis, unsigned from, unsigned to)
{
    const struct torus_file *file = torus->grid->file;
    return !file->is_open[axis] && 2 * (MAX(from, to) - MIN(from, to)) > file->radix[axis];
}

static unsigned hops_round(const struct torus *torus, unsigned direction, unsigned from,
                           unsigned to)
{
    unsigned radix = torus->grid->file->radix[direction / 2];
    return (direction % 2 ? from + radix - to : to + radix - from) % radix;
}

/* The direction in which `at` sends traffic for `target`, or NO_DIRECTION if there is no way. */
static unsigned direction_to(const struct torus *torus, uint32_t at, uint32_t target)
{
    const struct grid *grid = torus->grid;
    const struct site *site = &torus->sites[at];
    bool turns_early = false;
    for (unsigned axis = 0; axis < TORUS_AXES; axis++) {
        unsigned from = site->position[axis], to = torus->sites[target].position[axis];
        if (from == to)
            continue;
        unsigned best = 2 * axis + ((to < from) != crosses_dateline(torus, axis, from, to));
        if (turns_early)
            return site->reach[best] ? best : site->reach[best ^ 1] ? best ^ 1 : NO_DIRECTION;
        bool is_missing = grid->switches[grid_move(grid, grid->cells[at], axis, to)] == NO_INDEX;
        if (site->reach[best] + is_missing < hops_round(torus, best, from, to))
            best ^= 1;
        unsigned hops = hops_round(torus, best, from, to) - is_missing;
        if (hops)
            return site->reach[best] >= hops ? best : NO_DIRECTION;
        turns_early = true;
    }
    return NO_DIRECTION;
}

static unsigned sl_between(const struct torus *torus, uint32_t at, uint32_t target)
{
    unsigned sl = 0;
    for (unsigned axis = 0; axis < TORUS_AXES; axis++)
        sl |= crosses_dateline(torus, axis, torus->sites[at].position[axis],
                               torus->sites[target].position[axis])
              << axis;
    return sl;
}

/* A port that leads to no switch has the axis TORUS_AXES. */
static unsigned vl_of(const struct torus *torus, unsigned in_axis, unsigned out_axis, unsigned sl)
{
    unsigned level = torus->vls >= 2 * VLS_FOR_ONE_LEVEL ? sl >> QOS_BIT : 0;
    if (out_axis == TORUS_AXES)
        return level;
    bool turns_back = in_axis != TORUS_AXES && in_axis > out_axis;
    return (sl >> out_axis & 1) | turns_back << 1 | level << 2;
}

static uint8_t *new_sl2vl(const struct torus *torus, const struct node *node, const uint8_t *axes)
{
    uint8_t rows[TORUS_AXES + 1][TORUS_AXES + 1][SL2VL_SIZE] = {0};
    for (unsigned in = 0; in <= TORUS_AXES; in++)
        for (unsigned out = 0; out <= TORUS_AXES; out++)
            for (unsigned sl = 0; sl < SL_COUNT; sl++)
                sl2vl_put(rows[in][out], sl, vl_of(torus, in, out, sl));
    uint8_t *sl2vl = shared_new(routes_sl2vl_offset(node, 0, node->port_count + 1), NULL);
    for (unsigned out = 0; out <= node->port_count; out++)
        for (unsigned in = 0; in <= node->port_count; in++)
            memcpy(&sl2vl[routes_sl2vl_offset(node, in, out)], rows[axes[in]][axes[out]],
                   SL2VL_SIZE);
    return sl2vl;
}

static void fill_switch(void *context, unsigned worker, uint32_t at)
{
    (void)worker;
    const struct torus *torus = context;
    const struct graph *graph = torus->job->graph;
    struct switch_routes *own = routes_at(torus->job->routes, graph, at);
    uint8_t ports[TORUS_DIRECTIONS + 1][MAX_PORTS], axes[MAX_PORTS + 1];
    unsigned counts[TORUS_DIRECTIONS + 1] = {0};
    memset(axes, TORUS_AXES, sizeof axes);
    FOR_EACH_OUTPUT(channel, graph, at)
        for (unsigned direction = 0; direction < TORUS_DIRECTIONS; direction++)
            if (leads(torus, channel, direction)) {
                ports[direction][counts[direction]++] = graph->channels[channel].port;
                axes[graph->channels[channel].port] = direction / 2;
            }
    own->sl2vl = new_sl2vl(torus, graph->switches[at].node, axes);

    uint8_t *lft = own->lft, *path_sls = own->path_sls;
    for (uint32_t target = 0; target < graph->switch_count; target++) {
        unsigned direction = direction_to(torus, at, target), sl = sl_between(torus, at, target);
        unsigned count = counts[direction], only = count ? ports[direction][0] : NO_ROUTE;
        const struct endport *endports = graph->endports;
        FOR_EACH_DELIVERY(index, graph, target) {
            unsigned first = endports[index].lid, end = first + endports[index].lid_count;
            unsigned output = target == at ? endports[index].home_port : only;
            for (unsigned lid = first; lid < end; lid++) {
                path_sls[lid] = sl;
                lft[lid] = count > 1 ? ports[direction][(torus->turns[index] + lid - first) % count]
                                     : output;
            }
        }
    }
}

/* Parallel links take the hosts of a switch in turn: first those in port_order, then the rest. */
static void order_ports(struct torus *torus)
{
    const struct graph *graph = torus->job->graph;
    unsigned places[MAX_PORTS + 1] = {0}, count = 0;
    VECTOR_FOR_EACH(port, &torus->grid->file->port_order)
        if (!places[*port])
            places[*port] = ++count;
    for (unsigned port = 0; port <= MAX_PORTS; port++)
        if (!places[port])
            places[port] = ++count;
    for (uint32_t index = 0; index < graph->endport_count; index++)
        FOR_EACH_DELIVERY(other, graph, graph->endports[index].home)
            torus->turns[index] +=
                graph->endports[other].kind == ENDPORT_HOST &&
                places[graph->endports[other].home_port] < places[graph->endports[index].home_port];
}

static unsigned ring_members(const struct grid *grid, uint32_t at, unsigned axis)
{
    unsigned members = 0;
    for (unsigned position = 0; position < grid->file->radix[axis]; position++)
        members += grid->switches[grid_move(grid, grid->cells[at], axis, position)] != NO_INDEX;
    return members;
}

static int check_rings(const struct torus *torus, struct error *error)
{
    const struct graph *graph = torus->job->graph;
    const struct grid *grid = torus->grid;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        for (size_t axis = 0; axis < TORUS_AXES; axis++) {
            const unsigned *reach = &torus->sites[at].reach[2 * axis];
            if (reach[0] + reach[1] + 1 < ring_members(grid, at, axis))
                return error_set(error, EINVAL, "the %c ring of %s is broken in two",
                                 (int)('x' + axis), node_name(graph->switches[at].node).text);
        }
    return 0;
}

/* The switch nearest the middle, among those whose routes need no early turn. */
static uint32_t choose_root(const struct torus *torus)
{
    const struct grid *grid = torus->grid;
    unsigned last = TORUS_AXES - 1;
    while (last && grid->file->radix[last] == 1)
        last--;
    bool *has_gap = NEW_ARRAY(bool, grid->file->radix[last]);
    for (uint32_t cell = 0; cell < grid->cell_count; cell++)
        has_gap[grid_position(grid, cell, last)] |= grid->switches[cell] == NO_INDEX;
    uint64_t best = UINT64_MAX;
    for (uint32_t at = 0; at < torus->job->graph->switch_count; at++) {
        const unsigned *position = torus->sites[at].position;
        uint64_t cost = has_gap[position[last]] ? TORUS_MOST_CELLS : 0;
        for (unsigned axis = 0; axis < TORUS_AXES; axis++)
            cost += abs((int)position[axis] - (int)grid->file->radix[axis] / 2);
        best = MIN(best, cost << 32 | at);
    }
    free(has_gap);
    return best & UINT32_MAX;
}

/* Adds to the tree the switch next to `at` in a direction, unless that is over a dateline. */
static uint32_t branch(const struct torus *torus, uint32_t root, uint32_t at, unsigned direction)
{
    const struct graph *graph = torus->job->graph;
    const struct site *site = &torus->sites[at];
    unsigned axis = direction / 2, radix = torus->grid->file->radix[axis];
    uint32_t link = first_link(torus, at, direction);
    bool is_whole = site->reach[direction] == radix;
    if (link == NO_INDEX || (is_whole && site->position[axis] == (direction % 2 ? 0 : radix - 1)))
        return NO_INDEX;
    const struct channel *channel = &graph->channels[link];
    struct switch_routes *child = routes_at(torus->job->routes, graph, channel->to);
    if (channel->to == root || child->tree_port)
        return NO_INDEX;
    child->tree_port = channel->to_port;
    return channel->to;
}

/*
 * The multicast tree runs out from the root in dimension order. Along a ring that lacks a switch
 * it would close a credit loop with the detours, so a second round joins that ring's switches from
 * the side. A third takes any link, for a torus that has no side.
 */
static void reserve_tree(const struct torus *torus)
{
    const struct graph *graph = torus->job->graph;
    uint32_t *queue = NEW_ARRAY(uint32_t, graph->switch_count + 1), count = 1;
    queue[0] = choose_root(torus);
    for (unsigned pass = 0; pass < 3 * TORUS_AXES; pass++)
        for (uint32_t i = 0; i < count && count < graph->switch_count; i++) {
            unsigned axis = pass % TORUS_AXES;
            bool lacks_switch =
                ring_members(torus->grid, queue[i], axis) < torus->grid->file->radix[axis];
            if (lacks_switch && pass < 2 * TORUS_AXES)
                continue;
            for (unsigned direction = 2 * axis; direction < 2 * axis + 2; direction++) {
                queue[count] = branch(torus, queue[0], queue[i], direction);
                count += queue[count] != NO_INDEX;
            }
        }
    torus->job->routes->has_tree = count == graph->switch_count;
    free(queue);
}

static void fill_tables(struct torus *torus)
{
    const struct engine_job *job = torus->job;
    job->routes->qos_sl_bits = 1 << QOS_BIT;
    order_ports(torus);
    for (uint32_t at = 0; at < job->graph->switch_count; at++)
        path_sls_of(job, at);
    parallel_for(graph_workers(job->graph, job->threads), job->graph->switch_count, fill_switch,
                 torus);
    reserve_tree(torus);
}

static int route(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    const struct torus_file *file = job_files(job)->torus;
    unsigned vls = usable_vls(job);
    if (!file)
        return error_set(error, ENOENT, "it has no torus_config file");
    if (vls < VLS_FOR_ONE_LEVEL)
        return error_set(error, ENOSPC, "it needs %d VLs, but the links have only %u",
                         VLS_FOR_ONE_LEVEL, vls);
    struct grid *grid = grid_new(graph, file, error);
    if (!grid)
        return EINVAL;
    struct torus torus = {job, grid, NEW_ARRAY(struct site, graph->switch_count),
                          NEW_ARRAY(uint8_t, graph->endport_count), vls};
    survey(&torus);
    int code = check_rings(&torus, error);
    if (!code)
        fill_tables(&torus);
    free(torus.sites);
    free(torus.turns);
    grid_free(grid);
    return code;
}

const struct engine torus_engine = {.name = torus_engine_name, .route = route};
