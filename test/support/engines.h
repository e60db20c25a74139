/* Routing with a named engine in unit tests. */
#pragma once

#include "core/map/from_fabric.h"
#include "routing/verify.h"
#include "test/support/policies.h"
#include "test/support/routed.h"
#include "test/support/unit.h"

/* Routes a fabric under weftsm's flags. The routes are NULL, with a message, if no engine can. */
static inline struct routed try_routing(const struct fabric *fabric, const char *const *flags,
                                        struct error *error)
{
    const struct policy *policy = must_load(flags);
    struct map *map = map_from_fabric(fabric, policy->options.lmc);
    struct routes *routes =
        routes_compute(&(struct routes_request){map, policy, policy->options.threads}, error);
    shared_unref(policy);
    return (struct routed){map, graph_build(map), routes};
}

/* The first engine must succeed. */
static inline struct routed must_route(const struct fabric *fabric, const char *const *flags)
{
    struct error error;
    struct routed routed = try_routing(fabric, flags, &error);
    if (!routed.routes || routed.routes->passed_over)
        fail_msg("%s", routed.routes ? routed.routes->passed_over : error.text);
    return routed;
}

/* The first engine must give way to auto, for this reason. */
static inline void assert_passed_over(const struct fabric *fabric, const char *const *flags,
                                      const char *reason)
{
    struct routed routed = try_routing(fabric, flags, NULL);
    assert_string_equal(routed.routes->engine, "auto");
    assert_mentions(routed.routes->passed_over, reason);
    routed_free(&routed);
}

static inline struct fabric_node *node_named(const struct fabric *fabric, const char *name)
{
    uint32_t index = fabric_find_node(fabric, name);
    assert_int_not_equal(index, FABRIC_NO_NODE);
    return &fabric->nodes.items[index];
}

/* For printf's %#lx. */
static inline unsigned long guid_of(const struct fabric *fabric, const char *name)
{
    return node_named(fabric, name)->guid;
}

static inline const struct node *mapped(const struct routed *routed, const struct fabric *fabric,
                                        const char *name)
{
    return map_find_node(routed->map, guid_of(fabric, name));
}

static inline unsigned lid_of(const struct node *node)
{
    return node->ports[node_endport(node, 1)].lid;
}

/* The port by which one node forwards to another's base LID. */
static inline unsigned output_toward(const struct routed *routed, const struct fabric *fabric,
                                     const char *from, const char *to)
{
    return routes_lft(routed->routes,
                      mapped(routed, fabric, from))[lid_of(mapped(routed, fabric, to))];
}

static inline bool same_block(const uint8_t *a, const uint8_t *b)
{
    return shared_size(a) == shared_size(b) && (!a || memcmp(a, b, shared_size(a)) == 0);
}

static inline bool same_tables(const struct routed *a, const struct routed *b)
{
    for (uint32_t at = 0; at < a->graph->switch_count; at++) {
        const struct switch_routes *left = routes_at(a->routes, a->graph, at);
        const struct switch_routes *right = routes_at(b->routes, b->graph, at);
        if (!same_block(left->lft, right->lft) || !same_block(left->path_sls, right->path_sls))
            return false;
    }
    return true;
}
