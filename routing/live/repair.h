/*
 * Tables under repair. Whoever finds an entry broken makes a hole of it. Once there is a guard and
 * a spanning tree, the holes are filled, one LID at a time.
 *
 * The entries of a LID that nobody owns stay, so that a host that returns costs no writes. They
 * count as routes in all that concerns credit loops.
 *
 * The entry of a fixed switch cannot change. A hole in it only says that it must be looked at: its
 * turns may be new, and its route may be broken.
 */
#pragma once

#include "core/base/vector.h"
#include "routing/live/guard.h"
#include "routing/live/live.h"
#include "routing/switch_tables.h"

struct hole {
    uint32_t lid, at;
};

struct repair {
    const struct reroute_request *request;
    const struct graph *graph;
    struct routes *routes;
    struct switch_table *tables; /* each of table_size entries */
    uint32_t table_size;
    float *loads; /* by channel */

    VECTOR(struct hole) holes;
    bool *is_suspect; /* by LID: any of its entries may be wrong */

    struct guard *guard; /* NULL for routes that one VL does not keep free of credit loops anyway */
    const struct turns *spared; /* if not NULL, the guard takes only these turns as in use */
    uint32_t junction;          /* a switch at which no turn counts as stale, or NO_INDEX */
    uint32_t *parents; /* by switch: its channel toward the root of the tree; NO_INDEX there */
    unsigned variant;  /* 0 rejoins the tree near its root; each other number in its own way */
    bool widened;      /* a working route had to move */
    bool avoids_fixed; /* routes pass through a fixed switch only if they have no other way */

    uint64_t unreachable, blocked; /* as in struct upkeep */
};

/* Borrows the graph and an editable routing for it, whose tables grow to `table_size` at least. */
void repair_init(struct repair *repair, const struct reroute_request *request,
                 const struct graph *graph, struct routes *routes, uint32_t table_size);
void repair_destroy(struct repair *repair);

/* Replaces the guard by one that takes over `turns`. False, and no guard, if they have a cycle. */
bool repair_guard(struct repair *repair, struct turns *turns, const uint32_t *order);
/* Has the guard take only these turns as in use, with those that no write can end; or NULL. */
void repair_spare(struct repair *repair, const struct turns *turns);
/* The turns that the tables have, for the caller to free. */
struct turns *repair_find_turns(const struct repair *repair);

/* Leaves the entry of a fixed switch as it is. */
void repair_set(struct repair *repair, uint32_t at, unsigned lid, uint8_t port);
void repair_make_hole(struct repair *repair, uint32_t at, unsigned lid);
/* Makes holes of all the entries that leave by a port. */
void repair_close_port(struct repair *repair, uint32_t at, uint8_t port);
/* The same for each port whose cable to a switch is no channel, being looped or drained. */
void repair_close_idle_links(struct repair *repair);
/* The same for the entries of a switch that lead nowhere. */
void repair_close_dead_ends(struct repair *repair, uint32_t at);
/*
 * Gives the guard these turns, and makes holes of the entries that take one that it refuses. Once
 * its searches have looked at `patience` turns, all that it lacks are refused.
 */
void repair_admit(struct repair *repair, const struct turns *turns, uint64_t patience);

/* Keeps the parents in the routing, as its tree ports. */
void repair_store_tree(struct repair *repair);
/* Keeps them as a reserved tree, together with the guard's turns. */
void repair_store(struct repair *repair);

static inline bool repair_is_fixed(const struct repair *repair, uint32_t at)
{
    return repair->graph->fixed_count && repair->graph->switches[at].is_fixed;
}
