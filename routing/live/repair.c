#include "routing/live/repair.h"

#include <sys/param.h>

#include "routing/lft_block.h"
#include "routing/live/request.h"
#include "routing/table_scan.h"

void repair_init(struct repair *repair, const struct reroute_request *request,
                 const struct graph *graph, struct routes *routes, uint32_t table_size)
{
    table_size = MAX(table_size, graph->lid_limit);
    *repair = (struct repair){
        .request = request,
        .graph = graph,
        .routes = routes,
        .tables = NEW_ARRAY(struct switch_table, graph->switch_count),
        .table_size = table_size,
        .junction = NO_INDEX,
        .is_suspect = NEW_ARRAY(bool, table_size),
        .parents = NEW_ARRAY(uint32_t, graph->switch_count),
    };
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        struct switch_routes *own = routes_at(routes, graph, at);
        if (shared_size(own->lft) != table_size)
            own->lft = shared_edit(own->lft, table_size, NO_ROUTE);
        repair->tables[at] = (struct switch_table){
            .lft = own->lft,
            .port_channels = &graph->port_channels[graph->switches[at].first_port],
            .port_count = graph->switches[at].port_count,
        };
    }
}

void repair_destroy(struct repair *repair)
{
    guard_free(repair->guard);
    VECTOR_FREE(&repair->holes);
    free(repair->tables);
    free(repair->loads);
    free(repair->is_suspect);
    free(repair->parents);
}

static uint64_t senders(const struct repair *repair, uint32_t channel, unsigned first)
{
    const struct channel *link = &repair->graph->channels[channel];
    const struct switch_table *table = &repair->tables[link->from];
    return block_matches(table->lft + first, link->port) |
           (table->unconfirmed_lft ? block_matches(table->unconfirmed_lft + first, link->port) : 0);
}

/* The entries of the block that starts at `first` whose routes take a turn. */
static uint64_t takers(const struct repair *repair, uint32_t in, uint32_t out, unsigned first)
{
    uint64_t arriving = senders(repair, in, first);
    return arriving ? arriving & senders(repair, out, first) : 0;
}

static bool is_used(const void *owner, uint32_t in, uint32_t out)
{
    const struct repair *repair = owner;
    const struct channel *link = &repair->graph->channels[in];
    if (link->to == repair->junction || (repair->spared && turns_has(repair->spared, in, out)))
        return true;
    if (repair->spared &&
        !(repair_is_fixed(repair, link->from) && repair_is_fixed(repair, link->to)))
        return false;
    for (unsigned first = 0; first < repair->table_size; first += LFT_BLOCK_SIZE)
        if (takers(repair, in, out, first))
            return true;
    return false;
}

bool repair_guard(struct repair *repair, struct turns *turns, const uint32_t *order)
{
    guard_free(repair->guard);
    repair->guard = guard_new(turns, order, is_used, repair);
    return repair->guard;
}

void repair_spare(struct repair *repair, const struct turns *turns)
{
    repair->spared = turns;
    guard_forget(repair->guard);
}

struct turns *repair_find_turns(const struct repair *repair)
{
    struct turns *turns = turns_new(repair->graph, 1);
    struct table_scan *scan = table_scan_new(repair->graph, repair->tables, false);
    for (uint32_t at = 0;
         at < repair->graph->switch_count && !request_is_cancelled(repair->request); at++)
        table_scan_switch(scan, at, turns);
    table_scan_free(scan);
    return turns;
}

void repair_set(struct repair *repair, uint32_t at, unsigned lid, uint8_t port)
{
    if (repair->tables[at].lft[lid] == port || repair_is_fixed(repair, at))
        return;
    struct switch_routes *own = routes_at(repair->routes, repair->graph, at);
    own->lft = shared_edit(own->lft, repair->table_size, NO_ROUTE);
    own->lft[lid] = port;
    repair->tables[at].lft = own->lft;
}

void repair_make_hole(struct repair *repair, uint32_t at, unsigned lid)
{
    repair_set(repair, at, lid, NO_ROUTE);
    if (graph_owner(repair->graph, lid) || repair_is_fixed(repair, at))
        VECTOR_PUSH(&repair->holes, (struct hole){lid, at});
}

void repair_close_port(struct repair *repair, uint32_t at, uint8_t port)
{
    for (unsigned first = 0; first < repair->table_size; first += LFT_BLOCK_SIZE)
        for (uint64_t entries = block_matches(repair->tables[at].lft + first, port); entries;)
            repair_make_hole(repair, at, first + mask_pop(&entries));
}

void repair_close_idle_links(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        if (graph->switches[at].channel_count + graph->switches[at].endport_count >
            node->port_count)
            continue;
        FOR_EACH_PORT(number, node) {
            const struct node *peer = map_node(graph->map, node->ports[number].peer.node);
            if (peer && peer->type == NODE_SWITCH &&
                graph_channel_at(graph, at, number) == NO_INDEX)
                repair_close_port(repair, at, number);
        }
    }
}

void repair_close_dead_ends(struct repair *repair, uint32_t at)
{
    const struct switch_table *table = &repair->tables[at];
    for (unsigned lid = 0; lid < repair->graph->lid_limit; lid++) {
        const struct endport *owner = graph_owner(repair->graph, lid);
        if (owner && (owner->home == at ? table->lft[lid] != owner->home_port
                                        : table_channel(table, lid) == NO_INDEX))
            repair_make_hole(repair, at, lid);
    }
}

static void evict_takers(struct repair *repair, uint32_t in, uint32_t out)
{
    const struct channel *link = &repair->graph->channels[in];
    uint32_t at = repair_is_fixed(repair, link->from) ? link->to : link->from;
    for (unsigned first = 0; first < repair->table_size; first += LFT_BLOCK_SIZE)
        for (uint64_t entries = takers(repair, in, out, first); entries;) {
            repair_make_hole(repair, at, first + mask_pop(&entries));
            repair->widened = true;
        }
}

void repair_admit(struct repair *repair, const struct turns *turns, uint64_t patience)
{
    struct guard *guard = repair->guard;
    uint64_t limit = guard->work + patience;
    for (uint32_t in = 0; in < repair->graph->channel_count; in++) {
        if (request_is_cancelled(repair->request))
            return;
        FOR_EACH_TURN(out, turns, in)
            if (!(guard->work < limit ? guard_add(guard, in, out)
                                      : turns_has(guard->turns, in, out)))
                evict_takers(repair, in, out);
    }
}

void repair_store_tree(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        routes_at(repair->routes, graph, at)->tree_port =
            repair->parents[at] == NO_INDEX ? 0 : graph->channels[repair->parents[at]].port;
}

void repair_store(struct repair *repair)
{
    repair_store_tree(repair);
    repair->routes->has_tree = true;
    turns_store(repair->guard->turns, repair->routes);
}
