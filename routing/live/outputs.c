/*
 * Nearest first, each open switch takes an output port to a closed neighbour: its old one if that
 * is still among the shortest, else the one with the least load on the way. The guard has the last
 * word.
 */
#include "routing/live/outputs.h"

#include <sys/param.h>

/* A valley in a switch where the tree has one already adds little to what is in the way. */
static bool is_new_valley(const struct column *column, uint32_t in, uint32_t out)
{
    const struct channel *link = &column->graph->channels[in];
    const bool *in_tree = column->repair->guard->in_tree;
    uint32_t height = column->heights[link->to];
    return height < column->heights[link->from] && height < column->heights[far_end(column, out)] &&
           !(column->tree_uplinks[link->to] > 1 && (in_tree[in] || in_tree[out]));
}

static bool may_turn(struct column *column, uint32_t in, uint32_t out, bool valleys)
{
    struct guard *guard = column->repair->guard;
    return out == NO_INDEX || turns_has(guard->turns, in, out) ||
           ((valleys || !is_new_valley(column, in, out)) && guard_add_missing(guard, in, out));
}

bool outputs_may_take(struct column *column, uint32_t output, bool valleys)
{
    return may_turn(column, output, column->places[far_end(column, output)].output, valleys);
}

bool outputs_feeders_may_follow(struct column *column, uint32_t at, uint32_t output)
{
    uint32_t ins[MAX_PORTS], count = 0;
    FOR_EACH_OUTPUT(back, column->graph, at)
        if (column_is_fed_by(column, back) &&
            column->places[far_end(column, back)].standing != OPEN) {
            ins[count] = column->graph->channels[back].reverse;
            if (!may_turn(column, ins[count++], output, false))
                return false;
        }
    /* None of these turns is in use yet, so the guard may have dropped one to make room. */
    const struct turns *turns = column->repair->guard->turns;
    for (uint32_t i = 0; i < count; i++) {
        if (!turns_has(turns, ins[i], output))
            return false;
        VECTOR_PUSH(&column->touched, column->graph->channels[ins[i]].from);
    }
    uint32_t onward = column->places[far_end(column, output)].output;
    return onward == NO_INDEX || turns_has(turns, output, onward);
}

static float load_on_the_way(const struct column *column, uint32_t output, float more)
{
    float sum = 0;
    for (; output != NO_INDEX; output = column->places[far_end(column, output)].output)
        sum += (column->repair->loads[output] + more) / (float)column->graph->channels[output].mbps;
    return sum;
}

/* Traffic to switches is no load, and only had better not make new turns. */
static float cost_of(const struct column *column, uint32_t output, uint32_t hosts)
{
    if (column->owner->kind == ENDPORT_HOST)
        return load_on_the_way(column, output, (float)hosts);
    uint32_t onward = column->places[far_end(column, output)].output;
    return onward != NO_INDEX && !turns_has(column->repair->guard->turns, output, onward) ? 1 : 0;
}

struct option {
    uint32_t output;
    float cost;
};

/* The output ports that give a route of the length that the switch is to try. Returns how many. */
static unsigned list_options(const struct column *column, uint32_t at, struct option *options)
{
    const struct place *place = &column->places[at];
    unsigned count = 0;
    FOR_EACH_OUTPUT(output, column->graph, at) {
        const struct place *next = &column->places[far_end(column, output)];
        if (next->standing == CLOSED && next->hops + 1 == place->hops)
            options[count++] = (struct option){output, cost_of(column, output, place->hosts)};
    }
    return count;
}

/* The best permitted output port for a route of that length, or NO_INDEX. */
static uint32_t choose_output(struct column *column, uint32_t at, bool valleys)
{
    const struct place *place = &column->places[at];
    uint32_t old = column_output(column, at);
    const struct place *next = old == NO_INDEX ? NULL : &column->places[far_end(column, old)];
    if (next && next->standing == CLOSED && next->hops < place->hops &&
        outputs_may_take(column, old, valleys))
        return old;

    struct option options[MAX_PORTS];
    for (unsigned count = list_options(column, at, options); count;) {
        struct option *best = options;
        for (unsigned i = 1; i < count; i++)
            if (options[i].cost < best->cost)
                best = &options[i];

        if (outputs_may_take(column, best->output, valleys) &&
            (!column->is_shallow || outputs_feeders_may_follow(column, at, best->output)))
            return best->output;
        *best = options[--count];
    }
    return NO_INDEX;
}

/* The fewest hops, above `least`, that a closed neighbour offers; NO_INDEX if none does. */
static uint32_t next_offer(struct column *column, uint32_t at, uint32_t least)
{
    uint32_t hops = NO_INDEX;
    column->work += column->graph->switches[at].channel_count;
    FOR_EACH_OUTPUT(output, column->graph, at) {
        const struct place *next = column_look_at(column, far_end(column, output));
        if (next->standing == CLOSED && next->hops >= least)
            hops = MIN(hops, next->hops + 1);
    }
    return hops;
}

static void close_switch(struct column *column, uint32_t at, uint32_t output)
{
    struct place *place = &column->places[at];
    if (output != column_output(column, at))
        column_move(column, at, column->graph->channels[output].port);
    place->standing = CLOSED;
    place->output = output;
    FOR_EACH_OUTPUT(channel, column->graph, at) {
        struct place *neighbour = &column->places[far_end(column, channel)];
        if (neighbour->standing == OPEN)
            neighbour->hops = MIN(neighbour->hops, place->hops + 1);
    }
}

void outputs_choose(struct column *column, bool valleys)
{
    for (size_t i = 0; i < column->open.count; i++) {
        uint32_t at = column->open.items[i], hops = next_offer(column, at, 0);
        column->places[at].hops = hops;
    }
    for (;;) {
        uint32_t hops = NO_INDEX;
        VECTOR_FOR_EACH(at, &column->open)
            hops = MIN(hops, column->places[*at].hops);
        if (hops == NO_INDEX)
            return;
        size_t kept = 0;
        VECTOR_FOR_EACH(at, &column->open) {
            struct place *place = &column->places[*at];
            uint32_t output = place->hops == hops ? choose_output(column, *at, valleys) : NO_INDEX;
            if (output != NO_INDEX) {
                close_switch(column, *at, output);
                continue;
            }
            if (place->hops == hops)
                place->hops = next_offer(column, *at, hops);
            column->open.items[kept++] = *at;
        }
        column->open.count = kept;
    }
}
