/*
 * One LID at a time: the switches whose route is broken are opened, and choose new output ports.
 *
 * A switch that is left with no permitted output port escapes along the spanning tree. The switches
 * on that way must follow the tree too, which opens those that send through them.
 */
#include "routing/live/holes.h"

#include "core/base/thread.h"
#include "routing/live/outputs.h"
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

/* Puts an open switch onto the tree, with those on its way, and opens what that upsets. */
static void escape(struct column *column, bool all_the_way)
{
    const uint32_t *outputs = column->tree_outputs;
    uint32_t at = column->open.items[0];
    for (uint32_t next = at; next != column->owner->home; next = far_end(column, outputs[next]))
        if (column_look_at(column, next)->standing == OPEN)
            at = next;

    VECTOR(uint32_t) way = {0};
    for (; at != column->owner->home; at = far_end(column, outputs[at])) {
        VECTOR_PUSH(&way, at);
        if (!all_the_way && may_leave_tree(column, outputs[at], way.items, way.count))
            break;
    }
    size_t first_changed = column->touched.count;
    VECTOR_FOR_EACH(member, &way) {
        if (column_output(column, *member) != outputs[*member])
            VECTOR_PUSH(&column->touched, *member);
        repair_set(column->repair, *member, column->lid,
                   column->graph->channels[outputs[*member]].port);
    }
    size_t end_of_changed = column->touched.count, stuck = column->open.count;
    column_begin_round(column);
    column_look_at(column, way.items[0]);
    for (size_t i = 0; i < stuck; i++)
        column_open(column, column->open.items[i]);
    for (size_t i = first_changed; i < end_of_changed; i++)
        column_open_feeders(column, column->touched.items[i]);
    column_open_upstream(column);
    column_count_hosts(column);
    column->repair->widened = true;
    VECTOR_PUSH(&column->touched, way.items[0]);
    VECTOR_FREE(&way);
}

static void close_all(struct column *column)
{
    column_count_hosts(column);
    for (unsigned escapes = 0; column->open.count; escapes++) {
        outputs_choose(column, false);
        outputs_choose(column, true);
        if (!column->open.count)
            return;
        if (!escapes)
            spanning_outputs(column->repair, column->owner->home, column->tree_outputs);
        escape(column, escapes >= SHORT_ESCAPES);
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

static bool fill_column(struct column *column, unsigned lid, size_t first_hole, size_t end)
{
    if (!column_begin(column, lid))
        return true;
    if (column->repair->is_suspect[lid]) {
        column_look_at_all(column);
    } else {
        for (size_t i = first_hole; i < end; i++)
            if (column_output(column, column->repair->holes.items[i].at) == NO_INDEX)
                column_open(column, column->repair->holes.items[i].at);
        if (column->owner->kind == ENDPORT_SWITCH)
            close_at_the_break(column);
        column_open_upstream(column);
    }
    close_all(column);
    return column_is_sound(column);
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
    bool sound = true;
    size_t end = 0;
    for (unsigned lid = 0; lid < repair->table_size && sound; lid++) {
        size_t first = end;
        while (end < repair->holes.count && repair->holes.items[end].lid == lid)
            end++;
        if (end > first || repair->is_suspect[lid]) {
            thread_busy("repairing routes");
            sound = fill_column(&column, lid, first, end) && column.work <= patience;
        }
    }
    column_destroy(&column);
    return sound;
}

void holes_from_failures(struct repair *repair)
{
    struct column column = column_new(repair);
    for (unsigned lid = 0; lid < repair->table_size; lid++) {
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
