/* Fabrics for the tests of routing, with their maps, graphs and routes. Failures fail the test. */
#pragma once

#include "core/fabric/fabric.h"
#include "routing/routes.h"

struct routed {
    struct map *map;
    struct graph *graph;
    struct routes *routes; /* from the default engine */
};

/* A shape or a file. A seed other than 0 shuffles the GUIDs and ports. */
struct fabric *load_fabric(const char *source, double cut_percent, uint64_t seed);

/*
 * A connected fabric such as nobody would build: parallel and looped cables, mixed rates, switches
 * with no hosts or very many links, adapters with two ports, routers and aggregation nodes.
 */
struct fabric *tangled_fabric(uint64_t seed, uint32_t most_switches);

/* Both take over their argument. */
struct routed route_map(struct map *map);
struct routed route_fabric(struct fabric *fabric, unsigned lmc);
/* The map once the switches hold the routes of a cold start. It takes over the fabric. */
struct map *written_map(struct fabric *fabric);
void routed_free(struct routed *routed);

/* The channels from a switch toward a LID, up to one for each switch. Returns how many. */
uint32_t routed_path(const struct routed *routed, uint32_t at, unsigned lid, uint32_t *channels);
