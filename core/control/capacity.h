/* How much of the fabric's capacity would remain without a link or a switch. */
#pragma once

#include "core/map/map.h"

/*
 * Of the part of the fabric that would be worst off, among those that the loss touches. In a tree a
 * part is a leaf, or all below a tier that is connected, such as a pod; its capacity is the rate of
 * its links upward. Otherwise it is a switch, with all its links to others.
 */
struct capacity {
    double share;     /* of what it would have with every cable sound; 1 if no part is touched */
    bool is_reduced;  /* the loss takes something that is in use now */
    uint32_t example; /* a switch of that part, or NO_NODE */
    unsigned leaves;  /* in that part; 0 if the fabric is no tree */
};

/* `map` should have the lost cables too. Port 0 stands for the whole switch. */
struct capacity capacity_without(const struct map *map, struct port_ref target);

struct sentence {
    char text[256];
};

/* As in: 75% of the uplink capacity of "leaf1" (0x...) */
struct sentence capacity_text(const struct map *map, const struct capacity *capacity);
