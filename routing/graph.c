/*
 * Every repair builds a graph, and a large map does not fit in the cache. So the ports of each
 * switch are read once, in order, into a compact list of cables, and the rest works on that.
 */
#include "routing/graph.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/bitset.h"
#include "core/base/parallel.h"
#include "core/base/vector.h"
#include "core/wire/field.h"
#include "routing/fixed_switch.h"

enum { AGGREGATION_DEVICE_FAMILY = 0xcf };

/* A switch port that is fit for use at its own end; otherwise all zeros. */
struct cable {
    struct port_ref peer;
    struct link_rate rate;
};

struct survey {
    const struct map *map;
    uint32_t *first_cable;                /* by node id; NO_INDEX for anything but a switch */
    struct cable *cables;                 /* by port, from each switch's first */
    uint64_t *in_use, *with_silent_ports; /* sets of the node ids of switches */
    VECTOR(uint32_t) fixed;               /* those in use that are fixed */
    uint32_t cable_count, switch_count;
};

static uint32_t *new_indices(size_t count)
{
    return memset(NEW_ARRAY(uint32_t, count), 0xff, count * sizeof(uint32_t));
}

static struct cable *cable_at(const struct survey *survey, struct port_ref end)
{
    return &survey->cables[survey->first_cable[end.node] + end.port];
}

static struct cable cable_of(const struct port *port)
{
    return (struct cable){port->peer, port->rate};
}

static void survey_ports(struct survey *survey, const struct node *node)
{
    struct cable *cables = cable_at(survey, port_ref(node->id, 0));
    /* Nobody will arm the links of a switch that is meant to be out of use. */
    enum port_state least_state = node->ports[0].exclusion ? PORT_ARMED : PORT_INIT;
    bitset_add(survey->in_use, node->id);
    FOR_EACH_PORT(number, node) {
        const struct port *port = &node->ports[number];
        if (port->state >= least_state && !port->exclusion)
            cables[number] = cable_of(port);
        else if (port_is_silent(port))
            bitset_add(survey->with_silent_ports, node->id);
    }
    if (node->lft_is_fixed)
        VECTOR_PUSH(&survey->fixed, node->id);
}

/* Traffic cannot be taken off a link or a switch that a fixed switch sends to, so they stay in use.
 */
static void keep_in_use(struct survey *survey, const struct node *node, unsigned number)
{
    const struct port *near = &node->ports[number], *far = map_port(survey->map, near->peer);
    const struct node *peer = map_node(survey->map, near->peer.node);
    bool is_peer_in_use = bitset_has(survey->in_use, peer->id);
    if ((is_peer_in_use && !near->exclusion && !far->exclusion) ||
        (!is_peer_in_use && exclusion_bars_writes(peer->ports[0].exclusion)) ||
        !fixed_switch_uses(survey->map, node, number))
        return;
    if (!is_peer_in_use)
        survey_ports(survey, peer);
    *cable_at(survey, port_ref(node->id, number)) = cable_of(near);
    *cable_at(survey, near->peer) = cable_of(far);
}

/* Its new links cannot be armed. */
static void survey_fixed_switch(struct survey *survey, const struct node *node)
{
    FOR_EACH_PORT(number, node) {
        const struct port *near = &node->ports[number], *far = map_port(survey->map, near->peer);
        if (!far || survey->map->types[near->peer.node] != NODE_SWITCH)
            continue;
        if (near->state < PORT_ARMED || far->state < PORT_ARMED)
            *cable_at(survey, port_ref(node->id, number)) = (struct cable){0};
        else
            keep_in_use(survey, node, number);
    }
}

/* The multicast that a fixed switch sends must find a tree that expects it. */
static bool is_in_use(const struct map *map, const struct node *node)
{
    return !node->ports[0].exclusion ||
           (node->lft_is_fixed && fixed_switch_floods_switches(map, node));
}

static void survey_switches(struct survey *survey)
{
    const struct map *map = survey->map;
    survey->first_cable = new_indices(map->node_limit);
    FOR_EACH_SWITCH(node, map) {
        survey->first_cable[node->id] = survey->cable_count;
        survey->cable_count += node->port_count + 1;
        survey->switch_count++;
    }
    survey->cables = NEW_ARRAY(struct cable, survey->cable_count);
    survey->in_use = NEW_ARRAY(uint64_t, map->node_limit / 64 + 1);
    survey->with_silent_ports = NEW_ARRAY(uint64_t, map->node_limit / 64 + 1);
    for (uint32_t id = 0; id < map->node_limit; id++)
        if (survey->first_cable[id] != NO_INDEX && is_in_use(map, map->nodes[id]))
            survey_ports(survey, map->nodes[id]);
    for (size_t i = 0; i < survey->fixed.count; i++)
        survey_fixed_switch(survey, map->nodes[survey->fixed.items[i]]);
}

static bool is_switch(const struct survey *survey, uint32_t id)
{
    return survey->first_cable[id] != NO_INDEX;
}

static bool leads_to_switch(const struct survey *survey, const struct cable *cable)
{
    return is_switch(survey, cable->peer.node) && cable_at(survey, cable->peer)->peer.node;
}

static int compare_switches(const void *a, const void *b)
{
    return COMPARE(((const struct graph_switch *)a)->guid, ((const struct graph_switch *)b)->guid);
}

static void add_switch(struct graph *graph, uint32_t id)
{
    if (graph->node_switches[id] != NO_INDEX)
        return;
    graph->node_switches[id] = graph->switch_count;
    const struct node *node = graph->map->nodes[id];
    graph->switches[graph->switch_count++] = (struct graph_switch){.node = node,
                                                                   .guid = node->guid,
                                                                   .id = id,
                                                                   .port_count = node->port_count,
                                                                   .is_fixed = node->lft_is_fixed};
    graph->fixed_count += node->lft_is_fixed;
}

static void find_switches(struct graph *graph, const struct survey *survey, uint32_t first)
{
    add_switch(graph, first);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        const struct cable *cables = cable_at(survey, port_ref(node->id, 0));
        FOR_EACH_PORT(number, node)
            if (graph->node_switches[cables[number].peer.node] == NO_INDEX &&
                leads_to_switch(survey, &cables[number]))
                add_switch(graph, cables[number].peer.node);
    }
    qsort(graph->switches, graph->switch_count, sizeof *graph->switches, compare_switches);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t id = graph->switches[at].id;
        graph->node_switches[id] = at;
        graph->switches[at].first_port = survey->first_cable[id];
        graph->switches[at].has_silent_port = bitset_has(survey->with_silent_ports, id);
    }
}

/* A name map may replace the description, and a topology file may lack the device id. */
bool device_is_aggregation(const char *description, uint32_t vendor, uint32_t device)
{
    static const char name[] = "Mellanox Technologies Aggregation Node";
    return (device >> 8 == AGGREGATION_DEVICE_FAMILY && vendor == VENDOR_MELLANOX) ||
           !strncmp(description, name, sizeof name - 1);
}

bool node_is_aggregation(const struct node *node)
{
    return node->port_count == 1 && device_is_aggregation((const char *)node->raw_description,
                                                          field_get(node->info, IB_NODE_VENDORID_F),
                                                          field_get(node->info, IB_NODE_DEVID_F));
}

static void add_endport(struct graph *graph, struct port_ref ref, uint32_t home, unsigned home_port)
{
    const struct node *node = graph->map->nodes[ref.node];
    const struct port *port = &node->ports[ref.port];
    if (!port->lid)
        return;
    enum endport_kind kind = node->type == NODE_SWITCH   ? ENDPORT_SWITCH
                             : node_is_aggregation(node) ? ENDPORT_AGGREGATION
                                                         : ENDPORT_HOST;
    if (home != NO_INDEX && graph->switches[home].is_fixed &&
        !fixed_switch_delivers(graph->switches[home].node, port, home_port)) {
        graph->cut_off_hosts += kind == ENDPORT_HOST;
        return;
    }
    graph->host_count += kind == ENDPORT_HOST;
    graph->endports[graph->endport_count++] = (struct endport){
        .guid = port->guid,
        .ref = ref,
        .home = home,
        .mbps = kind == ENDPORT_SWITCH ? 0 : link_rate_mbps(port->rate),
        .lid = port->lid,
        .lid_count = 1U << port->lmc,
        .home_port = home_port,
        .kind = kind,
    };
}

static void add_ports(struct graph *graph, const struct survey *survey, uint32_t at)
{
    struct graph_switch *here = &graph->switches[at];
    uint32_t hosts_before = graph->host_count;
    here->first_channel = graph->channel_count;
    here->first_endport = graph->endport_count;
    add_endport(graph, port_ref(here->node->id, 0), at, 0);
    FOR_EACH_PORT(number, here->node) {
        const struct cable *cable = &survey->cables[here->first_port + number];
        struct port_ref peer = cable->peer;
        if (peer.node == NO_NODE || peer.node == here->node->id)
            continue;
        if (leads_to_switch(survey, cable)) {
            graph->port_channels[here->first_port + number] = graph->channel_count;
            graph->channels[graph->channel_count++] = (struct channel){
                .from = at,
                .to = graph->node_switches[peer.node],
                .mbps = MAX(link_rate_mbps(cable->rate), 1),
                .port = number,
                .to_port = peer.port,
            };
        } else if (!is_switch(survey, peer.node) &&
                   node_port_is_usable(graph->map->nodes[peer.node], peer.port)) {
            add_endport(graph, peer, at, number);
        }
    }
    here->channel_count = graph->channel_count - here->first_channel;
    here->endport_count = graph->endport_count - here->first_endport;
    here->host_count = graph->host_count - hosts_before;
}

/* Adapters lie all over memory, so those of the next switch are fetched while one is worked on. */
static inline __attribute__((always_inline)) void
prefetch_adapters(const struct graph *graph, const struct survey *survey, uint32_t at)
{
    const struct graph_switch *here = &graph->switches[at];
    FOR_EACH_PORT(number, here->node) {
        struct port_ref peer = survey->cables[here->first_port + number].peer;
        if (peer.node == NO_NODE || is_switch(survey, peer.node))
            continue;
        const struct node *node = graph->map->nodes[peer.node];
        __builtin_prefetch(node);
        __builtin_prefetch(node->raw_description);
        __builtin_prefetch(&node->ports[0].exclusion);
        __builtin_prefetch(&node->ports[peer.port].guid);
        __builtin_prefetch(&node->ports[peer.port].exclusion);
    }
}

static void add_switched_subnet(struct graph *graph, const struct survey *survey, uint32_t first)
{
    find_switches(graph, survey, first);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        if (at + 1 < graph->switch_count)
            prefetch_adapters(graph, survey, at + 1);
        add_ports(graph, survey, at);
    }
    for (uint32_t index = 0; index < graph->channel_count; index++) {
        struct channel *channel = &graph->channels[index];
        channel->reverse =
            graph->port_channels[graph->switches[channel->to].first_port + channel->to_port];
    }
}

static void add_component(struct graph *graph, const struct survey *survey)
{
    const struct map *map = graph->map;
    const struct port *local = map_port(map, map->local);
    if (!local)
        return;
    if (is_switch(survey, map->local.node)) {
        add_switched_subnet(graph, survey, map->local.node);
    } else if (!map_link_is_usable(map, map->local)) {
        add_endport(graph, map->local, NO_INDEX, 0);
    } else if (is_switch(survey, local->peer.node)) {
        add_switched_subnet(graph, survey, local->peer.node);
    } else {
        bool local_first = local->guid < map_port(map, local->peer)->guid;
        add_endport(graph, local_first ? map->local : local->peer, NO_INDEX, 0);
        add_endport(graph, local_first ? local->peer : map->local, NO_INDEX, 0);
    }
}

static void index_lids(struct graph *graph)
{
    /* The tables must have room for the LIDs of virtual ports, which are not in the graph. */
    uint32_t limit = guid_table_count(graph->map->vport_guids) ? graph->map->top_lid + 1 : 1;
    for (uint32_t index = 0; index < graph->endport_count; index++)
        limit = MAX(limit, (uint32_t)graph->endports[index].lid + graph->endports[index].lid_count);
    graph->lid_limit = roundup(limit, LFT_BLOCK_SIZE);
    graph->lid_endports = new_indices(graph->lid_limit);
    for (uint32_t index = 0; index < graph->endport_count; index++)
        for (unsigned offset = 0; offset < graph->endports[index].lid_count; offset++)
            graph->lid_endports[graph->endports[index].lid + offset] = index;
}

struct graph *graph_build(const struct map *map)
{
    struct survey survey = {.map = map};
    survey_switches(&survey);

    struct graph *graph = NEW(struct graph);
    graph->map = map;
    graph->node_limit = map->node_limit;
    graph->switches = NEW_ARRAY(struct graph_switch, survey.switch_count);
    graph->channels = xreallocarray(NULL, survey.cable_count + 1, sizeof *graph->channels);
    graph->endports = xreallocarray(NULL, map->top_lid + 1, sizeof *graph->endports);
    graph->node_switches = new_indices(map->node_limit);
    graph->port_channels = new_indices(survey.cable_count);
    add_component(graph, &survey);
    index_lids(graph);

    free(survey.first_cable);
    free(survey.cables);
    free(survey.in_use);
    free(survey.with_silent_ports);
    VECTOR_FREE(&survey.fixed);
    return graph;
}

void graph_free(struct graph *graph)
{
    if (!graph)
        return;
    free(graph->switches);
    free(graph->channels);
    free(graph->endports);
    free(graph->lid_endports);
    free(graph->node_switches);
    free(graph->port_channels);
    free(graph);
}

void graph_detach(struct graph *graph)
{
    graph->map = NULL;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        graph->switches[at].node = NULL;
}

bool graph_equals(const struct graph *a, const struct graph *b)
{
    bool same = a->switch_count == b->switch_count && a->channel_count == b->channel_count &&
                a->endport_count == b->endport_count;
    for (uint32_t at = 0; same && at < a->switch_count; at++) {
        const struct graph_switch *x = &a->switches[at], *y = &b->switches[at];
        same = x->guid == y->guid && x->id == y->id && x->is_fixed == y->is_fixed &&
               x->has_silent_port == y->has_silent_port;
    }
    for (uint32_t index = 0; same && index < a->channel_count; index++) {
        const struct channel *x = &a->channels[index], *y = &b->channels[index];
        same = x->from == y->from && x->port == y->port && x->reverse == y->reverse &&
               x->mbps == y->mbps;
    }
    for (uint32_t index = 0; same && index < a->endport_count; index++) {
        const struct endport *x = &a->endports[index], *y = &b->endports[index];
        same = x->guid == y->guid && x->lid == y->lid && x->lid_count == y->lid_count &&
               x->home == y->home && x->home_port == y->home_port;
    }
    return same;
}

void graph_search(const struct graph *graph, uint32_t *order, uint32_t count, uint32_t *hops)
{
    memset(hops, 0xff, graph->switch_count * sizeof *hops);
    for (uint32_t i = 0; i < count; i++)
        hops[order[i]] = 0;
    for (uint32_t i = 0; i < count && count < graph->switch_count; i++)
        FOR_EACH_OUTPUT(channel, graph, order[i]) {
            uint32_t next = graph->channels[channel].to;
            if (hops[next] == NO_INDEX) {
                hops[next] = hops[order[i]] + 1;
                order[count++] = next;
            }
        }
}

uint32_t *graph_heights(const struct graph *graph)
{
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count), count = 0;
    uint32_t *heights = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].host_count)
            order[count++] = at;
    graph_search(graph, order, count, heights);
    free(order);
    return heights;
}

unsigned graph_workers(const struct graph *graph, unsigned threads)
{
    enum { ENTRIES_WORTH_A_THREAD = 1 << 17 };
    return parallel_workers(threads,
                            graph->switch_count * graph->lid_limit / ENTRIES_WORTH_A_THREAD);
}
