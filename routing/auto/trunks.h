/*
 * A trunk is the path from the top of a tree down to one LID, on which all the routes to that LID
 * gather. Where each trunk has its links to itself, traffic on its way down never contends.
 *
 * In an imperfect tree a switch may have more trunks than its links can share evenly. Those that
 * are left over stop there, and the routes to them spread over all the links above.
 */
#pragma once

#include "core/base/vector.h"
#include "routing/auto/distances.h"
#include "routing/levels.h"

struct trunk {
    uint16_t lid, home, top; /* the last two are switches, of which there are fewer than LIDs */
    bool is_spread;          /* it stops short of the top of the tree */
};

struct trunk_link {
    uint32_t channel;
    uint16_t lid;
};

struct trunks {
    /* The LIDs of hosts, by LMC offset and then across the tree; after them all the other LIDs. */
    VECTOR(struct trunk) lids;
    VECTOR(struct trunk_link) links;

    /* For spreading routes evenly, whatever the GUIDs and ports. */
    uint8_t *up_outputs; /* for each switch from its first_channel on, in one order everywhere */
    uint8_t *up_counts;  /* by switch */
    uint32_t *places;    /* by switch: like switches of one branch have consecutive numbers */
};

struct trunks *trunks_plan(const struct levels *levels, const struct distances *distances);
void trunks_free(struct trunks *trunks);
