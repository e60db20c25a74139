#include "routing/live/guard.h"

#include <string.h>

#include "core/base/alloc.h"
#include "routing/acyclic.h"

struct guard_step {
    uint32_t channel;
    uint32_t resume; /* the first turn from it that the search has yet to try */
};

struct guard *guard_new(struct turns *turns, const uint32_t *order,
                        bool (*is_used)(const void *owner, uint32_t in, uint32_t out),
                        const void *owner)
{
    struct acyclic *acyclic = order ? acyclic_with_order(turns, order) : acyclic_new(turns);
    if (!acyclic) {
        turns_free(turns);
        return NULL;
    }
    uint32_t count = turns->graph->channel_count;
    struct guard *guard = NEW(struct guard);
    *guard = (struct guard){
        .turns = turns,
        .in_tree = NEW_ARRAY(bool, count),
        .is_used = is_used,
        .owner = owner,
        .acyclic = acyclic,
        .confirmed = turns_new(turns->graph, 1),
        .refused = turns_new(turns->graph, 1),
        .path = NEW_ARRAY(struct guard_step, count),
        .visits = NEW_ARRAY(uint32_t, count),
    };
    return guard;
}

void guard_free(struct guard *guard)
{
    if (!guard)
        return;
    acyclic_free(guard->acyclic);
    turns_free(guard->turns);
    turns_free(guard->confirmed);
    turns_free(guard->refused);
    free(guard->in_tree);
    free(guard->path);
    free(guard->visits);
    free(guard);
}

static bool is_needed(struct guard *guard, uint32_t in, uint32_t out)
{
    if (guard->in_tree[in] && guard->in_tree[out] &&
        guard->turns->graph->channels[in].reverse != out)
        return true;
    if (!turns_has(guard->confirmed, in, out) && !guard->is_used(guard->owner, in, out))
        return false;
    turns_add(guard->confirmed, in, out);
    return true;
}

/* Drops the first stale turn of a path, and returns how many channels remain before it. */
static uint32_t cut_stale_turn(struct guard *guard, uint32_t length)
{
    const struct guard_step *path = guard->path;
    uint32_t kept = 1;
    while (kept < length && is_needed(guard, path[kept - 1].channel, path[kept].channel))
        kept++;
    if (kept < length)
        turns_remove(guard->turns, path[kept - 1].channel, path[kept].channel);
    for (uint32_t i = kept; i < length; i++)
        guard->visits[path[i].channel] = 0;
    return kept;
}

/* Whether turns in use lead from one channel to another. If not, no turns in the set do now. */
static bool leads_to(struct guard *guard, uint32_t start, uint32_t goal)
{
    uint32_t length = 0;
    guard->visit++;
    guard->path[length++] = (struct guard_step){.channel = start};
    while (length) {
        struct guard_step *step = &guard->path[length - 1];
        uint32_t next = turns_next(guard->turns, step->channel, step->resume);
        guard->work++;
        if (next == NO_INDEX) {
            length--;
            continue;
        }
        step->resume = next + 1;
        if (guard->visits[next] == guard->visit ||
            acyclic_follows_order(guard->acyclic, goal, next))
            continue;
        guard->visits[next] = guard->visit;
        guard->path[length++] = (struct guard_step){.channel = next};
        if (next != goal)
            continue;
        uint32_t kept = cut_stale_turn(guard, length);
        if (kept == length)
            return true;
        length = kept;
    }
    return false;
}

static bool try_turn(struct guard *guard, uint32_t in, uint32_t out)
{
    return (acyclic_follows_order(guard->acyclic, in, out) || !leads_to(guard, out, in)) &&
           acyclic_add(guard->acyclic, in, out);
}

bool guard_add_missing(struct guard *guard, uint32_t in, uint32_t out)
{
    /* Two switches that send a LID to each other: no search is needed to see that loop. */
    if (guard->turns->graph->channels[in].reverse == out)
        return false;
    if (!turns_has(guard->refused, in, out) && try_turn(guard, in, out))
        return true;
    turns_add(guard->refused, in, out);
    return false;
}

/* Adds the turns between a channel's link and the other tree links at the switch that it leaves. */
static bool add_tree_turns(struct guard *guard, uint32_t channel)
{
    const struct graph *graph = guard->turns->graph;
    FOR_EACH_OUTPUT(other, graph, graph->channels[channel].from)
        if (other != channel && guard->in_tree[other] &&
            !(try_turn(guard, graph->channels[channel].reverse, other) &&
              try_turn(guard, graph->channels[other].reverse, channel)))
            return false;
    return true;
}

bool guard_add_tree_link(struct guard *guard, uint32_t channel)
{
    uint32_t reverse = guard->turns->graph->channels[channel].reverse;
    guard->in_tree[channel] = guard->in_tree[reverse] = true;
    if (add_tree_turns(guard, channel) && add_tree_turns(guard, reverse))
        return true;
    guard->in_tree[channel] = guard->in_tree[reverse] = false;
    return false;
}

void guard_forget(struct guard *guard)
{
    const struct turns *turns = guard->turns;
    size_t size = (size_t)turns->graph->channel_count * turns->words * sizeof *turns->rows;
    memset(guard->confirmed->rows, 0, size);
    memset(guard->refused->rows, 0, size);
}
