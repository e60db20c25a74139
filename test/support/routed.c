#include "test/support/routed.h"

#include "core/base/random.h"
#include "core/map/from_fabric.h"
#include "routing/live/rehearsal.h"
#include "test/support/unit.h"

struct fabric *load_fabric(const char *source, double cut_percent, uint64_t seed)
{
    struct fabric_variation variation = {cut_percent, seed != 0, seed};
    struct error error;
    struct fabric *fabric = fabric_load(source, &variation, &error);
    if (!fabric)
        fail_msg("%s", error.text);
    return fabric;
}

static uint32_t add_node(struct fabric *fabric, uint64_t *seed, enum node_type type, unsigned ports,
                         const char *description)
{
    return fabric_add_node(fabric, type, random_next(seed) << 8 | UINT64_C(1) << 63, ports,
                           description);
}

/* 0 if the node has none but `taken`. */
static unsigned free_port(const struct fabric_node *node, uint64_t *seed, unsigned taken)
{
    unsigned start = random_below(seed, node->port_count);
    for (unsigned i = 0; i < node->port_count; i++) {
        unsigned port = (start + i) % node->port_count + 1;
        if (node->ports[port].peer == FABRIC_NO_NODE && port != taken)
            return port;
    }
    return 0;
}

static void plug(struct fabric *fabric, uint64_t *seed, uint32_t a, uint32_t b)
{
    unsigned a_port = free_port(&fabric->nodes.items[a], seed, 0);
    unsigned b_port = free_port(&fabric->nodes.items[b], seed, a == b ? a_port : 0);
    struct link_rate rate = {4, SPEED_HDR};
    if (random_below(seed, 8) == 0)
        rate = (struct link_rate){random_below(seed, 2) ? 1 : 4, random_below(seed, SPEED_NDR)};
    if (a_port && b_port)
        fabric_connect(fabric, a, a_port, b, b_port, rate);
}

struct fabric *tangled_fabric(uint64_t seed, uint32_t most_switches)
{
    struct fabric *fabric = fabric_new();
    uint32_t count = 1 + random_below(&seed, most_switches);
    /* If layered, most cables join an odd switch to an even one, and most hosts are on the even. */
    bool layered = random_below(&seed, 2), dense = count < 6 && random_below(&seed, 2);
    for (uint32_t at = 0; at < count; at++) {
        add_node(fabric, &seed, NODE_SWITCH, dense ? MAX_PORTS : count + 24, "switch");
        if (at)
            plug(fabric, &seed, at, random_below(&seed, 2) ? at - 1 : random_below(&seed, at));
    }
    for (uint32_t extra = random_below(&seed, count * (dense ? 100 : 6)); extra > 0; extra--) {
        uint32_t a = random_below(&seed, count), b = random_below(&seed, count);
        if (!layered || (a + b) % 2 || random_below(&seed, 16) == 0)
            plug(fabric, &seed, a, b);
    }
    for (uint32_t hosts = random_below(&seed, count * 4); hosts > 0; hosts--) {
        unsigned kind = random_below(&seed, 10), ports = kind == 0 ? 2 : 1;
        uint32_t host = add_node(fabric, &seed, kind == 1 ? NODE_ROUTER : NODE_CA, ports,
                                 kind == 2 ? "Mellanox Technologies Aggregation Node" : "host");
        while (ports--)
            plug(fabric, &seed, host,
                 random_below(&seed, count) & (layered && kind != 3 ? ~1U : ~0U));
    }
    fabric->origin = 0;
    return fabric;
}

struct routed route_map(struct map *map)
{
    struct error error;
    struct routes *routes = routes_compute(&(struct routes_request){.map = map}, &error);
    if (!routes)
        fail_msg("%s", error.text);
    return (struct routed){map, graph_build(map), routes};
}

struct routed route_fabric(struct fabric *fabric, unsigned lmc)
{
    struct map *map = map_from_fabric(fabric, lmc);
    fabric_free(fabric);
    return route_map(map);
}

struct map *written_map(struct fabric *fabric)
{
    struct change change;
    const struct map *bare = map_from_fabric(fabric, 0);
    const struct routes *routes =
        routes_update(&(struct reroute_request){.map = bare}, &change, NULL);
    struct map *map = rehearsal_map_holding(bare, routes);
    shared_unref(routes);
    shared_unref(bare);
    fabric_free(fabric);
    return map;
}

void routed_free(struct routed *routed)
{
    shared_unref(routed->routes);
    graph_free(routed->graph);
    shared_unref(routed->map);
}

uint32_t routed_path(const struct routed *routed, uint32_t at, unsigned lid, uint32_t *channels)
{
    const struct graph *graph = routed->graph;
    uint32_t length = 0;
    while (length < graph->switch_count) {
        uint32_t channel =
            graph_channel_at(graph, at, routes_at(routed->routes, graph, at)->lft[lid]);
        if (channel == NO_INDEX)
            break;
        channels[length++] = channel;
        at = graph->channels[channel].to;
    }
    return length;
}
