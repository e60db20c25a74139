/*
 * The order in which to write forwarding tables, from what the switches hold (node->lft) to new
 * routes. Writes come in stages. Within a stage they may land in any order, and all must have
 * landed before the next begins. No state on the way has a forwarding loop, or a credit loop on
 * one VL unless one end has, so a plan may be dropped at any point and a new one made.
 *
 *   1. Raise LinearFDBTop, on a live switch after clearing the entries that it uncovers.
 *   2. Clear from each multicast table the ports that plan_keeps_multicast refuses, and wait.
 *   3. while (plan_next_stage(plan)) { while (plan_next_write(plan, &write)) send; wait; }
 *   4. Only now grow multicast onto the new tree, and arm the links that the map showed in Init.
 */
#pragma once

#include "core/map/map.h"

struct plan;

struct lft_write {
    uint32_t node; /* the switch's id in the map */
    uint16_t block;
    uint8_t out_ports[LFT_BLOCK_SIZE];
};

/*
 * `routes` must have been made for `map`, which the plan does not hold on to. map->routes, if any,
 * should still be the routes from before. Nothing is written to a fixed switch. If another has live
 * links to other switches, then before all else its table is emptied if it is unknown, and the
 * blocks with unconfirmed entries are written again as node->lft has them.
 */
struct plan *plan_new(const struct map *map, const struct routes *routes);
void plan_free(struct plan *plan);

/* Whether multicast may leave by this switch port while the plan runs. True towards hosts, and at a
 * fixed switch. */
bool plan_keeps_multicast(const struct plan *plan, struct port_ref port);

/* False once the switches hold the new routes. The first call starts the first stage. */
bool plan_next_stage(struct plan *plan);
/*
 * The stage's next write; false when it has no more. Those that end a break in a route to a host
 * come first, and switches take turns.
 */
bool plan_next_write(struct plan *plan, struct lft_write *write);

/* How many entries that carried traffic between hosts the stages so far have had to end. */
uint64_t plan_interrupted(const struct plan *plan);
