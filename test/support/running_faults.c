/* The faults of a running fabric. */
#include "test/support/running.h"

#include <string.h>

#include "core/base/random.h"
#include "core/map/draft.h"

void running_cut(struct running *running, struct port_ref end, bool cut)
{
    struct port_ref peer = map_port(running->built, end)->peer;
    running->is_cut[end.node][end.port] = running->is_cut[peer.node][peer.port] = cut;
}

void running_hold_out(struct running *running, struct port_ref end, enum exclusion exclusion)
{
    draft_edit_port(running->built, end)->exclusion = exclusion;
}

void running_fix(struct running *running, uint32_t id, bool is_fixed)
{
    draft_edit_node(running->built, id)->lft_is_fixed = is_fixed;
}

uint32_t running_any_switch(struct running *running)
{
    for (;;) {
        const struct node *node =
            map_node(running->map, random_below(&running->random, running->map->node_limit));
        if (node && node->type == NODE_SWITCH)
            return map_find_node(running->built, node->guid)->id;
    }
}

/* Never the SM's node, nor the one that it is cabled to. */
static const struct node *any_node(struct running *running, bool wants_switch)
{
    const struct map *built = running->built;
    for (int tries = 0; tries < 200; tries++) {
        const struct node *node =
            map_node(built, random_below(&running->random, built->node_limit));
        if (node && (node->type == NODE_SWITCH) == wants_switch && node->id != built->local.node &&
            node->id != map_port(built, built->local)->peer.node)
            return node;
    }
    return NULL;
}

struct port_ref running_any_link(struct running *running)
{
    for (int tries = 0; tries < 50; tries++) {
        const struct node *node = any_node(running, true);
        unsigned port = node ? 1 + random_below(&running->random, node->port_count) : 0;
        if (node && running->built->types[node->ports[port].peer.node] == NODE_SWITCH)
            return port_ref(node->id, port);
    }
    return port_ref(NO_NODE, 0);
}

static void end_faults(struct running *running, unsigned one_in)
{
    for (uint32_t id = 1; id < running->built->node_limit; id++) {
        if (!map_node(running->built, id) || random_below(&running->random, one_in))
            continue;
        running->is_absent[id] = false;
        running_fix(running, id, false);
        for (unsigned port = 0; port <= map_node(running->built, id)->port_count; port++) {
            running_cut(running, port_ref(id, port), false);
            running_hold_out(running, port_ref(id, port), NOT_EXCLUDED);
        }
    }
}

void running_end_faults(struct running *running)
{
    end_faults(running, 1);
}

static void swap_lids(struct running *running, const struct node *a, const struct node *b)
{
    if (!a || !b || a == b || node_next_endport(a, 0) > MAX_PORTS ||
        node_next_endport(b, 0) > MAX_PORTS)
        return;
    struct port_ref ends[] = {port_ref(a->id, node_next_endport(a, 0)),
                              port_ref(b->id, node_next_endport(b, 0))};
    struct port first = *map_port(running->built, ends[0]);
    struct port second = *map_port(running->built, ends[1]);
    draft_set_lid(running->built, ends[0], 0, 0);
    draft_set_lid(running->built, ends[1], first.lid, first.lmc);
    draft_set_lid(running->built, ends[0], second.lid, second.lmc);
}

/* Swaps the far ends of two cables. */
static void recable(struct running *running, struct port_ref a, struct port_ref b)
{
    struct port_ref far_a = map_port(running->built, a)->peer;
    if (!b.node || port_ref_equal(a, b) || port_ref_equal(far_a, b))
        return;
    struct port_ref far_b = map_port(running->built, b)->peer;
    running_cut(running, a, false);
    running_cut(running, b, false);
    draft_link(running->built, a, far_b);
    draft_link(running->built, b, far_a);
}

static void reset_switch(struct running *running, const struct node *built)
{
    const struct node *seen = map_find_node(running->map, built->guid);
    if (!seen)
        return;
    struct node *node = draft_edit_node(running->map, seen->id);
    shared_unref(node->lft);
    shared_unref(node->unconfirmed_lft);
    node->lft = node->unconfirmed_lft = NULL;
    FOR_EACH_PORT(port, node)
        draft_unlink(running->map, port_ref(node->id, port));
}

void running_random_event(struct running *running)
{
    struct port_ref link = running_any_link(running);
    const struct node *host = any_node(running, false), *other = any_node(running, true);
    unsigned choice = random_below(&running->random, 20);
    if (choice < 5 && link.node)
        running_cut(running, link, true);
    else if (choice < 8 && link.node)
        running_hold_out(running, link, choice < 7 ? EXCLUDED_DRAINED : EXCLUDED_FLAPPING);
    else if (choice == 8 && other)
        running->is_absent[other->id] = true;
    else if (choice == 9 && other)
        running_hold_out(running, port_ref(other->id, 0), EXCLUDED_DRAINED);
    else if (choice == 10 && other)
        reset_switch(running, other);
    else if (choice == 11)
        swap_lids(running, host, any_node(running, random_below(&running->random, 2)));
    else if (choice == 12 && link.node && !random_below(&running->random, 3))
        recable(running, link, running_any_link(running));
    else if (choice < 15 && host)
        running->is_absent[host->id] = true;
    else
        end_faults(running, choice - 13);
}

void running_hold_foreign_tables(struct running *running, bool to_hosts_only)
{
    struct map *before = draft_from(running->map);
    struct graph *graph = graph_build(before);
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t index = 0; index < graph->endport_count; index++) {
        const struct endport *target = &graph->endports[index];
        order[0] = target->home;
        graph_search(graph, order, 1, hops);
        for (uint32_t at = 0; at < graph->switch_count; at++) {
            struct node *node = draft_edit_node(running->map, graph->switches[at].node->id);
            uint8_t port = at == target->home ? target->home_port : NO_ROUTE;
            FOR_EACH_OUTPUT(channel, graph, at)
                if (port == NO_ROUTE && hops[graph->channels[channel].to] < hops[at] &&
                    (target->kind == ENDPORT_HOST || !to_hosts_only))
                    port = graph->channels[channel].port;
            node->lft = shared_edit(node->lft, graph->lid_limit, NO_ROUTE);
            memset(node->lft + target->lid, port, target->lid_count);
        }
    }
    memset(running->multicast, 0, running->built->node_limit * sizeof *running->multicast);
    free(order);
    free(hops);
    graph_free(graph);
    shared_unref(before);
}
