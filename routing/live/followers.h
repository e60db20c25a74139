/*
 * The LID of a virtual port is a follower: it leaves every switch by the same port as its leader,
 * the base LID of the physical port. To the rest of routing it is a LID that nobody owns. A copy of
 * a route makes no turn that the route does not, so followers add no credit loop.
 *
 * A fixed switch may hold another entry for a follower than for its leader. That LID is a stray,
 * and is repaired like any other until the switch can be written again.
 */
#pragma once

#include "routing/routes.h"

/* Has the graph own the strays of its map. */
void followers_own_strays(struct graph *graph);

/* Copies the leaders' entries in an editable routing for this map. */
void followers_copy_entries(struct routes *routes, const struct map *map);
/* The same for any routing with upkeep, or NULL, whose reference it takes over. */
const struct routes *routes_with_followers(const struct routes *routes, const struct map *map);

/* The endport to which the routes deliver a LID, its own or a follower; or NULL. */
static inline const struct endport *routes_destination(const struct routes *routes,
                                                       const struct graph *graph, unsigned lid)
{
    const struct endport *owner = graph_owner(graph, lid);
    if (owner || !routes->leaders || lid >= shared_size(routes->leaders) / sizeof *routes->leaders)
        return owner;
    return graph_owner(graph, routes->leaders[lid]);
}
