#include "routing/turns.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/bitset.h"

/* A stored block starts with a bit for each port that had a channel. One row for each follows. */
enum { PORT_WORDS = 4 };

static uint32_t lane_count(const struct turns *turns)
{
    return turns->graph->channel_count * turns->vl_count;
}

struct turns *turns_new(const struct graph *graph, unsigned vl_count)
{
    uint32_t most_outputs = 1;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        most_outputs = MAX(most_outputs, graph->switches[at].channel_count);
    struct turns *turns = NEW(struct turns);
    *turns = (struct turns){graph, vl_count, howmany(most_outputs * vl_count, 64), NULL};
    turns->rows = NEW_ARRAY(uint64_t, (size_t)lane_count(turns) * turns->words);
    return turns;
}

void turns_free(struct turns *turns)
{
    if (turns)
        free(turns->rows);
    free(turns);
}

/* The first set bit of a row from `bit` on, or NO_INDEX. */
static inline uint32_t next_bit(const uint64_t *row, unsigned words, unsigned bit)
{
    for (; bit / 64 < words; bit = (bit | 63) + 1) {
        uint64_t rest = row[bit / 64] >> bit % 64;
        if (rest)
            return bit + __builtin_ctzll(rest);
    }
    return NO_INDEX;
}

uint32_t turns_next(const struct turns *turns, uint32_t in, uint32_t from)
{
    uint32_t first = turns_first_out(turns, in);
    uint32_t bit = next_bit(turns_row(turns, in), turns->words, MAX(from, first) - first);
    return bit == NO_INDEX ? NO_INDEX : first + bit;
}

void turns_merge(struct turns *turns, const struct turns *other)
{
    for (size_t i = 0; i < (size_t)lane_count(turns) * turns->words; i++)
        turns->rows[i] |= other->rows[i];
}

struct turns *turns_copy(const struct turns *turns)
{
    struct turns *copy = turns_new(turns->graph, turns->vl_count);
    turns_merge(copy, turns);
    return copy;
}

/* Writes the shortest cycle through a lane that is on one, and returns its length. */
static uint32_t shortest_cycle(const struct turns *turns, uint32_t start, uint32_t *cycle)
{
    uint32_t *before = NEW_ARRAY(uint32_t, lane_count(turns));
    memset(before, 0xff, lane_count(turns) * sizeof *before);
    uint32_t *queue = cycle, queued = 1;
    queue[0] = start;
    for (uint32_t i = 0; before[start] == NO_INDEX; i++)
        FOR_EACH_TURN(out, turns, queue[i])
            if (before[out] == NO_INDEX) {
                before[out] = queue[i];
                if (out != start)
                    queue[queued++] = out;
            }
    uint32_t length = 1;
    for (uint32_t lane = before[start]; lane != start; lane = before[lane])
        length++;
    for (uint32_t i = length, lane = before[start]; i-- > 0; lane = before[lane])
        cycle[i] = lane;
    free(before);
    return length;
}

/* The first bit that is set in `row` and clear in `except`, or NO_INDEX. */
static inline uint32_t first_bit_except(const uint64_t *row, const uint64_t *except, unsigned words)
{
    for (unsigned word = 0; word < words; word++)
        if (row[word] & ~except[word])
            return word * 64 + __builtin_ctzll(row[word] & ~except[word]);
    return NO_INDEX;
}

/*
 * A depth-first search. Its stack grows from the start of `order`, and the result from the end.
 * Each switch has a row of its sorted lanes, so the time follows the lanes and not the turns.
 */
uint32_t turns_sort(const struct turns *turns, uint32_t *order)
{
    const struct graph *graph = turns->graph;
    uint32_t count = lane_count(turns), unsorted = count, on_cycle = NO_INDEX;
    bool *is_seen = NEW_ARRAY(bool, count);
    uint64_t *sorted = NEW_ARRAY(uint64_t, (size_t)graph->switch_count * turns->words);
    for (uint32_t start = 0; start < count && on_cycle == NO_INDEX; start++) {
        uint32_t depth = 0;
        if (!is_seen[start])
            order[depth++] = start;
        while (depth && on_cycle == NO_INDEX) {
            uint32_t lane = order[depth - 1], first = turns_first_out(turns, lane);
            const struct channel *link =
                &graph->channels[turns->vl_count == 1 ? lane : lane / turns->vl_count];
            is_seen[lane] = true;
            uint32_t bit = first_bit_except(turns_row(turns, lane),
                                            &sorted[(size_t)link->to * turns->words], turns->words);
            if (bit == NO_INDEX) {
                bit = lane - graph->switches[link->from].first_channel * turns->vl_count;
                bitset_add(sorted + (size_t)link->from * turns->words, bit);
                order[--unsorted] = lane;
                depth--;
            } else if (is_seen[first + bit]) {
                on_cycle = first + bit;
            } else {
                order[depth++] = first + bit;
            }
        }
    }
    free(is_seen);
    free(sorted);
    return on_cycle == NO_INDEX ? 0 : shortest_cycle(turns, on_cycle, order);
}

static bool is_tree_port(const struct graph *graph, const struct routes *routes, uint32_t at,
                         unsigned port)
{
    const struct switch_routes *own = routes_of(routes, graph, at);
    return own && own->tree_port == port;
}

void turns_add_tree(struct turns *turns, const struct routes *routes)
{
    const struct graph *graph = turns->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t branches[MAX_PORTS], count = 0;
        FOR_EACH_OUTPUT(index, graph, at) {
            const struct channel *channel = &graph->channels[index];
            if (is_tree_port(graph, routes, at, channel->port) ||
                is_tree_port(graph, routes, channel->to, channel->to_port))
                branches[count++] = index;
        }
        for (uint32_t in = 0; in < count; in++)
            for (uint32_t out = 0; out < count; out++)
                if (in != out)
                    turns_add(turns, graph->channels[branches[in]].reverse, branches[out]);
    }
}

static void list_ports(const struct graph *graph, uint32_t at, uint64_t *ports)
{
    memset(ports, 0, PORT_WORDS * sizeof *ports);
    FOR_EACH_OUTPUT(index, graph, at)
        bitset_add(ports, graph->channels[index].port);
}

void turns_store(const struct turns *turns, struct routes *routes)
{
    const struct graph *graph = turns->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        if (!routes_of(routes, graph, at))
            continue;
        uint64_t block[PORT_WORDS + MAX_PORTS * PORT_WORDS], *end = block + PORT_WORDS;
        unsigned words = howmany(graph->switches[at].channel_count, 64);
        list_ports(graph, at, block);
        FOR_EACH_OUTPUT(index, graph, at)
            for (unsigned word = 0; word < words; word++)
                *end++ = turns_row(turns, graph->channels[index].reverse)[word];

        size_t size = (end - block) * sizeof *block;
        struct switch_routes *own = routes_at(routes, graph, at);
        if (shared_size(own->turns) != size || memcmp(own->turns, block, size) != 0)
            own->turns = memcpy(shared_edit(own->turns, size, 0), block, size);
    }
}

static void load_renumbered(struct turns *turns, uint32_t at, const uint64_t *block)
{
    const struct graph *graph = turns->graph;
    uint32_t outputs[MAX_PORTS], count = 0;
    for (uint32_t port = 0; (port = next_bit(block, PORT_WORDS, port)) != NO_INDEX; port++)
        outputs[count++] = graph_channel_at(graph, at, port);
    unsigned words = howmany(count, 64);
    for (uint32_t in = 0; in < count; in++) {
        const uint64_t *row = &block[PORT_WORDS + in * words];
        for (uint32_t out = 0; (out = next_bit(row, words, out)) != NO_INDEX; out++)
            if (outputs[in] != NO_INDEX && outputs[out] != NO_INDEX)
                turns_add(turns, graph->channels[outputs[in]].reverse, outputs[out]);
    }
}

struct turns *turns_load(const struct graph *graph, const struct routes *routes)
{
    struct turns *turns = turns_new(graph, 1);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const struct switch_routes *own = routes_of(routes, graph, at);
        if (!own || !own->turns)
            continue;
        uint64_t ports[PORT_WORDS];
        list_ports(graph, at, ports);
        if (memcmp(ports, own->turns, sizeof ports) != 0) {
            load_renumbered(turns, at, own->turns);
            continue;
        }
        const uint64_t *stored = own->turns + PORT_WORDS;
        FOR_EACH_OUTPUT(index, graph, at)
            for (unsigned word = 0; word < howmany(graph->switches[at].channel_count, 64); word++)
                turns_row(turns, graph->channels[index].reverse)[word] = *stored++;
    }
    return turns;
}
