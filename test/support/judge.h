/*
 * Judges the tables in a map (node->lft) by following them. It shares no code with routing.
 * An entry that differs in node->unconfirmed_lft must pass with either value.
 */
#pragma once

#include "core/map/map.h"

/* Whether a packet for the LID that starts at this switch reaches its owner over Active links. */
bool judge_delivers(const struct map *map, const struct node *from, unsigned lid);

/*
 * Whether the entries of all LIDs, owned or not, together with multicast between the ports that
 * `floods` accepts, make a cycle of dependencies among Active links. A forwarding loop is one too.
 */
bool judge_finds_loop(const struct map *map,
                      bool (*floods)(const void *context, const struct node *node, unsigned port),
                      const void *context);
