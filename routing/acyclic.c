/*
 * A turn against the order starts two searches among the channels that lie between its own two:
 * forward from the one that it leads to, and backward from the other. They take steps in turn. If
 * they meet, the turn would close a cycle. Otherwise what the first to finish has found moves past
 * the other end, so the work follows the smaller of the two sets.
 */
#include "routing/acyclic.h"

#include "core/base/alloc.h"
#include "core/base/bitset.h"
#include "core/base/vector.h"

/* The order is a circular list. Labels rise along it, with gaps for the channels that move. */
struct place {
    uint64_t label;
    uint32_t previous, next;
};

struct search {
    uint32_t *found;
    uint32_t count, done;
    uint64_t mark;
};

struct acyclic {
    struct turns *turns;
    uint32_t head;        /* the place that starts and ends the list; no channel's */
    struct place *places; /* by channel */
    uint64_t *marks;      /* by channel: that of the last search to find it */
    struct search forward, backward;
};

static void spread_labels(struct acyclic *acyclic)
{
    struct place *places = acyclic->places;
    uint64_t label = 0, gap = UINT64_MAX / (acyclic->head + UINT64_C(1));
    for (uint32_t at = places[acyclic->head].next; at != acyclic->head; at = places[at].next)
        places[at].label = label += gap;
}

static void link_after(struct place *places, uint32_t previous, uint32_t channel)
{
    places[channel].previous = previous;
    places[channel].next = places[previous].next;
    places[places[previous].next].previous = channel;
    places[previous].next = channel;
}

struct acyclic *acyclic_with_order(struct turns *turns, const uint32_t *order)
{
    uint32_t count = turns->graph->channel_count;
    struct acyclic *acyclic = NEW(struct acyclic);
    *acyclic = (struct acyclic){
        .turns = turns,
        .head = count,
        .places = NEW_ARRAY(struct place, count + 1),
        .marks = NEW_ARRAY(uint64_t, count),
        .forward.found = NEW_ARRAY(uint32_t, count + 1),
        .backward.found = NEW_ARRAY(uint32_t, count + 1),
    };
    acyclic->places[count] = (struct place){0, count, count};
    for (uint32_t position = 0; position < count; position++)
        link_after(acyclic->places, position ? order[position - 1] : count, order[position]);
    spread_labels(acyclic);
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
    free(acyclic->places);
    free(acyclic->marks);
    free(acyclic->forward.found);
    free(acyclic->backward.found);
    free(acyclic);
}

bool acyclic_follows_order(const struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    return acyclic->places[in].label < acyclic->places[out].label;
}

/* Queues a channel if it is wanted and new. A branch here would be too hard to predict. */
static inline void reach(uint64_t *marks, struct search *search, uint32_t channel, bool is_wanted)
{
    bool is_new = is_wanted & (marks[channel] != search->mark);
    marks[channel] = is_new ? search->mark : marks[channel];
    search->found[search->count] = channel;
    search->count += is_new;
}

/* Each of these two takes one channel's turns, and tells whether it met the other search. */
static bool step_forward(struct acyclic *acyclic, uint64_t limit)
{
    const struct turns *turns = acyclic->turns;
    struct search search = acyclic->forward;
    uint32_t channel = search.found[search.done++], first = turns_first_out(turns, channel);
    bool have_met = false;
    for (unsigned word = 0; word < turns->words; word++)
        for (uint64_t rest = turns_row(turns, channel)[word]; rest; rest &= rest - 1) {
            uint32_t later = first + word * 64 + __builtin_ctzll(rest);
            have_met |= acyclic->marks[later] == acyclic->backward.mark;
            reach(acyclic->marks, &search, later, acyclic->places[later].label < limit);
        }
    acyclic->forward = search;
    return have_met;
}

static bool step_backward(struct acyclic *acyclic, uint64_t limit)
{
    const struct graph *graph = acyclic->turns->graph;
    struct search search = acyclic->backward;
    uint32_t channel = search.found[search.done++], output = graph_output_index(graph, channel);
    bool have_met = false;
    FOR_EACH_OUTPUT(back, graph, graph->channels[channel].from) {
        uint32_t earlier = graph->channels[back].reverse;
        if (!bitset_has(turns_row(acyclic->turns, earlier), output))
            continue;
        have_met |= acyclic->marks[earlier] == acyclic->forward.mark;
        reach(acyclic->marks, &search, earlier, acyclic->places[earlier].label > limit);
    }
    acyclic->backward = search;
    return have_met;
}

static int compare_labels(const void *a, const void *b, void *context)
{
    const struct place *places = context;
    return COMPARE(places[*(const uint32_t *)a].label, places[*(const uint32_t *)b].label);
}

/* Moves what a search has found, in its present order, to just before or after a channel. */
static void move_beside(struct acyclic *acyclic, struct search *search, uint32_t anchor,
                        bool goes_before)
{
    struct place *places = acyclic->places;
    qsort_r(search->found, search->count, sizeof *search->found, compare_labels, places);
    for (uint32_t i = 0; i < search->count; i++) {
        const struct place *place = &places[search->found[i]];
        places[place->previous].next = place->next;
        places[place->next].previous = place->previous;
    }
    uint32_t previous = goes_before ? places[anchor].previous : anchor,
             next = places[previous].next;
    uint64_t end = next == acyclic->head ? UINT64_MAX : places[next].label;
    uint64_t gap = (end - places[previous].label) / (search->count + UINT64_C(1));
    for (uint32_t i = 0; i < search->count; previous = search->found[i++]) {
        link_after(places, previous, search->found[i]);
        places[search->found[i]].label = places[previous].label + gap;
    }
    if (!gap)
        spread_labels(acyclic);
}

static void start_search(struct acyclic *acyclic, struct search *search, uint32_t channel,
                         uint64_t mark)
{
    *search = (struct search){search->found, 1, 0, mark};
    search->found[0] = channel;
    acyclic->marks[channel] = mark;
}

static bool make_room(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    struct search *forward = &acyclic->forward, *backward = &acyclic->backward;
    start_search(acyclic, forward, out, backward->mark + 1);
    start_search(acyclic, backward, in, forward->mark + 1);
    while (forward->done < forward->count && backward->done < backward->count)
        if (forward->count <= backward->count ? step_forward(acyclic, acyclic->places[in].label)
                                              : step_backward(acyclic, acyclic->places[out].label))
            return false;
    if (forward->done == forward->count)
        move_beside(acyclic, forward, in, false);
    else
        move_beside(acyclic, backward, out, true);
    return true;
}

bool acyclic_add(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    if (!acyclic_follows_order(acyclic, in, out) && !make_room(acyclic, in, out))
        return false;
    turns_add(acyclic->turns, in, out);
    return true;
}
