/*
 * One LID at a time: the switches whose route is broken are opened, and choose new output ports.
 *
 * A switch that is left with no permitted output port escapes along the spanning tree. The switches
 * on that way must follow the tree too, which opens those that send through them. Only a fixed
 * switch can stand in the way of that, and so leave a switch stranded, with no route.
 */
#include "routing/live/holes.h"

#include "routing/live/outputs.h"
#include "routing/live/request.h"
#include "routing/live/spanning.h"

/* Later escapes go all the way, and so are never undone: the search is sure to end. */
enum { SHORT_ESCAPES = 24 };

/* Begins a round in which the same switches are open. */
static void reopen(struct column *column)
{
    size_t count = column->open.count;
    column_begin_round(column);
    for (size_t i = 0; i < count; i++)
        column_open(column, column->open.items[i]);
}

/* Whether an escape that arrives by `output` can go on by the route that the next switch has. */
static bool may_leave_tree(struct column *column, uint32_t output, const uint32_t *way,
                           uint32_t length)
{
    uint32_t next = far_end(column, output);
    if (column_look_at(column, next)->standing != CLOSED)
        return false;
    for (uint32_t on = column->places[next].output; on != NO_INDEX;
         on = column->places[far_end(column, on)].output)
        for (uint32_t i = 0; i < length; i++)
            if (way[i] == far_end(column, on))
                return false;
    return outputs_may_take(column, output, true);
}

typedef VECTOR(uint32_t) switch_list;

static bool is_on_tree(const struct column *column, uint32_t at)
{
    return column_output(column, at) == column->tree_outputs[at] &&
           !table_is_unsure(&column->repair->tables[at], column->lid);
}

/* Lists the switches that must follow the tree for this open one to escape. False if one cannot. */
static bool find_way(struct column *column, uint32_t at, bool all_the_way, switch_list *way)
{
    const uint32_t *outputs = column->tree_outputs;
    for (uint32_t next = at; next != column->owner->home; next = far_end(column, outputs[next]))
        if (column_look_at(column, next)->standing == OPEN)
            at = next;
    for (way->count = 0; at != column->owner->home; at = far_end(column, outputs[at])) {
        if (!is_on_tree(column, at) &&
            (repair_is_fixed(column->repair, at) ||
             !outputs_fixed_feeders_may_follow(column, at, outputs[at], true)))
            return false;
        VECTOR_PUSH(way, at);
        if (!all_the_way && may_leave_tree(column, outputs[at], way->items, way->count))
            break;
    }
    return true;
}

/* Puts the switches of a way onto the tree, and opens what that upsets. */
static void take_way(struct column *column, const switch_list *way)
{
    const uint32_t *outputs = column->tree_outputs;
    size_t first_changed = column->touched.count;
    VECTOR_FOR_EACH(member, way) {
        if (column_output(column, *member) != outputs[*member])
            VECTOR_PUSH(&column->touched, *member);
        repair_set(column->repair, *member, column->lid,
                   column->graph->channels[outputs[*member]].port);
    }
    size_t end_of_changed = column->touched.count, stuck = column->open.count;
    column_begin_round(column);
    column_look_at(column, way->items[0]);
    for (size_t i = 0; i < stuck; i++)
        column_open(column, column->open.items[i]);
    for (size_t i = first_changed; i < end_of_changed; i++)
        column_open_feeders(column, column->touched.items[i]);
    column_open_upstream(column);
    column_count_hosts(column);
    column->repair->widened = true;
    VECTOR_PUSH(&column->touched, way->items[0]);
}

/* False if none of the open switches can. */
static bool escape(struct column *column, bool all_the_way)
{
    switch_list way = {0};
    bool found = false;
    for (size_t i = 0; !found && i < column->open.count; i++)
        found = !repair_is_fixed(column->repair, column->open.items[i]) &&
                find_way(column, column->open.items[i], all_the_way, &way);
    if (found)
        take_way(column, &way);
    VECTOR_FREE(&way);
    return found;
}

static bool leads_to_path(const struct column *column, uint32_t channel, const bool *has_path)
{
    return channel != NO_INDEX && (column->places[far_end(column, channel)].standing == CLOSED ||
                                   has_path[far_end(column, channel)]);
}

static bool gains_path(const struct column *column, uint32_t at, const bool *has_path)
{
    if (repair_is_fixed(column->repair, at))
        return leads_to_path(column, column_output(column, at), has_path) &&
               (!table_is_unsure(&column->repair->tables[at], column->lid) ||
                leads_to_path(column, column_other_output(column, at), has_path));
    FOR_EACH_OUTPUT(channel, column->graph, at)
        if (leads_to_path(column, channel, has_path))
            return true;
    return false;
}

static bool has_own_hosts_to_serve(const struct column *column, uint32_t at)
{
    return column->graph->switches[at].host_count && !repair_is_fixed(column->repair, at);
}

/* The open switches with hosts that would have a route if any turn were permitted. */
static unsigned count_blocked(const struct column *column)
{
    bool *has_path = NEW_ARRAY(bool, column->graph->switch_count);
    unsigned count = 0;
    for (bool gained = true; gained;) {
        gained = false;
        VECTOR_FOR_EACH(at, &column->open)
            if (!has_path[*at] && gains_path(column, *at, has_path)) {
                has_path[*at] = gained = true;
                count += has_own_hosts_to_serve(column, *at);
            }
    }
    free(has_path);
    return count;
}

static void strand(struct column *column)
{
    struct repair *repair = column->repair;
    bool is_host = column->owner->kind == ENDPORT_HOST;
    repair->blocked += is_host ? count_blocked(column) : 0;
    VECTOR_FOR_EACH(at, &column->open) {
        repair->unreachable += is_host && column->graph->switches[*at].host_count;
        if (!repair_is_fixed(repair, *at))
            column_move(column, *at, NO_ROUTE);
        routes_at(repair->routes, column->graph, *at)->has_dead_ends = true;
    }
}

static void choose_outputs(struct column *column)
{
    column->shuns_fixed = column->repair->avoids_fixed;
    outputs_choose(column, false);
    outputs_choose(column, true);
    if (!column->shuns_fixed)
        return;
    column->shuns_fixed = false;
    outputs_choose(column, true);
}

static void close_all(struct column *column)
{
    column_count_hosts(column);
    for (unsigned escapes = 0; column->open.count; escapes++) {
        choose_outputs(column);
        if (!column->open.count)
            return;
        if (!escapes && column->repair->guard)
            spanning_outputs(column->repair, column->owner->home, column->tree_outputs);
        if (!column->repair->guard || !escape(column, escapes >= SHORT_ESCAPES)) {
            strand(column);
            return;
        }
    }
}

/*
 * Routes to a switch need be neither short nor balanced. So the switches at the break try to get
 * around it alone, and then with their neighbours, before everything upstream is disturbed.
 */
static void close_at_the_break(struct column *column)
{
    column->is_shallow = true;
    outputs_choose(column, false);
    reopen(column);
    for (size_t i = 0, count = column->open.count; i < count; i++)
        column_open_feeders(column, column->open.items[i]);
    outputs_choose(column, false);
    reopen(column);
    column->is_shallow = false;
}

static void fill_column(struct column *column, unsigned lid, size_t first_hole, size_t end)
{
    if (!column_begin(column, lid))
        return;
    if (column->repair->is_suspect[lid]) {
        column_look_at_all(column);
    } else {
        for (size_t i = first_hole; i < end; i++) {
            uint32_t at = column->repair->holes.items[i].at;
            if (column_output(column, at) == NO_INDEX || repair_is_fixed(column->repair, at))
                column_open(column, at);
        }
        if (column->owner->kind == ENDPORT_SWITCH && !column->repair->avoids_fixed)
            close_at_the_break(column);
        column_open_upstream(column);
    }
    close_all(column);
}

static int compare_holes(const void *a, const void *b)
{
    const struct hole *left = a, *right = b;
    return left->lid != right->lid ? COMPARE(left->lid, right->lid) : COMPARE(left->at, right->at);
}

bool holes_fill(struct repair *repair, uint64_t patience)
{
    struct column column = column_new(repair);
    VECTOR_SORT(&repair->holes, compare_holes);
    bool goes_on = true;
    size_t end = 0;
    for (unsigned lid = 0; lid < repair->table_size && goes_on; lid++) {
        size_t first = end;
        while (end < repair->holes.count && repair->holes.items[end].lid == lid)
            end++;
        if (end > first || repair->is_suspect[lid]) {
            fill_column(&column, lid, first, end);
            goes_on = column.work <= patience && !request_is_cancelled(repair->request);
        }
    }
    column_destroy(&column);
    return goes_on;
}

void holes_from_failures(struct repair *repair)
{
    struct column column = column_new(repair);
    for (unsigned lid = 0; lid < repair->table_size && !request_is_cancelled(repair->request);
         lid++) {
        if (!column_begin(&column, lid)) {
            for (uint32_t at = 0; at < repair->graph->switch_count; at++)
                repair_set(repair, at, lid, NO_ROUTE);
            continue;
        }
        column_look_at_all(&column);
        VECTOR_FOR_EACH(at, &column.open)
            repair_make_hole(repair, *at, lid);
    }
    column_destroy(&column);
}
