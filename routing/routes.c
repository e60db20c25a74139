#include "routing/routes.h"

#include <string.h>

#include "core/base/parallel.h"

static void release(void *block)
{
    struct routes *routes = block;
    for (uint32_t id = 0; id < routes->node_limit; id++) {
        const struct switch_routes *own = &routes->switches[id];
        shared_unref(own->lft);
        shared_unref(own->unconfirmed_lft);
        shared_unref(own->turns);
        shared_unref(own->path_sls);
        shared_unref(own->sl2vl);
    }
    shared_unref(routes->roots);
    shared_unref(routes->leaders);
    shared_unref(routes->host_order);
    shared_unref(routes->passed_over);
    shared_unref(routes->credit_loop);
    shared_unref(routes->upkeep);
}

struct routes *routes_new_empty(uint32_t node_limit)
{
    struct routes *routes =
        shared_new(sizeof *routes + node_limit * sizeof *routes->switches, release);
    routes->node_limit = node_limit;
    return routes;
}

static struct routes *new_without_tables(const struct graph *graph)
{
    uint32_t limit = graph->node_limit;
    while (limit && graph->node_switches[limit - 1] == NO_INDEX)
        limit--;
    struct routes *routes = routes_new_empty(limit);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        routes_at(routes, graph, at)->guid = graph->switches[at].guid;
    return routes;
}

struct new_tables {
    struct routes *routes;
    const struct graph *graph;
};

static void add_table(void *context, unsigned worker, uint32_t at)
{
    (void)worker;
    const struct new_tables *tables = context;
    routes_edit_lft(tables->routes, tables->graph, at);
}

struct routes *routes_new_in_parallel(const struct graph *graph, unsigned threads)
{
    struct new_tables tables = {new_without_tables(graph), graph};
    parallel_for(graph_workers(graph, threads), graph->switch_count, add_table, &tables);
    return tables.routes;
}

struct routes *routes_new(const struct graph *graph)
{
    return routes_new_in_parallel(graph, 1);
}

struct routes *routes_from_switches(const struct graph *graph)
{
    struct routes *routes = new_without_tables(graph);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        routes_at(routes, graph, at)->lft = shared_ref(graph->switches[at].node->lft);
    return routes;
}

void routes_share_switch(struct switch_routes *own, const struct switch_routes *other)
{
    *own = *other;
    shared_ref(own->lft);
    shared_ref(own->unconfirmed_lft);
    shared_ref(own->turns);
    shared_ref(own->path_sls);
    shared_ref(own->sl2vl);
}

struct routes *routes_copy(const struct routes *routes, const struct graph *graph)
{
    struct routes *copy = new_without_tables(graph);
    uint32_t limit = copy->node_limit;
    memcpy(copy, routes, offsetof(struct routes, switches));
    copy->node_limit = limit;
    copy->upkeep = NULL;
    copy->leaders = NULL;
    shared_ref(copy->roots);
    shared_ref(copy->host_order);
    shared_ref(copy->passed_over);
    shared_ref(copy->credit_loop);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(routes, graph, at);
        if (own)
            routes_share_switch(routes_at(copy, graph, at), own);
    }
    return copy;
}

uint8_t *routes_edit_lft(struct routes *routes, const struct graph *graph, uint32_t at)
{
    struct switch_routes *own = routes_at(routes, graph, at);
    own->lft = shared_edit(own->lft, graph->lid_limit, NO_ROUTE);
    return own->lft;
}

void routes_set_text(char **field, const char *text)
{
    char *old = *field;
    size_t size = text ? strlen(text) + 1 : 0;
    *field = text ? memcpy(shared_new(size, NULL), text, size) : NULL;
    shared_unref(old);
}

uint8_t routes_path_sl(const struct routes *routes, const struct map *map, struct port_ref source,
                       unsigned dlid)
{
    if (!routes || !routes->uses_sls || !map_port(map, source))
        return 0;
    const struct node *home = map_node(map, source.node);
    if (home->type != NODE_SWITCH)
        home = map_node(map, home->ports[source.port].peer.node);
    const struct switch_routes *own = home ? routes_switch(routes, home) : NULL;
    return own && dlid < shared_size(own->path_sls) ? own->path_sls[dlid] : 0;
}

const uint8_t *routes_sl2vl(const struct routes *routes, const struct node *node, unsigned in,
                            unsigned out)
{
    /* VL 15 would drop the packets, so SL 15 shares VL 7. */
    static const uint8_t same_number[SL2VL_SIZE] = {0x01, 0x23, 0x45, 0x67, 0x89, 0xab, 0xcd, 0xe7};
    if (!routes || !routes->uses_sls)
        return NULL;
    const struct switch_routes *own = routes_switch(routes, node);
    size_t offset = routes_sl2vl_offset(node, in, out);
    return own && offset < shared_size(own->sl2vl) ? own->sl2vl + offset : same_number;
}
