/*
 * Sorts the switches into those whose writes need an order, which the transition finds, and the
 * rest. The rest are written in one stage, straight from their tables, so a cold start keeps no
 * list of writes.
 */
#include "routing/live/plan.h"

#include <sys/param.h>

#include "core/map/draft.h"
#include "routing/live/transition.h"
#include "routing/live/upkeep.h"

enum phase { PHASE_NEW, PHASE_EMPTYING, PHASE_FIRST_STAGE, PHASE_LATER_STAGES };

struct writer {
    uint32_t at, block; /* the next to consider */
};

struct plan {
    struct map *map; /* a copy in which no link is held out of use */
    struct graph *graph;
    bool borrows_graph; /* all of it but the switches is that of the routes */
    struct transition transition;
    uint32_t *live_channels;
    bool *is_live;         /* by switch: it has a link to another that carries traffic */
    bool *keeps_multicast; /* by channel */
    enum phase phase;

    /* The switches that may still have writes in this stage. */
    VECTOR(struct writer) writers;
    size_t turn;
};

/* Clears from a copy of the map the exclusion of every switch port. False if there was none. */
static bool forget_exclusion(struct map *copy, const struct map *map)
{
    bool found = false;
    FOR_EACH_SWITCH(node, map)
        for (unsigned number = 0; number <= node->port_count; number++)
            if (node->ports[number].exclusion) {
                draft_edit_port(copy, port_ref(node->id, number))->exclusion = NOT_EXCLUDED;
                found = true;
            }
    return found;
}

/* The graph that the routes were made for, with its switches pointing into this map. */
static struct graph *borrow_graph(const struct upkeep *upkeep, const struct map *map)
{
    struct graph *graph = xmemdup(upkeep->graph, sizeof *graph);
    graph->map = map;
    graph->switches = xmemdup(graph->switches, graph->switch_count * sizeof *graph->switches);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        graph->switches[at].node = map->nodes[upkeep->switches[at].id];
    return graph;
}

static void free_graph(struct plan *plan)
{
    if (plan->borrows_graph)
        *plan->graph = (struct graph){.switches = plan->graph->switches};
    graph_free(plan->graph);
}

static void find_live_channels(struct plan *plan)
{
    const struct graph *graph = plan->graph;
    struct transition_switch *switches = plan->transition.switches;
    size_t ports = 1;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        ports += graph->switches[at].node->port_count + 1;
    uint32_t *next = plan->live_channels = xreallocarray(NULL, ports, sizeof *next);
    memset(next, 0xff, ports * sizeof *next);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        switches[at].port_count = graph->switches[at].node->port_count;
        switches[at].live_channels = next;
        next += switches[at].port_count + 1;
    }
    for (uint32_t index = 0; index < graph->channel_count; index++) {
        const struct channel *link = &graph->channels[index];
        if (graph->switches[link->from].node->ports[link->port].state < PORT_ARMED)
            continue;
        switches[link->from].live_channels[link->port] = index;
        switches[link->to].live_channels[link->to_port] = link->reverse;
        plan->is_live[link->from] = plan->is_live[link->to] = true;
    }
}

/* A switch that the routes leave out, such as a drained one, keeps its table. */
static void find_tables(struct plan *plan)
{
    struct transition *transition = &plan->transition;
    for (uint32_t at = 0; at < plan->graph->switch_count; at++) {
        const struct node *node = plan->graph->switches[at].node;
        struct transition_switch *here = &transition->switches[at];
        const uint8_t *wanted = routes_lft(transition->routes, node);
        here->held = node->lft;
        here->wanted = wanted ? wanted : node->lft;
        here->held_size = shared_size(here->held);
        here->wanted_size = shared_size(here->wanted);
        transition->block_count =
            MAX(transition->block_count, MAX(here->held_size, here->wanted_size) / LFT_BLOCK_SIZE);
    }
}

/* Whether an entry that must change sends traffic to another switch now. */
static bool has_old_routes(const struct transition *transition, uint32_t at)
{
    const struct transition_switch *here = &transition->switches[at];
    if (here->held == here->wanted)
        return false;
    for (unsigned block = 0; block < here->held_size / LFT_BLOCK_SIZE; block++) {
        const uint8_t *held = held_block(here, block);
        for (uint64_t changed = block_differences(held, wanted_block(here, block)); changed;)
            if (transition_channel(transition, at, held[mask_pop(&changed)]) != NO_INDEX)
                return true;
    }
    return false;
}

/* Otherwise every state on the way is a part of the new routes. */
static bool needs_order(const struct plan *plan)
{
    for (uint32_t at = 0; at < plan->graph->switch_count; at++)
        if (plan->is_live[at] && has_old_routes(&plan->transition, at))
            return true;
    return false;
}

static bool is_tree_link(const struct graph *graph, const struct routes *routes, uint32_t channel)
{
    const struct channel *link = &graph->channels[channel];
    const struct switch_routes *near = routes_switch(routes, graph->switches[link->from].node);
    const struct switch_routes *far = routes_switch(routes, graph->switches[link->to].node);
    return (near && near->tree_port == link->port) || (far && far->tree_port == link->to_port);
}

/* Multicast stays on the links of both trees, as far as the tables that are held allow. */
static void choose_multicast_links(struct plan *plan, const struct routes *before)
{
    const struct graph *graph = plan->graph;
    const struct routes *routes = plan->transition.routes;
    struct guard *guard = routes->has_tree ? plan->transition.guard : NULL;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_switch(routes, graph->switches[at].node);
        uint32_t channel = own ? graph_channel_at(graph, at, own->tree_port) : NO_INDEX;
        if (channel == NO_INDEX || (before && !is_tree_link(graph, before, channel)))
            continue;
        bool is_live = transition_channel(&plan->transition, at, own->tree_port) != NO_INDEX;
        if (!guard || !is_live || guard_add_tree_link(guard, channel))
            plan->keeps_multicast[channel] =
                plan->keeps_multicast[graph->channels[channel].reverse] = true;
    }
}

struct plan *plan_new(const struct map *map, const struct routes *routes)
{
    struct plan *plan = NEW(struct plan);
    plan->map = draft_from(map);
    plan->borrows_graph = !forget_exclusion(plan->map, map) && routes->upkeep;
    const struct graph *graph = plan->graph =
        plan->borrows_graph ? borrow_graph(routes->upkeep, plan->map) : graph_build(plan->map);
    plan->is_live = NEW_ARRAY(bool, graph->switch_count);
    plan->keeps_multicast = NEW_ARRAY(bool, graph->channel_count);
    plan->transition = (struct transition){
        .graph = graph,
        .routes = shared_ref(routes),
        .switches = NEW_ARRAY(struct transition_switch, graph->switch_count),
    };
    find_live_channels(plan);
    find_tables(plan);
    if (needs_order(plan)) {
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (plan->is_live[at])
                transition_add_switch(&plan->transition, at);
        transition_start(&plan->transition);
    }
    choose_multicast_links(plan, map->routes);
    return plan;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    transition_destroy(&plan->transition);
    free_graph(plan);
    shared_unref(plan->map);
    free(plan->live_channels);
    free(plan->is_live);
    free(plan->keeps_multicast);
    VECTOR_FREE(&plan->writers);
    free(plan);
}

bool plan_keeps_multicast(const struct plan *plan, struct port_ref port)
{
    const struct port *end = map_port(plan->map, port);
    const struct node *peer = end ? map_node(plan->map, end->peer.node) : NULL;
    if (!peer || peer->type != NODE_SWITCH)
        return true;
    uint32_t at = plan->graph->node_switches[port.node];
    uint32_t channel = at == NO_INDEX ? NO_INDEX : graph_channel_at(plan->graph, at, port.port);
    return channel != NO_INDEX && plan->keeps_multicast[channel];
}

static bool must_be_emptied(const struct plan *plan, uint32_t at)
{
    return plan->is_live[at] && !plan->transition.switches[at].held;
}

/* For a block that the transition does not order. One that is not known is written in any case. */
static bool is_written_unordered(const struct plan *plan, uint32_t at, unsigned block)
{
    const struct transition_switch *here = &plan->transition.switches[at];
    unsigned first = block * LFT_BLOCK_SIZE;
    if (plan->phase != PHASE_FIRST_STAGE)
        return false;
    if (first >= here->held_size && first < here->wanted_size && !must_be_emptied(plan, at))
        return true;
    return !here->edits &&
           memcmp(held_block(here, block), wanted_block(here, block), LFT_BLOCK_SIZE) != 0;
}

/* Whether the block is written in this stage. If so, fills in what it is to hold. */
static bool fill_block(const struct plan *plan, uint32_t at, unsigned block, uint8_t *out_ports)
{
    const struct transition_switch *here = &plan->transition.switches[at];
    const uint8_t *held = held_block(here, block), *wanted = wanted_block(here, block);
    unsigned first = block * LFT_BLOCK_SIZE;
    if (plan->phase == PHASE_EMPTYING) {
        memset(out_ports, NO_ROUTE, LFT_BLOCK_SIZE);
        return first < here->wanted_size;
    }
    const struct edit *edit = transition_edit(&plan->transition, at, block);
    if (edit ? !(edit->moving | edit->clearing) : !is_written_unordered(plan, at, block))
        return false;
    memcpy(out_ports, wanted, LFT_BLOCK_SIZE);
    for (uint64_t waiting = edit ? edit->pending & ~edit->moving : 0; waiting;) {
        unsigned entry = mask_pop(&waiting);
        out_ports[entry] = (edit->cleared | edit->clearing) >> entry & 1 ? NO_ROUTE : held[entry];
    }
    return true;
}

/* Moves a writer on to its next write, and says whether it has one. */
static bool seek_write(const struct plan *plan, struct writer *writer, uint8_t *out_ports)
{
    const struct transition_switch *here = &plan->transition.switches[writer->at];
    bool has_only_edits =
        plan->phase == PHASE_LATER_STAGES || (here->edits && here->held_size >= here->wanted_size);
    if (has_only_edits && !here->edits)
        return false;
    for (; writer->block < plan->transition.block_count; writer->block++)
        if ((!has_only_edits || here->edits[writer->block]) &&
            fill_block(plan, writer->at, writer->block, out_ports))
            return true;
    return false;
}

static bool list_writers(struct plan *plan)
{
    plan->writers.count = plan->turn = 0;
    for (uint32_t at = 0; at < plan->graph->switch_count; at++) {
        const struct transition_switch *here = &plan->transition.switches[at];
        struct writer writer = {.at = at};
        uint8_t out_ports[LFT_BLOCK_SIZE];
        if (here->held != here->wanted &&
            (plan->phase != PHASE_EMPTYING || must_be_emptied(plan, at)) &&
            seek_write(plan, &writer, out_ports))
            VECTOR_PUSH(&plan->writers, writer);
    }
    return plan->writers.count;
}

bool plan_next_stage(struct plan *plan)
{
    if (plan->phase == PHASE_NEW) {
        plan->phase = PHASE_EMPTYING;
        if (list_writers(plan))
            return true;
    }
    plan->phase = plan->phase == PHASE_EMPTYING ? PHASE_FIRST_STAGE : PHASE_LATER_STAGES;
    transition_next_stage(&plan->transition);
    return list_writers(plan);
}

bool plan_next_write(struct plan *plan, struct lft_write *write)
{
    while (plan->writers.count) {
        if (plan->turn >= plan->writers.count)
            plan->turn = 0;
        struct writer *writer = &plan->writers.items[plan->turn];
        if (seek_write(plan, writer, write->out_ports)) {
            write->node = plan->graph->switches[writer->at].node->id;
            write->block = writer->block++;
            plan->turn++;
            return true;
        }
        *writer = plan->writers.items[--plan->writers.count];
    }
    return false;
}

uint64_t plan_interrupted(const struct plan *plan)
{
    return plan->transition.interrupted;
}
