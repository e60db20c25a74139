/*
 * An entry that changed is checked with its neighbours. A switch is scanned whole if anything else
 * that its entries depend on has changed: a link, a stored turn, or what it admits to.
 */
#include "routing/verify_change.h"

#include <errno.h>

#include "core/base/thread.h"
#include "core/base/vector.h"
#include "routing/lft_block.h"
#include "routing/table_scan.h"
#include "routing/verify.h"

/* A scan is quicker than checking more than one in so many entries of a table. */
enum { SCAN_SHARE = 32 };

struct difference {
    unsigned block;
    uint64_t entries;
};

struct verifier {
    const struct change_check *check;
    const struct graph *graph;
    const struct switch_table *tables;
    struct turns *turns;                   /* as stored */
    bool *must_scan;                       /* by switch */
    VECTOR(struct difference) differences; /* of one switch */
    uint64_t entries;
    struct error *error;
};

static int fail_at(const struct verifier *verifier, uint32_t at, const char *fault)
{
    return error_set(verifier->error, EINVAL, "%s %s",
                     node_name(verifier->graph->switches[at].node).text, fault);
}

static int check_cancel(const struct verifier *verifier)
{
    thread_busy("verifying routes");
    return verifier->check->cancel && *verifier->check->cancel
               ? error_set(verifier->error, ECANCELED, "routing was cancelled")
               : 0;
}

static int check_dead_end(const struct verifier *verifier, uint32_t at)
{
    return routes_of(verifier->check->routes, verifier->graph, at)->has_dead_ends
               ? 0
               : fail_at(verifier, at, "has an entry that leads nowhere");
}

static int fail_on_turn(const struct verifier *verifier, uint32_t at)
{
    return fail_at(verifier, at, "starts a turn that is not known to be free of loops");
}

static void scan_with_neighbours(struct verifier *verifier, uint32_t at)
{
    verifier->must_scan[at] = true;
    FOR_EACH_OUTPUT(channel, verifier->graph, at)
        verifier->must_scan[verifier->graph->channels[channel].to] = true;
}

static bool has_turn(const struct verifier *verifier, uint32_t in, uint32_t out)
{
    return in == NO_INDEX || out == NO_INDEX || turns_has(verifier->turns, in, out);
}

static int check_delivery(const struct verifier *verifier, uint32_t at, unsigned lid)
{
    const struct endport *owner = graph_owner(verifier->graph, lid);
    const struct switch_table *table = &verifier->tables[at];
    bool is_good = !owner || (owner->home == at ? table->lft[lid] == owner->home_port
                                                : table_channel(table, lid) != NO_INDEX);
    return is_good ? 0 : check_dead_end(verifier, at);
}

static int check_entry(const struct verifier *verifier, uint32_t at, unsigned lid)
{
    const struct graph *graph = verifier->graph;
    uint32_t output = table_channel(&verifier->tables[at], lid);
    if (output != NO_INDEX) {
        const struct switch_table *next = &verifier->tables[graph->channels[output].to];
        if (!has_turn(verifier, output, table_channel(next, lid)) ||
            !has_turn(verifier, output, table_other_channel(next, lid)))
            return fail_on_turn(verifier, at);
        FOR_EACH_OUTPUT(back, graph, at) {
            const struct channel *link = &graph->channels[back];
            if (!has_turn(verifier, link->reverse, output) &&
                table_may_send(&verifier->tables[link->to], lid, link->to_port))
                return fail_on_turn(verifier, link->to);
        }
    }
    return check_delivery(verifier, at, lid);
}

static int compare_tables(struct verifier *verifier, uint32_t at, const uint8_t *old)
{
    const uint8_t *lft = verifier->tables[at].lft;
    size_t size = shared_size(lft), old_size = shared_size(old), count = 0;
    verifier->differences.count = 0;
    FOR_EACH_DIFFERENT_BLOCK(block, lft, size, old, old_size) {
        uint64_t entries =
            block_differences(block_of(lft, size, block), block_of(old, old_size, block));
        if (block < size / LFT_BLOCK_SIZE)
            VECTOR_PUSH(&verifier->differences, (struct difference){block, entries});
        count += __builtin_popcountll(entries);
    }
    verifier->entries += count;
    if (count > size / SCAN_SHARE) {
        scan_with_neighbours(verifier, at);
        return 0;
    }
    VECTOR_FOR_EACH(difference, &verifier->differences)
        while (difference->entries)
            if (check_entry(verifier, at,
                            difference->block * LFT_BLOCK_SIZE + mask_pop(&difference->entries)))
                return EINVAL;
    return 0;
}

static bool has_new_link(const struct verifier *verifier, uint32_t at, uint32_t was)
{
    const struct graph *graph = verifier->graph, *old = verifier->check->old_graph;
    FOR_EACH_OUTPUT(channel, graph, at) {
        const struct channel *link = &graph->channels[channel];
        uint32_t before = graph_channel_at(old, was, link->port);
        if (before == NO_INDEX || old->channels[before].to_port != link->to_port ||
            old->switches[old->channels[before].to].guid != graph->switches[link->to].guid)
            return true;
    }
    return false;
}

/* Past the end of the shorter there must be no route. */
static bool is_same_table(const uint8_t *a, const uint8_t *b)
{
    size_t a_size = shared_size(a), b_size = shared_size(b);
    FOR_EACH_DIFFERENT_BLOCK(block, a, a_size, b, b_size)
        return false;
    return true;
}

static int compare_switch(struct verifier *verifier, uint32_t at)
{
    const struct change_check *check = verifier->check;
    const struct graph_switch *here = &verifier->graph->switches[at];
    const struct switch_routes *own = routes_of(check->routes, verifier->graph, at);
    const struct switch_routes *old = routes_of(check->old_routes, verifier->graph, at);
    uint32_t was = graph_switch_with_id(check->old_graph, here->id);
    if (!own)
        return fail_at(verifier, at, "has no table");
    if (here->is_fixed && here->node->lft && !is_same_table(own->lft, here->node->lft))
        return fail_at(verifier, at, "cannot be written, yet its table was changed");
    if (own->has_dead_ends && !check->is_step && !verifier->graph->fixed_count)
        return fail_at(verifier, at, "lacks routes, although every switch can be written");

    bool is_new = !old || was == NO_INDEX;
    if (is_new || has_new_link(verifier, at, was) || own->unconfirmed_lft != old->unconfirmed_lft)
        scan_with_neighbours(verifier, at);
    else if (here->channel_count != check->old_graph->switches[was].channel_count ||
             (old->has_dead_ends && !own->has_dead_ends))
        verifier->must_scan[at] = true;
    return is_new ? 0 : compare_tables(verifier, at, old->lft);
}

/* Turns that are no longer stored must no longer be taken. */
static void compare_turns(struct verifier *verifier)
{
    struct turns *old = turns_load(verifier->graph, verifier->check->old_routes);
    for (size_t i = 0; i < (size_t)verifier->graph->channel_count * old->words; i++)
        if (old->rows[i] & ~verifier->turns->rows[i])
            verifier->must_scan[verifier->graph->channels[i / old->words].from] = true;
    turns_free(old);
}

/* An entry that did not change is a dead end all the same if its LID is new, or has moved. */
static int compare_lids(const struct verifier *verifier)
{
    const struct graph *graph = verifier->graph, *old_graph = verifier->check->old_graph;
    for (unsigned lid = 0; lid < graph->lid_limit; lid++) {
        const struct endport *owner = graph_owner(graph, lid), *old = graph_owner(old_graph, lid);
        if (!owner || (old && old->home_port == owner->home_port &&
                       old_graph->switches[old->home].guid == graph->switches[owner->home].guid))
            continue;
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (!verifier->must_scan[at] && check_delivery(verifier, at, lid))
                return EINVAL;
    }
    return 0;
}

static int check_stored(const struct verifier *verifier, const struct turns *found)
{
    for (size_t i = 0; i < (size_t)verifier->graph->channel_count * found->words; i++)
        if (found->rows[i] & ~verifier->turns->rows[i])
            return fail_on_turn(verifier, verifier->graph->channels[i / found->words].from);
    return 0;
}

static int scan_switches(const struct verifier *verifier)
{
    struct table_scan *scan = table_scan_new(verifier->graph, verifier->tables, false);
    struct turns *found = turns_new(verifier->graph, 1);
    turns_add_tree(found, verifier->check->routes);
    int code = 0;
    for (uint32_t at = 0; !code && at < verifier->graph->switch_count; at++)
        if (verifier->must_scan[at])
            code = table_scan_switch(scan, at, found) ? check_cancel(verifier)
                                                      : check_dead_end(verifier, at);
    if (!code)
        code = check_stored(verifier, found);
    turns_free(found);
    table_scan_free(scan);
    return code;
}

/* Parents that run in a longer circle make a cycle of turns. */
static int check_tree(const struct verifier *verifier)
{
    const struct graph *graph = verifier->graph;
    unsigned roots = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        unsigned port = routes_of(verifier->check->routes, graph, at)->tree_port;
        uint32_t up = graph_channel_at(graph, at, port);
        bool is_good = port ? up != NO_INDEX &&
                                  routes_of(verifier->check->routes, graph, graph->channels[up].to)
                                          ->tree_port != graph->channels[up].to_port
                            : !roots++ || verifier->check->is_step;
        if (!is_good)
            return fail_at(verifier, at, "is not joined to the spanning tree");
    }
    return 0;
}

static int sort_turns(const struct verifier *verifier, struct change_proof *proof)
{
    uint32_t *order = xreallocarray(NULL, verifier->graph->channel_count + 1, sizeof *order);
    uint32_t length = turns_sort(verifier->turns, order);
    if (!length) {
        *proof = (struct change_proof){verifier->entries, order};
        return 0;
    }
    struct error cycle;
    verify_describe_cycle(verifier->turns, order, length, &cycle);
    free(order);
    return error_set(verifier->error, EINVAL, "credit loop: %s", cycle.text);
}

static bool passes(struct verifier *verifier, struct change_proof *proof)
{
    compare_turns(verifier);
    for (uint32_t at = 0; at < verifier->graph->switch_count; at++)
        if (check_cancel(verifier) || compare_switch(verifier, at))
            return false;
    return !compare_lids(verifier) && !scan_switches(verifier) && !check_tree(verifier) &&
           !sort_turns(verifier, proof);
}

bool verify_change(const struct change_check *check, struct change_proof *proof,
                   struct error *error)
{
    struct verifier verifier = {
        .check = check,
        .graph = check->graph,
        .tables = switch_tables_new(check->graph, check->routes),
        .turns = turns_load(check->graph, check->routes),
        .must_scan = NEW_ARRAY(bool, check->graph->switch_count),
        .error = error,
    };
    bool is_sound = passes(&verifier, proof);
    shared_unref(verifier.tables);
    turns_free(verifier.turns);
    free(verifier.must_scan);
    VECTOR_FREE(&verifier.differences);
    return is_sound;
}
