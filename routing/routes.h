/*
 * A routing: what every switch should forward where. It is a shared block that never changes once
 * a map points to it, and each of its tables is a shared block too, so a repair copies only the
 * tables that it changes. It is keyed by node ids and port numbers, and so outlives its graph.
 */
#pragma once

#include <stdatomic.h>

#include "core/base/error.h"
#include "core/base/warnings.h"
#include "routing/graph.h"

struct switch_routes {
    uint64_t guid;      /* 0 if this id is no routed switch. Tells a reused id from the old node */
    uint8_t tree_port;  /* toward the root of the reserved spanning tree; 0 at the root */
    bool is_fixed;      /* `lft` is what the switch holds, and is not to be written */
    bool has_dead_ends; /* some entry for a LID in use neither delivers nor leads to a switch */

    /* Shared blocks. */
    uint8_t *lft; /* the output port for each LID, in whole blocks filled with NO_ROUTE */
    uint8_t *unconfirmed_lft; /* if fixed: what each entry may hold instead; else NULL */
    uint64_t *turns;   /* in use or reserved, as turns_store keeps them; NULL when SLs are used */
    uint8_t *path_sls; /* by DLID, for traffic that starts at this switch; NULL for all SL 0 */
    uint8_t *sl2vl;    /* see routes_sl2vl; NULL maps each SL to the VL of the same number */
};

struct routes {
    char engine[24];
    bool uses_sls;       /* the SLs of paths, and the SL2VL tables, are part of the routing */
    uint8_t qos_sl_bits; /* with uses_sls: the bits of a path's SL that are left to QoS */
    bool has_tree;       /* the tree_ports span the switches, and their turns add no credit loop */

    /* Shared blocks, or NULL. */
    uint64_t *roots;      /* the GUIDs of the switches that the engine took as roots */
    uint16_t *host_order; /* base LIDs, in the order in which shifts do not contend on a tree */
    uint16_t *leaders;    /* by LID: the one that it follows (live/followers.h); a copy has none */
    char *passed_over; /* lines of text: the engines that were tried first, and why they failed */
    char *credit_loop; /* as text, if the tables have one */
    const struct upkeep *upkeep; /* what repair remembers; a copy has none */

    uint32_t node_limit;
    struct switch_routes switches[]; /* by node id */
};

struct routes_request {
    const struct map *map;
    const struct policy *policy; /* NULL for the defaults */
    unsigned threads;            /* 0 counts as 1. The result does not depend on it */
    const atomic_bool *cancel;   /* may be NULL. Once set it must stay set until the call ends */
    struct warnings *warnings;   /* may be NULL */
};

/*
 * Tries the policy's engines in turn, and returns the first routing that passes the verifier, or
 * NULL if there is none or the request was cancelled. Free it with shared_unref.
 */
struct routes *routes_compute(const struct routes_request *request, struct error *error);

/* A routing with room for ids below the limit, and no switches yet. */
struct routes *routes_new_empty(uint32_t node_limit);
/* Tables for the switches of the graph, with no route in them yet. */
struct routes *routes_new(const struct graph *graph);
/* The same on several threads: the page faults of large tables cost as much as filling them. */
struct routes *routes_new_in_parallel(const struct graph *graph, unsigned threads);
/* The tables that the graph's switches were found to hold. They may be short or NULL. */
struct routes *routes_from_switches(const struct graph *graph);
/* An editable copy for the switches of a later graph. It shares every table; new switches have
 * none. */
struct routes *routes_copy(const struct routes *routes, const struct graph *graph);

/* The editable routing's own copy of a switch's table, resized to the graph's lid_limit. */
uint8_t *routes_edit_lft(struct routes *routes, const struct graph *graph, uint32_t at);
/* Gives a switch that has nothing yet all that it has in another routing. */
void routes_share_switch(struct switch_routes *own, const struct switch_routes *other);
/* Replaces one of the texts of an editable routing. `text` may be NULL. */
void routes_set_text(char **field, const char *text);

/* NULL if the node is not one of the routed switches. `routes` may be NULL. */
static inline const struct switch_routes *routes_switch(const struct routes *routes,
                                                        const struct node *node)
{
    return routes && node->id < routes->node_limit && routes->switches[node->id].guid == node->guid
               ? &routes->switches[node->id]
               : NULL;
}

/* The same for a switch of a graph, which may be detached. */
static inline const struct switch_routes *routes_of(const struct routes *routes,
                                                    const struct graph *graph, uint32_t at)
{
    const struct graph_switch *here = &graph->switches[at];
    return routes && here->id < routes->node_limit && routes->switches[here->id].guid == here->guid
               ? &routes->switches[here->id]
               : NULL;
}

/* The shared block that a switch's LFT should equal, or NULL. */
static inline const uint8_t *routes_lft(const struct routes *routes, const struct node *node)
{
    const struct switch_routes *own = routes_switch(routes, node);
    return own ? own->lft : NULL;
}

/* For a routing that was made or copied for this graph: the entry of switch `at`. */
static inline struct switch_routes *routes_at(struct routes *routes, const struct graph *graph,
                                              uint32_t at)
{
    return &routes->switches[graph->switches[at].id];
}

/* The SL that traffic from an endport to a LID must use; 0 unless the routing uses SLs. */
uint8_t routes_path_sl(const struct routes *routes, const struct map *map, struct port_ref source,
                       unsigned dlid);

/* Where a switch's `sl2vl` block keeps the SL2VL_SIZE bytes, in wire form, for a pair of ports. */
static inline size_t routes_sl2vl_offset(const struct node *node, unsigned in, unsigned out)
{
    return ((size_t)out * (node->port_count + 1) + in) * SL2VL_SIZE;
}

/* Those bytes, or NULL if the routing does not use SLs and so leaves the table to QoS. */
const uint8_t *routes_sl2vl(const struct routes *routes, const struct node *node, unsigned in,
                            unsigned out);
