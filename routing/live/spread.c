/*
 * A channel is penalised by the square of how far its load lies outside its bounds. An entry moves
 * only if that lowers the sum of the penalties, and never to a longer route, so all that is within
 * bounds stays as it is.
 */
#include "routing/live/spread.h"

#include <string.h>
#include <sys/param.h>

#include "routing/live/outputs.h"
#include "routing/live/request.h"
#include "routing/live/upkeep.h"

enum { PASSES = 6, PATIENCE = 200 * 1000 * 1000 };

struct spreading {
    struct column column;
    const struct switch_table *model;
    float ceiling;
    float *floors;     /* by channel: the model's load if it was idle at first, else 0 */
    bool *is_involved; /* by LID */
};

static double penalty(const struct spreading *spreading, uint32_t channel, float load)
{
    double excess = MAX(load - spreading->ceiling, spreading->floors[channel] - load);
    return excess > 0 ? excess * excess : 0;
}

/* What it adds to the penalties if a route that starts with `output` carries more, or less. */
static double cost_of(struct spreading *spreading, uint32_t output, float more)
{
    struct column *column = &spreading->column;
    double sum = 0;
    for (; output != NO_INDEX; output = column->places[far_end(column, output)].output) {
        float load = column->repair->loads[output];
        sum += penalty(spreading, output, load + more) - penalty(spreading, output, load);
        column->work++;
    }
    return sum;
}

static bool take(struct column *column, uint32_t at, uint32_t output)
{
    if (repair_is_fixed(column->repair, at) || !outputs_may_take(column, output, false) ||
        !outputs_feeders_may_follow(column, at, output))
        return false;
    column_move(column, at, column->graph->channels[output].port);
    VECTOR_PUSH(&column->touched, at);
    column->places[at].output = output;
    column->places[at].hops = column->places[far_end(column, output)].hops + 1;
    return true;
}

/* A link that was missing left detours in switches that carry no hosts. They would hide it. */
static void shorten_unused_routes(struct spreading *spreading)
{
    struct column *column = &spreading->column;
    for (bool shortened = true; shortened;) {
        shortened = false;
        for (uint32_t at = 0; at < column->graph->switch_count; at++) {
            struct place *place = &column->places[at];
            uint32_t output = table_channel(&spreading->model[at], column->lid);
            if (!place->hosts && output != NO_INDEX &&
                column->places[far_end(column, output)].hops + 1 < place->hops)
                shortened |= take(column, at, output);
        }
        column->work += column->graph->switch_count;
    }
}

/* The model's output port fits best with the rest, so any other is only for getting off a busy
 * link. */
static bool move_switch(struct spreading *spreading, uint32_t at)
{
    struct column *column = &spreading->column;
    const struct place *place = &column->places[at];
    float hosts = (float)place->hosts;
    double relief = -cost_of(spreading, place->output, -hosts), best_cost = relief;
    uint32_t preferred = table_channel(&spreading->model[at], column->lid), best = NO_INDEX;
    FOR_EACH_OUTPUT(output, column->graph, at) {
        if (output == place->output || (output != preferred && relief <= 0) ||
            column->places[far_end(column, output)].hops >= place->hops)
            continue;
        double cost = cost_of(spreading, output, hosts);
        if (cost < relief && (cost < best_cost || (cost == best_cost && output == preferred)) &&
            outputs_may_take(column, output, false)) {
            best = output;
            best_cost = cost;
        }
    }
    return best != NO_INDEX && take(column, at, best);
}

static bool spread_lid(struct spreading *spreading, unsigned lid)
{
    struct column *column = &spreading->column;
    if (!column_begin(column, lid) || column->owner->kind != ENDPORT_HOST)
        return false;
    column_look_at_all(column);
    if (column->open.count)
        return false;
    for (uint32_t source = 0; source < column->graph->switch_count; source++)
        for (uint32_t at = source; at != column->owner->home;
             at = far_end(column, column->places[at].output))
            column->places[at].hosts += column->graph->switches[source].host_count;
    shorten_unused_routes(spreading);
    bool gained = false;
    for (uint32_t at = 0; at < column->graph->switch_count; at++)
        if (at != column->owner->home && column->places[at].hosts)
            gained |= move_switch(spreading, at);
    if (gained && column_is_sound(column))
        return true;
    column_undo_moves(column);
    return false;
}

/* The LIDs that cross a channel that is too busy, or that the model sends over one that is idle. */
static void find_involved_lids(struct spreading *spreading)
{
    const struct repair *repair = spreading->column.repair;
    const struct graph *graph = repair->graph;
    memset(spreading->is_involved, 0, graph->lid_limit * sizeof(bool));
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        if (penalty(spreading, channel, repair->loads[channel]) == 0)
            continue;
        const struct channel *link = &graph->channels[channel];
        bool is_busy = repair->loads[channel] > spreading->ceiling;
        const uint8_t *lft = (is_busy ? repair->tables : spreading->model)[link->from].lft;
        for (unsigned lid = 0; lid < graph->lid_limit; lid++)
            spreading->is_involved[lid] |= lft[lid] == link->port;
    }
}

void spread_load(struct repair *repair, const struct routes *model)
{
    const struct graph *graph = repair->graph;
    const float *model_loads = upkeep_loads(model, repair->request);
    if (!model_loads)
        return;
    struct spreading spreading = {
        .column = column_new(repair),
        .model = switch_tables_new(graph, model),
        .floors = NEW_ARRAY(float, graph->channel_count),
        .is_involved = NEW_ARRAY(bool, graph->lid_limit),
    };
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        spreading.ceiling = MAX(spreading.ceiling, model_loads[channel]);
        if (repair->loads[channel] == 0)
            spreading.floors[channel] = model_loads[channel];
    }
    /* A move may be undone, so no turn may be dropped as stale. */
    repair->spared = repair->guard->turns;
    bool gained = true;
    for (unsigned pass = 0; gained && pass < PASSES; pass++) {
        gained = false;
        find_involved_lids(&spreading);
        for (unsigned lid = 0; lid < graph->lid_limit && spreading.column.work < PATIENCE; lid++) {
            if (request_is_cancelled(repair->request))
                break;
            gained |= spreading.is_involved[lid] && spread_lid(&spreading, lid);
        }
    }
    repair->spared = NULL;
    column_destroy(&spreading.column);
    shared_unref(spreading.model);
    free(spreading.floors);
    free(spreading.is_involved);
}
