/*
 * A channel is penalised by the square of how far its load lies outside its bounds. An entry moves
 * only if that lowers the sum of the penalties, and never to a longer route, so all that is within
 * bounds stays as it is.
 */
#include "routing/live/improve.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "routing/live/exits.h"
#include "routing/live/upkeep.h"

enum { PASSES = 6, PATIENCE = 200 * 1000 * 1000 };

struct improvement {
    struct column column;
    const struct switch_table *model;
    float ceiling;
    float *floors;     /* by channel: the model's load if it was idle at first, else 0 */
    bool *is_involved; /* by LID */
};

static double penalty(const struct improvement *improvement, uint32_t channel, float load)
{
    double excess = MAX(load - improvement->ceiling, improvement->floors[channel] - load);
    return excess > 0 ? excess * excess : 0;
}

/* What it adds to the penalties if a route that starts with `exit` carries more, or less. */
static double cost_of(struct improvement *improvement, uint32_t exit, float more)
{
    struct column *column = &improvement->column;
    double sum = 0;
    for (; exit != NO_INDEX; exit = column->places[far_end(column, exit)].exit) {
        float load = column->repair->loads[exit];
        sum += penalty(improvement, exit, load + more) - penalty(improvement, exit, load);
        column->work++;
    }
    return sum;
}

static bool take(struct column *column, uint32_t at, uint32_t exit)
{
    if (!exits_may_take(column, exit, false) || !exits_feeders_may_follow(column, at, exit))
        return false;
    column_move(column, at, column->graph->channels[exit].port);
    VECTOR_PUSH(&column->touched, at);
    column->places[at].exit = exit;
    column->places[at].hops = column->places[far_end(column, exit)].hops + 1;
    return true;
}

/* A link that was missing left detours in switches that carry no hosts. They would hide it. */
static void shorten_unused_routes(struct improvement *improvement)
{
    struct column *column = &improvement->column;
    for (bool shortened = true; shortened;) {
        shortened = false;
        for (uint32_t at = 0; at < column->graph->switch_count; at++) {
            struct place *place = &column->places[at];
            uint32_t exit = table_channel(&improvement->model[at], column->lid);
            if (!place->hosts && exit != NO_INDEX &&
                column->places[far_end(column, exit)].hops + 1 < place->hops)
                shortened |= take(column, at, exit);
        }
        column->work += column->graph->switch_count;
    }
}

/* The model's exit fits best with the rest, so any other is only for getting off a busy link. */
static bool move_switch(struct improvement *improvement, uint32_t at)
{
    struct column *column = &improvement->column;
    const struct place *place = &column->places[at];
    float hosts = (float)place->hosts;
    double relief = -cost_of(improvement, place->exit, -hosts), best_cost = relief;
    uint32_t preferred = table_channel(&improvement->model[at], column->lid), best = NO_INDEX;
    FOR_EACH_EXIT(exit, column->graph, at) {
        if (exit == place->exit || (exit != preferred && relief <= 0) ||
            column->places[far_end(column, exit)].hops >= place->hops)
            continue;
        double cost = cost_of(improvement, exit, hosts);
        if (cost < relief && (cost < best_cost || (cost == best_cost && exit == preferred)) &&
            exits_may_take(column, exit, false)) {
            best = exit;
            best_cost = cost;
        }
    }
    return best != NO_INDEX && take(column, at, best);
}

static bool improve_lid(struct improvement *improvement, unsigned lid)
{
    struct column *column = &improvement->column;
    if (!column_begin(column, lid) || column->owner->kind != ENDPORT_HOST)
        return false;
    column_look_at_all(column);
    for (uint32_t source = 0; source < column->graph->switch_count; source++)
        for (uint32_t at = source; at != column->owner->home;
             at = far_end(column, column->places[at].exit))
            column->places[at].hosts += column->graph->switches[source].host_count;
    shorten_unused_routes(improvement);
    bool gained = false;
    for (uint32_t at = 0; at < column->graph->switch_count; at++)
        if (at != column->owner->home && column->places[at].hosts)
            gained |= move_switch(improvement, at);
    if (gained && column_is_sound(column))
        return true;
    column_undo_moves(column);
    return false;
}

/* The LIDs that cross a channel that is too busy, or that the model sends over one that is idle. */
static void find_involved_lids(struct improvement *improvement)
{
    const struct repair *repair = improvement->column.repair;
    const struct graph *graph = repair->graph;
    memset(improvement->is_involved, 0, graph->lid_limit * sizeof(bool));
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        if (penalty(improvement, channel, repair->loads[channel]) == 0)
            continue;
        const struct channel *link = &graph->channels[channel];
        bool is_busy = repair->loads[channel] > improvement->ceiling;
        const uint8_t *lft = (is_busy ? repair->tables : improvement->model)[link->from].lft;
        for (unsigned lid = 0; lid < graph->lid_limit; lid++)
            improvement->is_involved[lid] |= lft[lid] == link->port;
    }
}

void improve(struct repair *repair, const struct routes *model)
{
    const struct graph *graph = repair->graph;
    struct improvement improvement = {
        .column = column_new(repair),
        .model = switch_tables_new(graph, model),
        .floors = NEW_ARRAY(float, graph->channel_count),
        .is_involved = NEW_ARRAY(bool, graph->lid_limit),
    };
    const float *model_loads = upkeep_loads(model, upkeep_threads(graph->map));
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        improvement.ceiling = MAX(improvement.ceiling, model_loads[channel]);
        if (repair->loads[channel] == 0)
            improvement.floors[channel] = model_loads[channel];
    }
    /* A move may be undone, so no turn may be dropped as stale. */
    repair->spared = repair->guard->turns;
    bool gained = true;
    for (unsigned pass = 0; gained && pass < PASSES; pass++) {
        gained = false;
        find_involved_lids(&improvement);
        for (unsigned lid = 0; lid < graph->lid_limit && improvement.column.work < PATIENCE;
             lid++) {
            thread_busy("balancing routes");
            gained |= improvement.is_involved[lid] && improve_lid(&improvement, lid);
        }
    }
    repair->spared = NULL;
    column_destroy(&improvement.column);
    shared_unref(improvement.model);
    free(improvement.floors);
    free(improvement.is_involved);
}
