/*
 * Sorts the blocks into those whose writes need an order, which the transition finds, and the rest.
 * The rest are written in one stage, straight from their tables, so a cold start keeps no list of
 * writes.
 */
#include "routing/live/plan.h"

#include <sys/param.h>

#include "core/map/draft.h"
#include "routing/fixed_switch.h"
#include "routing/live/cold.h"
#include "routing/live/rehearsal.h"
#include "routing/live/request.h"
#include "routing/live/transition.h"
#include "routing/live/upkeep.h"

enum phase { PHASE_NEW, PHASE_CONFIRMING, PHASE_FIRST_STAGE, PHASE_LATER_STAGES };

struct writer {
    uint32_t at, block; /* the next to consider */
};

struct plan {
    struct graph *own_graph; /* NULL if that of the routes has every live link */
    struct transition transition;
    const struct routes *tree; /* whose spanning tree multicast keeps a part of */
    bool *is_live;             /* by switch: it has a link to another that carries traffic */
    enum phase phase;

    /* By port, as the graph's port_channels. */
    uint32_t *live_channels;
    bool *stops_multicast;

    /* What is left of the stage: places in the transition's edits, and then unordered blocks. */
    VECTOR(uint32_t) edits;
    size_t edits_done;
    VECTOR(struct writer) writers;
    size_t turn;
};

static bool joins_switches(const struct map *map, const struct port *port)
{
    return port->peer.node && map->types[port->peer.node] == NODE_SWITCH;
}

static bool has_spare_ports(const struct graph_switch *here)
{
    return here->channel_count + here->endport_count <= here->port_count;
}

/* A drained link, for one, carries traffic although the routes' graph lacks it. */
static bool has_every_live_link(const struct graph *graph, const struct map *map)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = map->nodes[graph->switches[at].id];
        for (unsigned number = 1;
             has_spare_ports(&graph->switches[at]) && number <= node->port_count; number++)
            if (graph_channel_at(graph, at, number) == NO_INDEX &&
                joins_switches(map, &node->ports[number]) &&
                node->ports[number].state >= PORT_ARMED &&
                node->ports[number].peer.node != node->id)
                return false;
    }
    return true;
}

static struct graph *graph_of_all_links(const struct map *map)
{
    struct map *copy = draft_from(map);
    FOR_EACH_SWITCH(node, map)
        for (unsigned number = 0; number <= node->port_count; number++)
            if (node->ports[number].exclusion)
                draft_edit_port(copy, port_ref(node->id, number))->exclusion = NOT_EXCLUDED;
    struct graph *graph = graph_build(copy);
    graph_detach(graph);
    shared_unref(copy);
    return graph;
}

/* Multicast is to stop on every link between switches, but for those that are chosen later. */
static void find_links(struct plan *plan, const struct map *map)
{
    const struct graph *graph = plan->transition.graph;
    struct transition_switch *switches = plan->transition.switches;
    size_t ports = 1;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        ports = MAX(ports, graph->switches[at].first_port + graph->switches[at].port_count + 1);
    plan->live_channels =
        memset(xreallocarray(NULL, ports, sizeof(uint32_t)), 0xff, ports * sizeof(uint32_t));
    plan->stops_multicast = NEW_ARRAY(bool, ports);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct graph_switch *here = &graph->switches[at];
        switches[at].port_count = here->port_count;
        switches[at].live_channels = &plan->live_channels[here->first_port];
        for (unsigned number = 1; has_spare_ports(here) && number <= here->port_count; number++)
            plan->stops_multicast[here->first_port + number] =
                joins_switches(map, &map->nodes[here->id]->ports[number]);
    }
    for (uint32_t index = 0; index < graph->channel_count; index++) {
        const struct channel *link = &graph->channels[index];
        const struct graph_switch *from = &graph->switches[link->from];
        plan->stops_multicast[from->first_port + link->port] = true;
        if (switches[link->from].live_channels[link->port] != NO_INDEX ||
            map->nodes[from->id]->ports[link->port].state < PORT_ARMED)
            continue;
        switches[link->from].live_channels[link->port] = index;
        switches[link->to].live_channels[link->to_port] = link->reverse;
        plan->is_live[link->from] = plan->is_live[link->to] = true;
    }
}

/* A switch that the routes leave out, such as a drained one, keeps its table as a fixed one does.
 */
static void find_tables(struct plan *plan, const struct map *map)
{
    struct transition *transition = &plan->transition;
    for (uint32_t at = 0; at < transition->graph->switch_count; at++) {
        const struct node *node = map->nodes[transition->graph->switches[at].id];
        const struct switch_routes *own = routes_switch(transition->routes, node);
        struct transition_switch *here = &transition->switches[at];
        bool is_fitted = node->lft_is_fixed && own && own->is_fixed;
        here->is_fixed = node->lft_is_fixed || !own;
        here->is_known_to_routes = !here->is_fixed || (is_fitted && !plan->own_graph);
        here->held = shared_ref(is_fitted ? own->lft : node->lft);
        here->unconfirmed = shared_ref(is_fitted ? own->unconfirmed_lft : node->unconfirmed_lft);
        here->wanted = here->is_fixed ? here->held : own->lft;
        here->held_size = shared_size(here->held);
        here->wanted_size = shared_size(here->wanted);
        here->unconfirmed_size = shared_size(here->unconfirmed);
        uint32_t size = MAX(MAX(here->held_size, here->wanted_size), here->unconfirmed_size);
        transition->block_count = MAX(transition->block_count, size / LFT_BLOCK_SIZE);
    }
}

/* Whether an entry that must change sends traffic to another switch now. */
static bool has_old_routes(const struct transition *transition, uint32_t at)
{
    const struct transition_switch *here = &transition->switches[at];
    FOR_EACH_DIFFERENT_BLOCK(block, here->held, here->held_size, here->wanted, here->wanted_size) {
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
    for (uint32_t at = 0; at < plan->transition.graph->switch_count; at++)
        if (plan->is_live[at] && has_old_routes(&plan->transition, at))
            return true;
    return false;
}

static bool is_tree_link(const struct graph *graph, const struct routes *routes, uint32_t channel)
{
    const struct channel *link = &graph->channels[channel];
    const struct switch_routes *near = routes_of(routes, graph, link->from);
    const struct switch_routes *far = routes_of(routes, graph, link->to);
    return (near && near->tree_port == link->port) || (far && far->tree_port == link->to_port);
}

static void keep_multicast_link(struct plan *plan, uint32_t channel)
{
    const struct graph *graph = plan->transition.graph;
    const struct channel *link = &graph->channels[channel];
    struct guard *guard = plan->transition.routes->has_tree ? plan->transition.guard : NULL;
    bool is_live = transition_channel(&plan->transition, link->from, link->port) != NO_INDEX;
    if (!guard || !is_live || guard->in_tree[channel] || guard_add_tree_link(guard, channel))
        plan->stops_multicast[graph->switches[link->from].first_port + link->port] =
            plan->stops_multicast[graph->switches[link->to].first_port + link->to_port] = false;
}

/* Multicast stays on the links of both trees, as far as the tables that are held allow. */
static void choose_multicast_links(struct plan *plan, const struct map *map)
{
    const struct graph *graph = plan->transition.graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = map->nodes[graph->switches[at].id];
        if (!node->lft_is_fixed)
            continue;
        FOR_EACH_OUTPUT(channel, graph, at)
            if (is_tree_link(graph, plan->tree, channel) &&
                fixed_switch_floods(map, node, graph->channels[channel].port))
                keep_multicast_link(plan, channel);
        memset(&plan->stops_multicast[graph->switches[at].first_port], false, node->port_count + 1);
    }
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(plan->tree, graph, at);
        uint32_t channel = own ? graph_channel_at(graph, at, own->tree_port) : NO_INDEX;
        if (channel != NO_INDEX && (!map->routes || is_tree_link(graph, map->routes, channel)))
            keep_multicast_link(plan, channel);
    }
}

struct plan *rehearsal_new(const struct reroute_request *request, const struct routes *routes,
                           bool keeps_tree)
{
    const struct map *map = request->map;
    struct plan *plan = NEW(struct plan);
    if (!routes->upkeep || !has_every_live_link(routes->upkeep->graph, map))
        plan->own_graph = graph_of_all_links(map);
    const struct graph *graph = plan->own_graph ? plan->own_graph : routes->upkeep->graph;
    plan->is_live = NEW_ARRAY(bool, graph->switch_count);
    plan->tree = shared_ref(keeps_tree ? map->routes : routes);
    plan->transition = (struct transition){
        .graph = graph,
        .routes = shared_ref(routes),
        .switches = NEW_ARRAY(struct transition_switch, graph->switch_count),
        .only_moves = keeps_tree,
        .cancel = request->cancel,
    };
    find_links(plan, map);
    find_tables(plan, map);
    if (needs_order(plan)) {
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (plan->is_live[at] && !request_is_cancelled(request))
                transition_add_switch(&plan->transition, at);
        transition_start(&plan->transition, plan->own_graph ? NULL : routes->upkeep->order,
                         map->routes && routes_can_be_repaired(map->routes));
    }
    choose_multicast_links(plan, map);
    return plan;
}

struct plan *plan_new(const struct map *map, const struct routes *routes)
{
    return rehearsal_new(&(struct reroute_request){.map = map}, routes, false);
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    transition_destroy(&plan->transition);
    graph_free(plan->own_graph);
    shared_unref(plan->tree);
    free(plan->live_channels);
    free(plan->stops_multicast);
    free(plan->is_live);
    VECTOR_FREE(&plan->edits);
    VECTOR_FREE(&plan->writers);
    free(plan);
}

bool plan_keeps_multicast(const struct plan *plan, struct port_ref port)
{
    const struct graph *graph = plan->transition.graph;
    uint32_t at = graph_switch_with_id(graph, port.node);
    return at == NO_INDEX || port.port > graph->switches[at].port_count ||
           !plan->stops_multicast[graph->switches[at].first_port + port.port];
}

bool rehearsal_store_stage(const struct plan *plan, struct routes *copy)
{
    const struct transition *transition = &plan->transition;
    const struct graph *graph = transition->graph;
    if (!transition->guard)
        return false;
    if (!transition->is_unguarded_stage)
        turns_store(transition->guard->turns, copy);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(plan->tree, graph, at);
        uint32_t channel = own ? graph_channel_at(graph, at, own->tree_port) : NO_INDEX;
        if (routes_of(copy, graph, at))
            routes_at(copy, graph, at)->tree_port =
                channel != NO_INDEX && transition->guard->in_tree[channel] ? own->tree_port : 0;
    }
    return true;
}

static bool must_be_emptied(const struct plan *plan, uint32_t at)
{
    return plan->is_live[at] && !plan->transition.switches[at].held;
}

static bool is_unconfirmed(const struct transition_switch *here, unsigned block)
{
    return here->unconfirmed &&
           memcmp(held_block(here, block), unconfirmed_block(here, block), LFT_BLOCK_SIZE) != 0;
}

/* What this stage writes to a block that the transition does not order, or NULL. */
static const uint8_t *unordered_write(const struct plan *plan, uint32_t at, unsigned block)
{
    const struct transition_switch *here = &plan->transition.switches[at];
    const uint8_t *held = held_block(here, block), *wanted = wanted_block(here, block);
    unsigned first = block * LFT_BLOCK_SIZE;
    if (plan->phase == PHASE_CONFIRMING)
        return is_unconfirmed(here, block) ||
                       (must_be_emptied(plan, at) && first < here->wanted_size)
                   ? held
                   : NULL;
    if (transition_edit(&plan->transition, at, block))
        return NULL;
    bool is_unknown =
        first >= here->held_size && first < here->wanted_size && !must_be_emptied(plan, at);
    return is_unknown || (!here->edits && memcmp(held, wanted, LFT_BLOCK_SIZE) != 0) ? wanted
                                                                                     : NULL;
}

/* Moves a writer on to its next write, and returns that, or NULL. */
static const uint8_t *seek_write(const struct plan *plan, struct writer *writer)
{
    for (; writer->block < plan->transition.block_count; writer->block++) {
        const uint8_t *out_ports = unordered_write(plan, writer->at, writer->block);
        if (out_ports)
            return out_ports;
    }
    return NULL;
}

static bool may_have_unordered_writes(const struct plan *plan, uint32_t at)
{
    const struct transition_switch *here = &plan->transition.switches[at];
    if (here->is_fixed || plan->phase == PHASE_LATER_STAGES)
        return false;
    if (plan->phase == PHASE_CONFIRMING)
        return here->unconfirmed || must_be_emptied(plan, at);
    return here->held != here->wanted && (!here->edits || here->held_size < here->wanted_size);
}

static void list_edits(struct plan *plan, bool are_urgent)
{
    VECTOR_FOR_EACH(index, &plan->transition.unfinished) {
        const struct edit *edit = &plan->transition.edits.items[*index];
        if (edit->moving | edit->clearing && edit->is_urgent == are_urgent)
            VECTOR_PUSH(&plan->edits, *index);
    }
}

static bool list_writes(struct plan *plan)
{
    plan->writers.count = plan->turn = plan->edits.count = plan->edits_done = 0;
    list_edits(plan, true);
    list_edits(plan, false);
    for (uint32_t at = 0; at < plan->transition.graph->switch_count; at++) {
        struct writer writer = {.at = at};
        if (may_have_unordered_writes(plan, at) && seek_write(plan, &writer))
            VECTOR_PUSH(&plan->writers, writer);
    }
    return plan->edits.count || plan->writers.count;
}

bool plan_next_stage(struct plan *plan)
{
    if (plan->phase == PHASE_NEW) {
        plan->phase = PHASE_CONFIRMING;
        if (list_writes(plan))
            return true;
    }
    plan->phase = plan->phase == PHASE_CONFIRMING ? PHASE_FIRST_STAGE : PHASE_LATER_STAGES;
    transition_next_stage(&plan->transition);
    return list_writes(plan);
}

static void write_edit(const struct plan *plan, const struct edit *edit, struct lft_write *write)
{
    const struct transition_switch *here = &plan->transition.switches[edit->at];
    const uint8_t *held = held_block(here, edit->block);
    write->node = plan->transition.graph->switches[edit->at].id;
    write->block = edit->block;
    memcpy(write->out_ports, wanted_block(here, edit->block), LFT_BLOCK_SIZE);
    for (uint64_t waiting = edit->pending & ~edit->moving; waiting;) {
        unsigned entry = mask_pop(&waiting);
        write->out_ports[entry] =
            (edit->cleared | edit->clearing) >> entry & 1 ? NO_ROUTE : held[entry];
    }
}

bool plan_next_write(struct plan *plan, struct lft_write *write)
{
    if (plan->edits_done < plan->edits.count) {
        write_edit(plan, &plan->transition.edits.items[plan->edits.items[plan->edits_done++]],
                   write);
        return true;
    }
    while (plan->writers.count) {
        if (plan->turn >= plan->writers.count)
            plan->turn = 0;
        struct writer *writer = &plan->writers.items[plan->turn];
        const uint8_t *out_ports = seek_write(plan, writer);
        if (out_ports) {
            write->node = plan->transition.graph->switches[writer->at].id;
            write->block = writer->block++;
            memcpy(write->out_ports, out_ports, LFT_BLOCK_SIZE);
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
