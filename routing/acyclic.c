#include "routing/acyclic.h"

#include "core/base/vector.h"

struct acyclic {
    struct turns *turns;
    uint32_t *order;     /* the channel at each position */
    uint32_t *positions; /* of each channel */
    uint32_t *found;     /* the positions that the current search has reached */
    uint32_t *moved;
    bool *is_found; /* by position */
    uint32_t found_count;
};

struct acyclic *acyclic_new(struct turns *turns)
{
    uint32_t count = turns->graph->channel_count;
    struct acyclic *acyclic = NEW(struct acyclic);
    *acyclic = (struct acyclic){
        .turns = turns,
        .order = NEW_ARRAY(uint32_t, count),
        .positions = NEW_ARRAY(uint32_t, count),
        .found = NEW_ARRAY(uint32_t, count),
        .moved = NEW_ARRAY(uint32_t, count),
        .is_found = NEW_ARRAY(bool, count),
    };
    if (turns_sort(turns, acyclic->order)) {
        acyclic_free(acyclic);
        return NULL;
    }
    for (uint32_t position = 0; position < count; position++)
        acyclic->positions[acyclic->order[position]] = position;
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
    free(acyclic->is_found);
    free(acyclic);
}

bool acyclic_follows_order(const struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    return acyclic->positions[in] < acyclic->positions[out];
}

static void reach(struct acyclic *acyclic, uint32_t position)
{
    if (acyclic->is_found[position])
        return;
    acyclic->is_found[position] = true;
    acyclic->found[acyclic->found_count++] = position;
}

/* Finds what follows `out` and stands before `in`. False if that includes `in` itself. */
static bool search_forward(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    uint32_t limit = acyclic->positions[in];
    reach(acyclic, acyclic->positions[out]);
    for (uint32_t i = 0; i < acyclic->found_count && !acyclic->is_found[limit]; i++)
        FOR_EACH_TURN(next, acyclic->turns, acyclic->order[acyclic->found[i]])
            if (acyclic->positions[next] <= limit)
                reach(acyclic, acyclic->positions[next]);
    return !acyclic->is_found[limit];
}

/* Finds what leads to `in` and stands after `out`. */
static void search_backward(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    const struct graph *graph = acyclic->turns->graph;
    uint32_t i = acyclic->found_count;
    reach(acyclic, acyclic->positions[in]);
    for (; i < acyclic->found_count; i++) {
        uint32_t channel = acyclic->order[acyclic->found[i]];
        FOR_EACH_EXIT(back, graph, graph->channels[channel].from) {
            uint32_t before = graph->channels[back].reverse;
            if (acyclic->positions[before] > acyclic->positions[out] &&
                turns_has(acyclic->turns, before, channel))
                reach(acyclic, acyclic->positions[before]);
        }
    }
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* Deals the positions found out again: first to the backward search, then to the forward one. */
static void reorder(struct acyclic *acyclic, uint32_t forward_count)
{
    uint32_t *found = acyclic->found, count = acyclic->found_count;
    qsort(found, forward_count, sizeof *found, compare_positions);
    qsort(found + forward_count, count - forward_count, sizeof *found, compare_positions);
    for (uint32_t i = 0; i < count; i++)
        acyclic->moved[i] = acyclic->order[found[(forward_count + i) % count]];
    qsort(found, count, sizeof *found, compare_positions);
    for (uint32_t i = 0; i < count; i++) {
        acyclic->order[found[i]] = acyclic->moved[i];
        acyclic->positions[acyclic->moved[i]] = found[i];
    }
}

static bool make_room(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    bool possible = search_forward(acyclic, in, out);
    if (possible) {
        uint32_t forward_count = acyclic->found_count;
        search_backward(acyclic, in, out);
        reorder(acyclic, forward_count);
    }
    while (acyclic->found_count)
        acyclic->is_found[acyclic->found[--acyclic->found_count]] = false;
    return possible;
}

bool acyclic_add(struct acyclic *acyclic, uint32_t in, uint32_t out)
{
    if (!acyclic_follows_order(acyclic, in, out) && !make_room(acyclic, in, out))
        return false;
    turns_add(acyclic->turns, in, out);
    return true;
}
