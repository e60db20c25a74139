/*
 * A multicast group's tree: the part of the routes' spanning tree that joins its members. Every
 * turn of the spanning tree is reserved, so any mix of such trees is free of loops.
 */
#pragma once

#include "core/base/vector.h"
#include "core/map/map.h"

enum { MULTICAST_POSITIONS = MAX_PORTS / MFT_POSITION_PORTS + 1 };

struct tree_switch {
    uint32_t node;                       /* its id in the map */
    uint16_t masks[MULTICAST_POSITIONS]; /* as in the MFT: bit b of position p is port 16p + b */
};

typedef VECTOR(struct tree_switch) tree_switches;

/* Working space for any number of groups, on one thread. The map must outlive it. */
struct group_tree;

struct group_tree *group_tree_new(const struct map *map, const struct routes *routes);
void group_tree_free(struct group_tree *tree);

/*
 * The switches that forward for these endports, in no useful order, valid until the next call.
 * Members may repeat, and those that the routes do not reach are left out. One member needs none.
 */
const tree_switches *group_tree_join(struct group_tree *tree, const struct port_ref *members,
                                     size_t count);
