/*
 * Turns are added to the set and never dropped. The old routes and the new ones then fit one set
 * with no cycle, so no mix of the two has a credit loop while the tables are written.
 */
#include "routing/jobs/overlay.h"

#include "routing/jobs/placement.h"
#include "routing/lft_block.h"

struct entry {
    uint32_t at;
    uint16_t lid;
    uint8_t port;
};

typedef VECTOR(struct entry) entry_list;

struct overlay overlay_new(const struct graph *graph, const struct routes *routes,
                           const uint32_t *order)
{
    struct overlay overlay = {graph, routes_copy(routes, graph),
                              .turns = turns_load(graph, routes)};
    overlay.acyclic = acyclic_with_order(overlay.turns, order);
    return overlay;
}

struct routes *overlay_finish(struct overlay *overlay, const struct routes *held)
{
    const struct graph *graph = overlay->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        struct switch_routes *own = routes_at(overlay->routes, graph, at);
        const uint8_t *lft = routes_of(held, graph, at)->lft;
        size_t size = shared_size(lft);
        if (lft != own->lft && size == shared_size(own->lft) && !memcmp(lft, own->lft, size)) {
            shared_unref(own->lft);
            own->lft = shared_ref(lft);
        }
    }
    turns_store(overlay->turns, overlay->routes);
    acyclic_free(overlay->acyclic);
    turns_free(overlay->turns);
    return overlay->routes;
}

static uint8_t entry_of(const uint8_t *lft, unsigned lid)
{
    return lid < shared_size(lft) ? lft[lid] : NO_ROUTE;
}

static uint8_t out_port(const struct overlay *overlay, const struct routes *routes, uint32_t at,
                        unsigned lid)
{
    const struct switch_routes *own = routes_of(routes, overlay->graph, at);
    return own ? entry_of(own->lft, lid) : NO_ROUTE;
}

/* Leaves the value from before in the entry, so that a second call undoes the first. */
static void swap_entry(struct overlay *overlay, struct entry *entry)
{
    struct switch_routes *own = routes_at(overlay->routes, overlay->graph, entry->at);
    own->lft =
        shared_edit(own->lft, MAX(shared_size(own->lft), overlay->graph->lid_limit), NO_ROUTE);
    uint8_t old = own->lft[entry->lid];
    own->lft[entry->lid] = entry->port;
    entry->port = old;
}

static bool may_send(const struct overlay *overlay, uint32_t at, unsigned lid, unsigned port)
{
    const struct switch_routes *own = routes_of(overlay->routes, overlay->graph, at);
    return entry_of(own->lft, lid) == port ||
           (own->unconfirmed_lft && entry_of(own->unconfirmed_lft, lid) == port);
}

static bool add_turn(struct overlay *overlay, uint32_t in, uint32_t out)
{
    if (in == NO_INDEX || out == NO_INDEX || turns_has(overlay->turns, in, out))
        return true;
    if (overlay->acyclic)
        return acyclic_add(overlay->acyclic, in, out);
    turns_add(overlay->turns, in, out);
    return true;
}

/* Adds the turns into and out of the channel that an entry now names. False if one is not safe. */
static bool add_turns(struct overlay *overlay, const struct entry *entry)
{
    const struct graph *graph = overlay->graph;
    uint32_t output = graph_channel_at(graph, entry->at,
                                       out_port(overlay, overlay->routes, entry->at, entry->lid));
    if (output == NO_INDEX)
        return true;
    FOR_EACH_OUTPUT(back, graph, entry->at) {
        const struct channel *link = &graph->channels[back];
        if (!turns_has(overlay->turns, link->reverse, output) &&
            may_send(overlay, link->to, entry->lid, link->to_port) &&
            !add_turn(overlay, link->reverse, output))
            return false;
    }
    uint32_t next = graph->channels[output].to;
    return add_turn(
        overlay, output,
        graph_channel_at(graph, next, out_port(overlay, overlay->routes, next, entry->lid)));
}

static bool model_delivers(const struct overlay *overlay, const struct routes *model, uint32_t at,
                           unsigned lid)
{
    const struct graph *graph = overlay->graph;
    const struct endport *owner = graph_owner(graph, lid);
    for (unsigned hops = 0; hops <= MOST_FLOW_HOPS; hops++) {
        const struct switch_routes *own = routes_of(overlay->routes, graph, at);
        unsigned port = out_port(overlay, model, at, lid);
        if (graph->switches[at].is_fixed &&
            (port != entry_of(own->lft, lid) ||
             (own->unconfirmed_lft && port != entry_of(own->unconfirmed_lft, lid))))
            return false;
        uint32_t channel = graph_channel_at(graph, at, port);
        if (channel == NO_INDEX)
            return at == owner->home && port == owner->home_port;
        at = graph->channels[channel].to;
    }
    return false;
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->lid != b->lid ? COMPARE(a->lid, b->lid) : COMPARE(a->at, b->at);
}

static entry_list find_moved_entries(const struct overlay *overlay, const struct routes *model,
                                     const uint64_t *lids, uint64_t *unfinished)
{
    const struct graph *graph = overlay->graph;
    entry_list moved = {0};
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *other = routes_of(model, graph, at);
        const uint8_t *lft = routes_of(overlay->routes, graph, at)->lft,
                      *plain = other ? other->lft : lft;
        size_t size = MIN(shared_size(lft), shared_size(plain));
        FOR_EACH_DIFFERENT_BLOCK(block, lft, size, plain, size) {
            unsigned first = block * LFT_BLOCK_SIZE;
            for (uint64_t mask =
                     lids[block] ? lids[block] & block_differences(lft + first, plain + first) : 0;
                 mask;) {
                unsigned lid = first + mask_pop(&mask);
                if (graph_owner(graph, lid) && !model_delivers(overlay, model, at, lid))
                    continue;
                bitset_add(unfinished, lid);
                if (graph_owner(graph, lid))
                    VECTOR_PUSH(&moved, (struct entry){at, lid, plain[lid]});
            }
        }
    }
    VECTOR_SORT(&moved, compare_entries);
    return moved;
}

/* All of one LID go back together, so each of them follows the model to the end. */
void overlay_take_back(struct overlay *overlay, const struct routes *model, const uint64_t *lids,
                       uint64_t *unfinished)
{
    entry_list moved = find_moved_entries(overlay, model, lids, unfinished);
    for (size_t first = 0, end = 0; first < moved.count; first = end) {
        while (end < moved.count && moved.items[end].lid == moved.items[first].lid)
            swap_entry(overlay, &moved.items[end++]);
        bool is_safe = true;
        for (size_t i = first; is_safe && i < end; i++)
            is_safe = add_turns(overlay, &moved.items[i]);
        for (size_t i = first; !is_safe && i < end; i++)
            swap_entry(overlay, &moved.items[i]);
    }
    VECTOR_FREE(&moved);
}

/* The search has made sure of every turn, but has also added some that no path took in the end. */
static void write_paths(struct overlay *overlay, const struct traffic *traffic,
                        struct turns *before)
{
    acyclic_free(overlay->acyclic);
    turns_free(overlay->turns);
    overlay->acyclic = NULL;
    overlay->turns = before;
    entry_list moved = {0};
    VECTOR_FOR_EACH(flow, &traffic->flows)
        for (uint32_t hop = 0; hop < flow->path.length; hop++) {
            const struct channel *link = &overlay->graph->channels[flow->path.channels[hop]];
            if (out_port(overlay, overlay->routes, link->from, flow->lid) == link->port)
                continue;
            VECTOR_PUSH(&moved, (struct entry){link->from, flow->lid, link->port});
            swap_entry(overlay, &moved.items[moved.count - 1]);
        }
    VECTOR_FOR_EACH(entry, &moved)
        add_turns(overlay, entry);
    VECTOR_FREE(&moved);
}

void overlay_lay(struct overlay *overlay, struct traffic *traffic, const struct routes *held,
                 bool may_disturb, const atomic_bool *cancel)
{
    const struct switch_table *plain_tables = switch_tables_new(overlay->graph, overlay->routes);
    const struct switch_table *held_tables = switch_tables_new(overlay->graph, held);
    struct turns *before = turns_copy(overlay->turns);
    struct path_search *search =
        path_search_new(traffic, plain_tables, held_tables, overlay->turns, overlay->acyclic);
    placement_run(traffic, search, may_disturb, cancel);
    path_search_free(search);
    shared_unref(plain_tables);
    shared_unref(held_tables);
    write_paths(overlay, traffic, before);
}
