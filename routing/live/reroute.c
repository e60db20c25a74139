/*
 * One LID at a time. The switches whose route is broken are open. Nearest first, each closes by
 * taking an exit to a closed neighbour: its old one if that is still among the shortest, else the
 * one with the least load on the way. The guard has the last word on every turn.
 *
 * A switch that is left with no permitted exit escapes along the spanning tree. The switches on
 * that way must follow the tree too, which opens those that send through them.
 */
#include "routing/live/reroute.h"

#include <sys/param.h>

#include "core/base/thread.h"
#include "routing/live/spanning.h"

/* Later escapes go all the way, and so are never undone: the search is sure to end. */
enum { SHORT_ESCAPES = 24 };

enum standing { UNSEEN, WALKED, OPEN, CLOSED };

/* A switch, as seen for the present LID. */
struct place {
    uint32_t round; /* the rest holds only if this is the column's */
    uint32_t hops;  /* closed: to the LID. Open: the fewest that it has yet to try */
    uint32_t exit;  /* closed: its channel */
    uint32_t hosts; /* open: those whose routes start at it or pass through it */
    uint8_t standing;
};

struct column {
    struct repair *repair;
    const struct graph *graph;
    unsigned lid;
    const struct endport *owner;

    struct place *places;
    uint32_t round;
    VECTOR(uint32_t) open, touched;
    uint32_t *path, *tree_exits;
    uint32_t *heights; /* by switch: its distance from the nearest host */
    uint64_t work;
};

static uint32_t exit_of(const struct column *column, uint32_t at)
{
    return table_channel(&column->repair->tables[at], column->lid);
}

static uint32_t far_end(const struct column *column, uint32_t channel)
{
    return column->graph->channels[channel].to;
}

static struct place *place_of(const struct column *column, uint32_t at)
{
    struct place *place = &column->places[at];
    if (place->round != column->round)
        *place = (struct place){.round = column->round};
    return place;
}

/* Forgets all that is known of the switches. */
static void begin_round(struct column *column)
{
    column->round++;
    column->open.count = 0;
    struct place *home = place_of(column, column->owner->home);
    home->standing = CLOSED;
    home->exit = NO_INDEX;
}

static void open_switch(struct column *column, uint32_t at)
{
    place_of(column, at)->standing = OPEN;
    VECTOR_PUSH(&column->open, at);
    VECTOR_PUSH(&column->touched, at);
}

/* Follows a switch's route, and closes or opens the switches on it by where it ends. */
static void walk(struct column *column, uint32_t at)
{
    uint32_t length = 0;
    struct place *end;
    while ((end = place_of(column, at))->standing == UNSEEN) {
        end->standing = WALKED;
        end->exit = exit_of(column, at);
        column->path[length++] = at;
        if (end->exit != NO_INDEX)
            at = far_end(column, end->exit);
    }
    bool delivers = end->standing == CLOSED;
    for (uint32_t hops = end->hops; length--;) {
        struct place *place = &column->places[column->path[length]];
        place->standing = CLOSED;
        place->hops = ++hops;
        if (!delivers)
            open_switch(column, column->path[length]);
    }
}

static inline const struct place *look_at(struct column *column, uint32_t at)
{
    const struct place *place = &column->places[at];
    if (place->round != column->round || place->standing == UNSEEN)
        walk(column, at);
    return place;
}

/* Opens the switches that send to this one, unless they are known to be closed. */
static void open_feeders(struct column *column, uint32_t at)
{
    FOR_EACH_EXIT(channel, column->graph, at) {
        const struct channel *link = &column->graph->channels[channel];
        if (column->repair->tables[link->to].lft[column->lid] == link->to_port &&
            place_of(column, link->to)->standing == UNSEEN)
            open_switch(column, link->to);
    }
}

static void open_all_feeders(struct column *column)
{
    for (size_t i = 0; i < column->open.count; i++)
        open_feeders(column, column->open.items[i]);
}

static void count_hosts(struct column *column)
{
    if (column->owner->kind != ENDPORT_HOST)
        return;
    VECTOR_FOR_EACH(source, &column->open) {
        uint32_t hosts = column->graph->switches[*source].host_count;
        for (uint32_t at = *source; hosts && place_of(column, at)->standing == OPEN;) {
            column->places[at].hosts += hosts;
            uint32_t exit = exit_of(column, at);
            if (exit == NO_INDEX)
                break;
            at = far_end(column, exit);
        }
    }
}

/* Adds routes to, or takes them from, all that lies on the way from a switch. */
static void shift_load(struct column *column, uint32_t at, int32_t hosts)
{
    for (uint32_t exit; hosts && (exit = exit_of(column, at)) != NO_INDEX;) {
        column->repair->loads[exit] += (float)hosts;
        at = far_end(column, exit);
        place_of(column, at)->hosts += hosts;
    }
}

static float load_on_the_way(const struct column *column, uint32_t exit, uint32_t hosts)
{
    float sum = 0;
    for (; exit != NO_INDEX; exit = column->places[far_end(column, exit)].exit)
        sum += (column->repair->loads[exit] + (float)hosts) /
               (float)column->graph->channels[exit].mbps;
    return sum;
}

/*
 * A new turn that comes down toward the hosts and goes up again is the kind that closes cycles and
 * stands in the way of later repairs, so even a longer route is better.
 */
static bool may_take(struct column *column, uint32_t exit, bool valleys)
{
    const struct channel *link = &column->graph->channels[exit];
    struct guard *guard = column->repair->guard;
    uint32_t onward = column->places[link->to].exit;
    if (onward == NO_INDEX || turns_has(guard->turns, exit, onward))
        return true;
    const uint32_t *heights = column->heights;
    return (valleys || heights[link->to] >= heights[link->from] ||
            heights[link->to] >= heights[far_end(column, onward)]) &&
           guard_add_missing(guard, exit, onward);
}

static bool is_closed_within(const struct column *column, uint32_t at, uint32_t hops)
{
    const struct place *place = &column->places[at];
    return place->standing == CLOSED && place->hops < hops;
}

/* The best permitted exit that gives a route of place->hops, or NO_INDEX. */
static uint32_t choose_exit(struct column *column, uint32_t at, bool valleys)
{
    const struct place *place = &column->places[at];
    uint32_t old = exit_of(column, at);
    if (old != NO_INDEX && is_closed_within(column, far_end(column, old), place->hops) &&
        may_take(column, old, valleys))
        return old;

    struct {
        uint32_t exit;
        float cost;
    } options[MAX_PORTS];
    unsigned count = 0;
    FOR_EACH_EXIT(exit, column->graph, at) {
        const struct place *next = &column->places[far_end(column, exit)];
        if (next->standing != CLOSED || next->hops + 1 != place->hops)
            continue;
        options[count].exit = exit;
        options[count++].cost =
            column->owner->kind == ENDPORT_HOST
                ? load_on_the_way(column, exit, place->hosts)
                : next->exit != NO_INDEX &&
                      !turns_has(column->repair->guard->turns, exit, next->exit);
    }
    while (count) {
        unsigned best = 0;
        for (unsigned i = 1; i < count; i++)
            if (options[i].cost < options[best].cost)
                best = i;
        if (may_take(column, options[best].exit, valleys))
            return options[best].exit;
        options[best] = options[--count];
    }
    return NO_INDEX;
}

/* The fewest hops, above `least`, that a closed neighbour offers; NO_INDEX if none does. */
static uint32_t next_offer(struct column *column, uint32_t at, uint32_t least)
{
    uint32_t hops = NO_INDEX;
    column->work += column->graph->switches[at].channel_count;
    FOR_EACH_EXIT(exit, column->graph, at) {
        const struct place *next = look_at(column, far_end(column, exit));
        if (next->standing == CLOSED && next->hops >= least)
            hops = MIN(hops, next->hops + 1);
    }
    return hops;
}

static void close_switch(struct column *column, uint32_t at, uint32_t exit)
{
    struct place *place = &column->places[at];
    if (exit != exit_of(column, at)) {
        shift_load(column, at, -(int32_t)place->hosts);
        repair_set(column->repair, at, column->lid, column->graph->channels[exit].port);
        shift_load(column, at, (int32_t)place->hosts);
    }
    place->standing = CLOSED;
    place->exit = exit;
    FOR_EACH_EXIT(channel, column->graph, at) {
        struct place *neighbour = &column->places[far_end(column, channel)];
        if (neighbour->standing == OPEN)
            neighbour->hops = MIN(neighbour->hops, place->hops + 1);
    }
}

/* Closes the switches that can be closed. The others stay in the list. */
static void search(struct column *column, bool valleys)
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
            uint32_t exit = place->hops == hops ? choose_exit(column, *at, valleys) : NO_INDEX;
            if (exit != NO_INDEX) {
                close_switch(column, *at, exit);
                continue;
            }
            if (place->hops == hops)
                place->hops = next_offer(column, *at, hops);
            column->open.items[kept++] = *at;
        }
        column->open.count = kept;
    }
}

/* Whether an escape that arrives by `exit` can go on by the route that the next switch has. */
static bool may_leave_tree(struct column *column, uint32_t exit, const uint32_t *way,
                           uint32_t length)
{
    uint32_t next = far_end(column, exit);
    if (look_at(column, next)->standing != CLOSED)
        return false;
    for (uint32_t on = column->places[next].exit; on != NO_INDEX;
         on = column->places[far_end(column, on)].exit)
        for (uint32_t i = 0; i < length; i++)
            if (way[i] == far_end(column, on))
                return false;
    return may_take(column, exit, true);
}

/* Puts the open switch that is nearest along the tree onto it, and opens what that upsets. */
static void escape(struct column *column, bool all_the_way)
{
    const uint32_t *exits = column->tree_exits;
    uint32_t at = column->open.items[0];
    for (uint32_t next = at; next != column->owner->home; next = far_end(column, exits[next]))
        if (look_at(column, next)->standing == OPEN)
            at = next;

    VECTOR(uint32_t) way = {0};
    for (; at != column->owner->home; at = far_end(column, exits[at])) {
        VECTOR_PUSH(&way, at);
        if (!all_the_way && may_leave_tree(column, exits[at], way.items, way.count))
            break;
    }
    typeof(column->open) stuck = column->open;
    column->open = (typeof(column->open)){0};
    begin_round(column);
    size_t first_changed = column->touched.count;
    VECTOR_FOR_EACH(member, &way) {
        if (exit_of(column, *member) != exits[*member])
            VECTOR_PUSH(&column->touched, *member);
        repair_set(column->repair, *member, column->lid,
                   column->graph->channels[exits[*member]].port);
    }
    size_t end_of_changed = column->touched.count;
    VECTOR_FOR_EACH(member, &way)
        look_at(column, *member);
    for (size_t i = first_changed; i < end_of_changed; i++)
        open_feeders(column, column->touched.items[i]);
    VECTOR_FOR_EACH(other, &stuck)
        if (place_of(column, *other)->standing == UNSEEN)
            open_switch(column, *other);
    open_all_feeders(column);
    count_hosts(column);
    column->repair->widened = true;
    VECTOR_FREE(&stuck);
    VECTOR_FREE(&way);
}

/* Trusts only the tables and the guard's set, which has no cycle. */
static bool route_is_sound(const struct column *column, uint32_t at)
{
    for (uint32_t exit = exit_of(column, at); exit != NO_INDEX;) {
        at = far_end(column, exit);
        uint32_t onward = exit_of(column, at);
        if (onward != NO_INDEX && !turns_has(column->repair->guard->turns, exit, onward))
            return false;
        exit = onward;
    }
    return at == column->owner->home &&
           column->repair->tables[at].lft[column->lid] == column->owner->home_port;
}

static bool close_all(struct column *column)
{
    count_hosts(column);
    for (unsigned escapes = 0; column->open.count; escapes++) {
        search(column, false);
        search(column, true);
        if (!column->open.count)
            break;
        if (!escapes)
            spanning_exits(column->repair, column->owner->home, column->tree_exits);
        escape(column, escapes >= SHORT_ESCAPES);
    }
    VECTOR_FOR_EACH(at, &column->touched)
        if (!route_is_sound(column, *at))
            return false;
    return true;
}

/* False if nobody owns the LID. */
static bool begin_lid(struct column *column, unsigned lid)
{
    column->lid = lid;
    column->owner = repair_owner(column->repair, lid);
    column->touched.count = 0;
    if (!column->owner)
        return false;
    repair_set(column->repair, column->owner->home, lid, column->owner->home_port);
    begin_round(column);
    return true;
}

static void look_at_all(struct column *column)
{
    for (uint32_t at = 0; at < column->graph->switch_count; at++)
        look_at(column, at);
}

static struct column column_new(struct repair *repair)
{
    const struct graph *graph = repair->graph;
    struct column column = {
        .repair = repair,
        .graph = graph,
        .places = NEW_ARRAY(struct place, graph->switch_count),
        .path = NEW_ARRAY(uint32_t, graph->switch_count),
        .tree_exits = NEW_ARRAY(uint32_t, graph->switch_count),
        .heights = NEW_ARRAY(uint32_t, graph->switch_count),
    };
    uint32_t count = 0;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].host_count)
            column.path[count++] = at;
    graph_search(graph, column.path, count, column.heights);
    return column;
}

static void column_destroy(struct column *column)
{
    VECTOR_FREE(&column->open);
    VECTOR_FREE(&column->touched);
    free(column->places);
    free(column->path);
    free(column->tree_exits);
    free(column->heights);
}

static int compare_holes(const void *a, const void *b)
{
    const struct hole *left = a, *right = b;
    return left->lid != right->lid ? COMPARE(left->lid, right->lid) : COMPARE(left->at, right->at);
}

static bool reroute_lid(struct column *column, unsigned lid, size_t first_hole, size_t end)
{
    if (!begin_lid(column, lid))
        return true;
    if (column->repair->is_suspect[lid]) {
        look_at_all(column);
        return close_all(column);
    }
    for (size_t i = first_hole; i < end; i++) {
        uint32_t at = column->repair->holes.items[i].at;
        if (exit_of(column, at) == NO_INDEX && place_of(column, at)->standing == UNSEEN)
            open_switch(column, at);
    }
    open_all_feeders(column);
    return close_all(column);
}

bool reroute(struct repair *repair, uint64_t patience)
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
            sound = reroute_lid(&column, lid, first, end) && column.work <= patience;
        }
    }
    column_destroy(&column);
    return sound;
}

void reroute_clear_failures(struct repair *repair)
{
    struct column column = column_new(repair);
    for (unsigned lid = 0; lid < repair->table_size; lid++) {
        if (!begin_lid(&column, lid)) {
            for (uint32_t at = 0; at < repair->graph->switch_count; at++)
                repair_set(repair, at, lid, NO_ROUTE);
            continue;
        }
        look_at_all(&column);
        VECTOR_FOR_EACH(at, &column.open)
            repair_make_hole(repair, *at, lid);
    }
    column_destroy(&column);
}
