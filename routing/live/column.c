#include "routing/live/column.h"

struct column column_new(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    struct column column = {
        .repair = repair,
        .graph = graph,
        .places = NEW_ARRAY(struct place, graph->switch_count),
        .path = NEW_ARRAY(uint32_t, graph->switch_count),
        .tree_outputs = NEW_ARRAY(uint32_t, graph->switch_count),
        .heights = graph_heights(graph),
        .tree_uplinks = NEW_ARRAY(uint8_t, graph->switch_count),
    };
    for (uint32_t at = 0; repair->guard && at < graph->switch_count; at++) {
        if (repair->parents[at] == NO_INDEX)
            continue;
        uint32_t parent = graph->channels[repair->parents[at]].to;
        column.tree_uplinks[at] += column.heights[parent] > column.heights[at];
        column.tree_uplinks[parent] += column.heights[at] > column.heights[parent];
    }
    return column;
}

void column_destroy(struct column *column)
{
    VECTOR_FREE(&column->open);
    VECTOR_FREE(&column->touched);
    VECTOR_FREE(&column->moves);
    free(column->places);
    free(column->path);
    free(column->tree_outputs);
    free(column->heights);
    free(column->tree_uplinks);
}

static struct place *place_of(const struct column *column, uint32_t at)
{
    struct place *place = &column->places[at];
    if (place->round != column->round)
        *place = (struct place){.round = column->round};
    return place;
}

void column_begin_round(struct column *column)
{
    column->round++;
    column->open.count = 0;
    struct place *home = place_of(column, column->owner->home);
    home->standing = CLOSED;
    home->output = NO_INDEX;
}

bool column_begin(struct column *column, unsigned lid)
{
    column->lid = lid;
    column->owner = graph_owner(column->graph, lid);
    column->touched.count = column->moves.count = 0;

    if (!column->owner)
        return false;
    repair_set(column->repair, column->owner->home, lid, column->owner->home_port);
    column_begin_round(column);
    return true;
}

static void open_switch(struct column *column, uint32_t at)
{
    place_of(column, at)->standing = OPEN;
    VECTOR_PUSH(&column->open, at);
    VECTOR_PUSH(&column->touched, at);
}

/* An entry that is unconfirmed stands only if both of its values do. */
static bool other_output_stands(struct column *column, uint32_t at)
{
    if (!table_is_unsure(&column->repair->tables[at], column->lid))
        return true;
    uint32_t other = column_other_output(column, at);
    return other != NO_INDEX && column_look_at(column, far_end(column, other))->standing == CLOSED;
}

void column_walk(struct column *column, uint32_t at)
{
    uint32_t start = column->path_length;
    struct place *end;
    while ((end = place_of(column, at))->standing == UNSEEN) {
        end->standing = WALKED;
        end->output = column_output(column, at);
        column->path[column->path_length++] = at;
        if (end->output != NO_INDEX)
            at = far_end(column, end->output);
    }
    bool delivers = end->standing == CLOSED;
    for (uint32_t hops = end->hops; column->path_length > start;) {
        at = column->path[--column->path_length];
        delivers = delivers && other_output_stands(column, at);
        column->places[at].standing = delivers ? CLOSED : WAITING;
        column->places[at].hops = ++hops;
        if (!delivers && !column->is_shallow)
            open_switch(column, at);
    }
}

void column_look_at_all(struct column *column)
{
    for (uint32_t at = 0; at < column->graph->switch_count; at++)
        column_look_at(column, at);
}

void column_open(struct column *column, uint32_t at)
{
    if (place_of(column, at)->standing == UNSEEN)
        open_switch(column, at);
}

void column_open_feeders(struct column *column, uint32_t at)
{
    FOR_EACH_OUTPUT(channel, column->graph, at)
        if (column_is_fed_by(column, channel))
            column_open(column, far_end(column, channel));
}

void column_open_upstream(struct column *column)
{
    for (size_t i = 0; i < column->open.count; i++)
        column_open_feeders(column, column->open.items[i]);
}

void column_count_hosts(struct column *column)
{
    if (column->owner->kind != ENDPORT_HOST)
        return;
    VECTOR_FOR_EACH(source, &column->open) {
        uint32_t hosts = column->graph->switches[*source].host_count;
        for (uint32_t at = *source; hosts && place_of(column, at)->standing == OPEN;) {
            column->places[at].hosts += hosts;
            uint32_t output = column_output(column, at);
            if (output == NO_INDEX)
                break;
            at = far_end(column, output);
        }
    }
}

/* Adds routes to, or takes them from, all that lies on the way from a switch. */
static void shift_load(struct column *column, uint32_t at, int32_t hosts)
{
    for (uint32_t output; hosts && (output = column_output(column, at)) != NO_INDEX;) {
        column->repair->loads[output] += (float)hosts;
        at = far_end(column, output);
        place_of(column, at)->hosts += hosts;
    }
}

static void redirect(struct column *column, uint32_t at, uint32_t hosts, uint8_t port)
{
    shift_load(column, at, -(int32_t)hosts);
    repair_set(column->repair, at, column->lid, port);
    shift_load(column, at, (int32_t)hosts);
}

void column_move(struct column *column, uint32_t at, uint8_t port)
{
    struct move move = {at, column->places[at].hosts, column->repair->tables[at].lft[column->lid]};
    VECTOR_PUSH(&column->moves, move);
    redirect(column, at, move.hosts, port);
}

void column_undo_moves(struct column *column)
{
    while (column->moves.count) {
        const struct move *move = &column->moves.items[--column->moves.count];
        redirect(column, move->at, move->hosts, move->old_port);
    }
}

/* Trusts only the tables and the guard's set, which has no cycle. */
static bool route_is_sound(const struct column *column, uint32_t at)
{
    for (uint32_t output = column_output(column, at); output != NO_INDEX;) {
        at = far_end(column, output);
        uint32_t onward = column_output(column, at);
        if (onward != NO_INDEX && !turns_has(column->repair->guard->turns, output, onward))
            return false;
        output = onward;
    }
    return at == column->owner->home &&
           column->repair->tables[at].lft[column->lid] == column->owner->home_port;
}

bool column_is_sound(const struct column *column)
{
    VECTOR_FOR_EACH(at, &column->touched)
        if (!route_is_sound(column, *at))
            return false;
    return true;
}
