#include "routing/live/fixed.h"

#include "core/base/disjoint.h"
#include "routing/fixed_switch.h"
#include "routing/lft_block.h"

static uint8_t *sized(const uint8_t *lft, size_t size)
{
    shared_ref(lft);
    return shared_size(lft) == size ? (uint8_t *)lft : shared_edit(lft, size, NO_ROUTE);
}

/* Nothing may pass through a switch whose table is unknown. */
static uint8_t *held_table(const struct repair *repair, uint32_t at)
{
    const struct graph *graph = repair->graph;
    uint8_t *lft = sized(graph->switches[at].node->lft, repair->table_size);
    if (!graph->switches[at].node->lft)
        FOR_EACH_DELIVERY(index, graph, at)
            memset(lft + graph->endports[index].lid, graph->endports[index].home_port,
                   graph->endports[index].lid_count);
    return lft;
}

/* An entry above LinearFDBTop is unconfirmed too, as the top may have risen unseen. */
static uint8_t *unconfirmed_table(const struct repair *repair, const struct node *node,
                                  const uint8_t *lft)
{
    if (!node->lft)
        return NULL;
    uint8_t *other = sized(node->unconfirmed_lft ? node->unconfirmed_lft : lft, repair->table_size);
    for (unsigned lid = fixed_switch_top(node) + 1; lid < repair->table_size; lid++)
        if (other[lid] == lft[lid] && lft[lid] != NO_ROUTE) {
            other = shared_edit(other, repair->table_size, NO_ROUTE);
            other[lid] = NO_ROUTE;
        }
    if (other != lft)
        return other;
    shared_unref(other);
    return NULL;
}

/* Returns whether there are any. */
static bool make_holes_of_differences(struct repair *repair, uint32_t at, const uint8_t *a,
                                      const uint8_t *b)
{
    size_t count = repair->holes.count, size = repair->table_size;
    FOR_EACH_DIFFERENT_BLOCK(block, a, size, b, size)
        for (uint64_t entries =
                 block_differences(block_of(a, size, block), block_of(b, size, block));
             entries;)
            repair_make_hole(repair, at, block * LFT_BLOCK_SIZE + mask_pop(&entries));
    return repair->holes.count > count;
}

static bool take_table(struct repair *repair, uint32_t at)
{
    struct switch_routes *own = routes_at(repair->routes, repair->graph, at);
    uint8_t *lft = own->lft, *other = NULL;
    bool differs = false;
    own->is_fixed = repair->graph->switches[at].is_fixed;
    if (own->is_fixed) {
        repair->tables[at].lft = own->lft = held_table(repair, at);
        other = unconfirmed_table(repair, repair->graph->switches[at].node, own->lft);
        differs = make_holes_of_differences(repair, at, own->lft, lft);
        shared_unref(lft);
    }
    if (other && make_holes_of_differences(repair, at, own->lft, other))
        differs |= other != own->unconfirmed_lft;
    shared_unref(own->unconfirmed_lft);
    repair->tables[at].unconfirmed_lft = own->unconfirmed_lft = other;
    return differs;
}

bool fixed_take_tables(struct repair *repair)
{
    bool differs = false;
    for (uint32_t at = 0; at < repair->graph->switch_count; at++)
        differs |= take_table(repair, at);
    return differs;
}

/* With no guard to find a forwarding loop, nothing is left to send to a changed entry. */
static bool admit(struct repair *repair, unsigned lid, uint32_t in, uint32_t out)
{
    const struct channel *link = &repair->graph->channels[in];
    bool is_from_fixed = repair_is_fixed(repair, link->from);
    if (out == NO_INDEX || (repair->guard ? guard_add(repair->guard, in, out) : is_from_fixed))
        return true;
    uint32_t other = is_from_fixed ? link->to : link->from;
    if (repair_is_fixed(repair, other))
        return false;
    repair_make_hole(repair, other, lid);
    repair->widened = true;
    return true;
}

static bool admit_around(struct repair *repair, unsigned lid, uint32_t output)
{
    if (output == NO_INDEX)
        return true;
    const struct graph *graph = repair->graph;
    const struct switch_table *next = &repair->tables[graph->channels[output].to];
    bool fits = admit(repair, lid, output, table_channel(next, lid));
    fits &= admit(repair, lid, output, table_other_channel(next, lid));
    FOR_EACH_OUTPUT(back, graph, graph->channels[output].from) {
        const struct channel *link = &graph->channels[back];
        if (table_may_send(&repair->tables[link->to], lid, link->to_port))
            fits &= admit(repair, lid, link->reverse, output);
    }
    return fits;
}

bool fixed_admit_turns(struct repair *repair)
{
    bool fits = true;
    for (size_t i = 0; repair->graph->fixed_count && i < repair->holes.count; i++) {
        struct hole hole = repair->holes.items[i];
        if (!repair_is_fixed(repair, hole.at))
            continue;
        const struct switch_table *table = &repair->tables[hole.at];
        fits &= admit_around(repair, hole.lid, table_channel(table, hole.lid));
        fits &= admit_around(repair, hole.lid, table_other_channel(table, hole.lid));
    }
    return fits;
}

static bool add_forced_turns(struct repair *repair, const struct turns *used)
{
    bool fits = true;
    for (uint32_t in = 0; in < repair->graph->channel_count; in++) {
        const struct channel *link = &repair->graph->channels[in];
        if (repair_is_fixed(repair, link->from) && repair_is_fixed(repair, link->to))
            FOR_EACH_TURN(out, used, in)
                fits &= guard_add(repair->guard, in, out);
    }
    return fits;
}

void fixed_force_turns(struct repair *repair)
{
    if (repair->graph->fixed_count < 2)
        return;
    struct turns *used = repair_find_turns(repair), *none = turns_new(repair->graph, 1);
    repair_spare(repair, none);
    if (!add_forced_turns(repair, used)) {
        memset(repair->guard->in_tree, 0, repair->graph->channel_count * sizeof(bool));
        guard_forget(repair->guard);
        add_forced_turns(repair, used);
    }
    repair_spare(repair, NULL);
    turns_free(used);
    turns_free(none);
}

void fixed_close_transit(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        const struct channel *link = &graph->channels[channel];
        if (repair_is_fixed(repair, link->from) || !repair_is_fixed(repair, link->to))
            continue;
        for (unsigned lid = 0; lid < repair->table_size; lid++)
            if (repair->tables[link->from].lft[lid] == link->port &&
                table_channel(&repair->tables[link->to], lid) != NO_INDEX)
                repair_make_hole(repair, link->from, lid);
    }
    repair->widened = true;
}

static uint32_t *new_sets(uint32_t count)
{
    uint32_t *leaders = NEW_ARRAY(uint32_t, count);
    for (uint32_t at = 0; at < count; at++)
        leaders[at] = at;
    return leaders;
}

/* False if the two ends were in one set already. */
static bool join_ends(uint32_t *leaders, const struct channel *link)
{
    uint32_t near = disjoint_leader(leaders, link->from), far = disjoint_leader(leaders, link->to);
    leaders[near] = far;
    return near != far;
}

static bool is_flooded(const struct graph *graph, uint32_t channel)
{
    const struct graph_switch *from = &graph->switches[graph->channels[channel].from];
    return from->is_fixed &&
           fixed_switch_floods(graph->map, from->node, graph->channels[channel].port);
}

static bool touches_fixed(const struct repair *repair, const struct channel *link)
{
    return repair_is_fixed(repair, link->from) || repair_is_fixed(repair, link->to);
}

/* Flooded links that close a circle belong to different groups, so one of them may be left out. */
static bool replant(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    struct guard *guard = repair->guard;
    bool *was_in_tree = xmemdup(guard->in_tree, graph->channel_count * sizeof(bool)), fits = true;
    uint32_t *leaders = new_sets(graph->switch_count);
    memset(guard->in_tree, 0, graph->channel_count * sizeof(bool));
    guard_forget(guard);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (is_flooded(graph, channel) && join_ends(leaders, &graph->channels[channel]))
            fits &= guard_add_tree_link(guard, channel);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        const struct channel *link = &graph->channels[channel];
        if (was_in_tree[channel] && !(repair->avoids_fixed && touches_fixed(repair, link)) &&
            join_ends(leaders, link))
            guard_add_tree_link(guard, channel);
    }
    free(was_in_tree);
    free(leaders);
    return fits;
}

bool fixed_pin_forest(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    for (uint32_t at = 0; graph->fixed_count && at < graph->switch_count; at++)
        if (graph->switches[at].is_fixed)
            FOR_EACH_OUTPUT(channel, graph, at)
                if (repair->guard->in_tree[channel] ? repair->avoids_fixed
                                                    : is_flooded(graph, channel))
                    return replant(repair);
    return true;
}

uint32_t *fixed_regions(const struct repair *repair)
{
    const struct graph *graph = repair->graph;
    if (!graph->fixed_count)
        return NULL;
    uint32_t *leaders = new_sets(graph->switch_count);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        if (repair->guard->in_tree[channel] || !touches_fixed(repair, &graph->channels[channel]))
            join_ends(leaders, &graph->channels[channel]);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        leaders[at] = disjoint_leader(leaders, at);
    return leaders;
}
