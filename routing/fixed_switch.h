/*
 * A fixed switch (node->lft_is_fixed) forwards, but cannot be written. Its unicast and multicast
 * tables are a given part of the routing problem. These functions say what those tables do.
 */
#pragma once

#include "core/map/map.h"

bool map_has_fixed_switch(const struct map *map);

/* The highest LID that it surely forwards: LinearFDBTop hides the entries above. */
unsigned fixed_switch_top(const struct node *node);

/* Whether it surely sends all the LIDs of an endport to `port`. An unknown table is taken to. */
bool fixed_switch_delivers(const struct node *node, const struct port *endport, unsigned port);

/* Whether multicast leaves by a port. An unknown table is taken to follow map->routes. */
bool fixed_switch_floods(const struct map *map, const struct node *node, unsigned port);
/* Whether it leaves for any other switch, over a link that carries traffic. */
bool fixed_switch_floods_switches(const struct map *map, const struct node *node);

/* Whether unicast or multicast may leave by a port. */
bool fixed_switch_uses(const struct map *map, const struct node *node, unsigned port);
