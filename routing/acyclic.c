#include "routing/acyclic.h"

#include "core/base/alloc.h"
#include "core/base/bitset.h"

struct acyclic {
    struct turns *turns;
    uint32_t *order;     /* the channel at each position */
    uint32_t *positions; /* of each channel */
    uint32_t *found;     /* the positions that the current search has reached */
    uint32_t *moved;
    uint64_t *before, *after; /* sets of positions: what each of the two searches found */
};

struct acyclic *acyclic_with_order(struct turns *turns, const uint32_t *order)
{
    uint32_t count = turns->graph->channel_count;
    struct acyclic *acyclic = NEW(struct acyclic);
    *acyclic = (struct acyclic){
        .turns = turns,
        .order = xmemdup(order, count * sizeof *order),
        .positions = NEW_ARRAY(uint32_t, count),
        .found = NEW_ARRAY(uint32_t, count + 1),
        .moved = NEW_ARRAY(uint32_t, count),
        .before = NEW_ARRAY(uint64_t, count / 64 + 1),
        .after = NEW_ARRAY(uint64_t, count / 64 + 1),
    };
    for (uint32_t position = 0; position < count; position++)
        acyclic->positions[acyclic->order[position]] = position;
    return acyclic;
}

struct acyclic *acyclic_new(struct turns *turns)
{
    uint32_t *order = NEW_ARRAY(uint32_t, turns->graph->channel_count);
    struct acyclic *acyclic = turns_sort(turns, order) ? NULL : acyclic_with_order(turns, order);
    free(order);
    return acyclic;
}

void acyclic_free(struct acyclic *acyclic)
{
    if (!acyclic)
        return;
    free(acyclic->order);
    free(acyclic->positions);
    free(acyclic->found);
    free(acyclic->moved);
    free(acyclic->before);
    free(acyclic->after);
    free(acyclic);
}

bool acyclic_follows_order(const struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    return acyclic->positions[in] < acyclic->positions[out];
}

/* Queues a position if it is wanted and new. A branch here would be too hard to predict. */
static uint32_t reach(uint64_t *set, uint32_t *queue, uint32_t count, uint32_t position,
                      bool is_wanted)
{
    bool is_new = is_wanted & !bitset_has(set, position);
    bitset_add_if(set, position, is_new);
    queue[count] = position;
    return count + is_new;
}

/* Finds what follows `out` and stands before `in`. False if that includes `in` itself. */
static bool search_forward(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    const struct turns *turns = acyclic->turns;
    uint32_t *queue = acyclic->found, limit = acyclic->positions[in];
    uint32_t count = reach(acyclic->after, queue, 0, acyclic->positions[out], true);
    for (uint32_t i = 0; i < count && !bitset_has(acyclic->after, limit); i++) {
        uint32_t channel = acyclic->order[queue[i]];
        const uint32_t *next = &acyclic->positions[turns_first_out(turns, channel)];
        for (unsigned word = 0; word < turns->words; word++)
            for (uint64_t rest = turns_row(turns, channel)[word]; rest; rest &= rest - 1) {
                uint32_t position = next[word * 64 + __builtin_ctzll(rest)];
                count = reach(acyclic->after, queue, count, position, position <= limit);
            }
    }
    return !bitset_has(acyclic->after, limit);
}

/* Finds what leads to `in` and stands after `out`. */
static void search_backward(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    const struct graph *graph = acyclic->turns->graph;
    uint32_t *queue = acyclic->found, limit = acyclic->positions[out];
    uint32_t count = reach(acyclic->before, queue, 0, acyclic->positions[in], true);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t channel = acyclic->order[queue[i]], output = graph_output_index(graph, channel);
        FOR_EACH_OUTPUT(back, graph, graph->channels[channel].from) {
            uint32_t earlier = graph->channels[back].reverse;
            uint32_t position = acyclic->positions[earlier];
            bool turns_here = bitset_has(turns_row(acyclic->turns, earlier), output);
            count = reach(acyclic->before, queue, count, position, turns_here & (position > limit));
        }
    }
}

/* Appends, in rising order, the positions that either set has in the words from first to last. */
static uint32_t *list_positions(const uint64_t *set, const uint64_t *other, uint32_t first,
                                uint32_t last, uint32_t *end)
{
    for (uint32_t word = first; word <= last; word++)
        for (uint64_t rest = set[word] | other[word]; rest; rest &= rest - 1)
            *end++ = word * 64 + __builtin_ctzll(rest);
    return end;
}

/* Deals the positions found out again: first to the backward search, then to the forward one. */
static void reorder(struct acyclic *acyclic, uint32_t first, uint32_t last)
{
    const uint64_t *before = acyclic->before, *after = acyclic->after;
    uint32_t *found = acyclic->found, *moved = acyclic->moved;
    list_positions(after, after, first, last, list_positions(before, before, first, last, moved));
    uint32_t count = list_positions(before, after, first, last, found) - found;
    for (uint32_t i = 0; i < count; i++)
        moved[i] = acyclic->order[moved[i]];
    for (uint32_t i = 0; i < count; i++) {
        acyclic->order[found[i]] = moved[i];
        acyclic->positions[moved[i]] = found[i];
    }
}

static bool make_room(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    uint32_t first = acyclic->positions[out] / 64, last = acyclic->positions[in] / 64;
    bool possible = search_forward(acyclic, in, out);
    if (possible) {
        search_backward(acyclic, in, out);
        reorder(acyclic, first, last);
    }
    for (uint32_t word = first; word <= last; word++)
        acyclic->before[word] = acyclic->after[word] = 0;
    return possible;
}

bool acyclic_add(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    if (!acyclic_follows_order(acyclic, in, out) && !make_room(acyclic, in, out))
        return false;
    turns_add(acyclic->turns, in, out);
    return true;
}
