/*
 * The part of a map that routes can use, in flat arrays: the usable links, and the endports with
 * a LID, of the component that holds the SM's port. Switches are in GUID order, and channels and
 * endports by switch and then by port, so nothing depends on node ids or on discovery order.
 * A graph is immutable, and borrows its map until it is detached.
 */
#pragma once

#include "core/map/map.h"

/* No switch, channel or endport. */
#define NO_INDEX UINT32_MAX

/* One direction of a cable between two different switches. A looped cable has no channel. */
struct channel {
    uint32_t from, to; /* switches */
    uint32_t reverse;  /* the other direction */
    uint32_t mbps;
    uint8_t port, to_port;
};

enum endport_kind {
    ENDPORT_SWITCH,      /* port 0 */
    ENDPORT_HOST,        /* a port of an adapter or a router: the only kind that counts as load */
    ENDPORT_AGGREGATION, /* the adapter inside a switch that does in-network reductions */
};

struct endport {
    uint64_t guid;
    struct port_ref ref;
    uint32_t home; /* the switch that delivers to it; NO_INDEX in a subnet with no switch */
    uint32_t mbps; /* of its cable; 0 for a switch */
    uint16_t lid, lid_count;
    uint8_t home_port; /* the output port by which that switch delivers */
    uint8_t kind;      /* enum endport_kind */
};

struct graph_switch {
    const struct node *node; /* NULL once the graph is detached */
    uint64_t guid;
    uint32_t id;
    uint32_t first_channel, channel_count; /* those that leave it */
    uint32_t first_endport, endport_count; /* those that it delivers to, its own first */
    uint32_t host_count;
    uint32_t first_port; /* in port_channels */
    uint8_t port_count;
    bool is_fixed;        /* see fixed_switch.h */
    bool has_silent_port; /* see port_is_silent */
};

struct graph {
    const struct map *map; /* NULL once the graph is detached */
    struct graph_switch *switches;
    struct channel *channels;
    struct endport *endports;
    uint32_t switch_count, channel_count, endport_count, host_count;
    uint32_t fixed_count;   /* of switches */
    uint32_t cut_off_hosts; /* left out because their fixed switch does not deliver to them */
    uint32_t node_limit;
    uint32_t lid_limit; /* above every LID, and a whole number of LFT blocks */

    uint32_t *lid_endports;  /* by LID, below lid_limit: its owner, or NO_INDEX */
    uint32_t *node_switches; /* by node id, below node_limit: a switch, or NO_INDEX */
    uint32_t *port_channels; /* see graph_channel_at */
};

struct graph *graph_build(const struct map *map);
void graph_free(struct graph *graph);
/* Drops the pointers into the map, so that the graph may outlive it. */
void graph_detach(struct graph *graph);
/* Whether two graphs have the same switches, links and endports, under the same ids. */
bool graph_equals(const struct graph *a, const struct graph *b);

/* Whether an adapter is the one inside a switch that does in-network reductions. */
bool node_is_aggregation(const struct node *node);
/* The same for any node with one port. */
bool device_is_aggregation(const char *description, uint32_t vendor, uint32_t device);

/* The link carries traffic to a device that the map lacks, since it does not answer. */
static inline bool port_is_silent(const struct port *port)
{
    return port->exclusion == EXCLUDED_SILENT_PEER && port->state >= PORT_ARMED && !port->peer.node;
}

/* The switch with a node id, or NO_INDEX. Any number is safe. */
static inline uint32_t graph_switch_with_id(const struct graph *graph, uint32_t id)
{
    return id < graph->node_limit ? graph->node_switches[id] : NO_INDEX;
}

/* The endport that owns a LID, or NULL. Any number is safe. */
static inline const struct endport *graph_owner(const struct graph *graph, unsigned lid)
{
    return lid < graph->lid_limit && graph->lid_endports[lid] != NO_INDEX
               ? &graph->endports[graph->lid_endports[lid]]
               : NULL;
}

/* The channel that leaves a switch by a port, or NO_INDEX. Any number is safe, NO_ROUTE too. */
static inline uint32_t graph_channel_at(const struct graph *graph, uint32_t at, unsigned port)
{
    const struct graph_switch *here = &graph->switches[at];
    return port <= here->port_count ? graph->port_channels[here->first_port + port] : NO_INDEX;
}

/* The position of a channel among those that leave its switch. */
static inline unsigned graph_output_index(const struct graph *graph, uint32_t channel)
{
    return channel - graph->switches[graph->channels[channel].from].first_channel;
}

/*
 * A breadth-first search from `count` different switches, which `order` holds on entry. Fills
 * `order` with all the switches, nearest first, and `hops` with the distance of each.
 */
void graph_search(const struct graph *graph, uint32_t *order, uint32_t count, uint32_t *hops);

/* By switch, for the caller to free: its distance from the nearest switch with hosts. */
uint32_t *graph_heights(const struct graph *graph);

/* How many of `threads` are worth starting for work that visits every table entry: at least 1. */
unsigned graph_workers(const struct graph *graph, unsigned threads);

/* Each declares its loop variable: the index of a channel that leaves switch `at`, or of an
 * endport that it delivers to. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_OUTPUT(index, graph, at)                                                          \
    for (uint32_t index = (graph)->switches[at].first_channel,                                     \
                  index##_end = index + (graph)->switches[at].channel_count;                       \
         index < index##_end; index++)
#define FOR_EACH_DELIVERY(index, graph, at)                                                        \
    for (uint32_t index = (graph)->switches[at].first_endport,                                     \
                  index##_end = index + (graph)->switches[at].endport_count;                       \
         index < index##_end; index++)
/* NOLINTEND(bugprone-macro-parentheses) */
