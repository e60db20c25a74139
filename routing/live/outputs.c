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

static bool has_turn(const struct column *column, uint32_t in, uint32_t out)
{
    const struct guard *guard = column->repair->guard;
    return out == NO_INDEX || !guard || turns_has(guard->turns, in, out);
}

static bool may_turn(struct column *column, uint32_t in, uint32_t out, bool valleys)
{
    return has_turn(column, in, out) || ((valleys || !is_new_valley(column, in, out)) &&
                                         guard_add_missing(column->repair->guard, in, out));
}

static bool has_onward_turns(const struct column *column, uint32_t output)
{
    uint32_t next = far_end(column, output);
    return has_turn(column, output, column->places[next].output) &&
           has_turn(column, output, column_other_output(column, next));
}

bool outputs_may_take(struct column *column, uint32_t output, bool valleys)
{
    uint32_t next = far_end(column, output), other = column_other_output(column, next);
    return may_turn(column, output, column->places[next].output, valleys) &&
           (other == NO_INDEX ||
            (may_turn(column, output, other, valleys) && has_onward_turns(column, output)));
}

/* A feeder that is open will choose for itself, if it can. */
static bool must_follow(const struct column *column, uint32_t back, bool only_fixed)
{
    uint32_t feeder = far_end(column, back);
    return (repair_is_fixed(column->repair, feeder) ||
            (!only_fixed && column->places[feeder].standing != OPEN)) &&
           column_is_fed_by(column, back);
}

static bool feeders_may_follow(struct column *column, uint32_t at, uint32_t output, bool only_fixed,
                               bool valleys)
{
    uint32_t ins[MAX_PORTS], count = 0;
    FOR_EACH_OUTPUT(back, column->graph, at)
        if (must_follow(column, back, only_fixed)) {
            ins[count] = column->graph->channels[back].reverse;
            if (!may_turn(column, ins[count++], output, valleys))
                return false;
        }
    /* None of these turns is in use yet, so the guard may have dropped one to make room. */
    for (uint32_t i = 0; i < count; i++) {
        if (!has_turn(column, ins[i], output))
            return false;
        VECTOR_PUSH(&column->touched, column->graph->channels[ins[i]].from);
    }
    return true;
}

bool outputs_feeders_may_follow(struct column *column, uint32_t at, uint32_t output)
{
    return feeders_may_follow(column, at, output, false, false) && has_onward_turns(column, output);
}

bool outputs_fixed_feeders_may_follow(struct column *column, uint32_t at, uint32_t output,
                                      bool valleys)
{
    return !column->graph->fixed_count || feeders_may_follow(column, at, output, true, valleys);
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
    return has_onward_turns(column, output) ? 0 : 1;
}

static bool is_on_offer(const struct column *column, uint32_t at)
{
    return column->places[at].standing == CLOSED &&
           !(column->shuns_fixed && repair_is_fixed(column->repair, at) &&
             at != column->owner->home);
}

static bool may_move_to(struct column *column, uint32_t at, uint32_t output, bool valleys)
{
    if (!outputs_may_take(column, output, valleys))
        return false;
    return column->is_shallow ? outputs_feeders_may_follow(column, at, output)
                              : outputs_fixed_feeders_may_follow(column, at, output, valleys) &&
                                    has_onward_turns(column, output);
}

/* A fixed switch has no choice: it closes once all that it may send to have. Else NO_INDEX. */
static uint32_t fixed_hops(const struct column *column, uint32_t at)
{
    uint32_t output = column_output(column, at);
    uint32_t other = table_is_unsure(&column->repair->tables[at], column->lid)
                         ? column_other_output(column, at)
                         : output;
    if (output == NO_INDEX || other == NO_INDEX)
        return NO_INDEX;
    const struct place *next = &column->places[far_end(column, output)];
    return next->standing == CLOSED && column->places[far_end(column, other)].standing == CLOSED
               ? next->hops + 1
               : NO_INDEX;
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
        if (next->hops + 1 == place->hops && is_on_offer(column, far_end(column, output)))
            options[count++] = (struct option){output, cost_of(column, output, place->hosts)};
    }
    return count;
}

/* The best permitted output port for a route of that length, or NO_INDEX. */
static uint32_t choose_output(struct column *column, uint32_t at, bool valleys)
{
    const struct place *place = &column->places[at];
    uint32_t old = column_output(column, at);
    if (repair_is_fixed(column->repair, at))
        return fixed_hops(column, at) == place->hops ? old : NO_INDEX;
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

        if (may_move_to(column, at, best->output, valleys))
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
    return repair_is_fixed(column->repair, at) ? fixed_hops(column, at) : hops;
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
