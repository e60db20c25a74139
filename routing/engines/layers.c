#include "routing/engines/layers.h"

#include <errno.h>
#include <sys/param.h>

#include "routing/acyclic.h"
#include "routing/engines/settings.h"
#include "routing/switch_tables.h"

enum { MOST_LAYERS = 15 };

/* A bit for each layer. A turn that closed a cycle once is not offered to that layer again. */
struct turn_layers {
    uint16_t present, refused;
};

struct turn {
    uint32_t in, out;
};

struct layers {
    const struct graph *graph;
    const struct switch_table *tables;
    unsigned limit, count;
    struct turns *turns[MOST_LAYERS];
    struct acyclic *guards[MOST_LAYERS];
    uint64_t routes[MOST_LAYERS]; /* how many each has */
    bool evens_out;               /* of the layers that have a route's turns, take the emptiest */
    struct turn_layers *states;
    uint32_t
        *bases; /* by channel: added to a channel that follows it, this gives the turn's state */

    /* What is being placed. */
    struct turn *path, *added;
    uint32_t length;
    struct turn_layers summary; /* present: all of its turns; refused: any */
};

static struct layers layers_new(const struct engine_job *job, unsigned limit)
{
    const struct graph *graph = job->graph;
    struct layers layers = {
        .graph = graph,
        .tables = switch_tables_new(graph, job->routes),
        .limit = limit,
        .bases = NEW_ARRAY(uint32_t, graph->channel_count),
        .path = NEW_ARRAY(struct turn, 2 * (size_t)graph->switch_count),
        .added = NEW_ARRAY(struct turn, 2 * (size_t)graph->switch_count),
    };
    uint32_t count = 0;
    for (uint32_t in = 0; in < graph->channel_count; in++) {
        const struct graph_switch *next = &graph->switches[graph->channels[in].to];
        layers.bases[in] = count - next->first_channel;
        count += next->channel_count;
    }
    layers.states = NEW_ARRAY(struct turn_layers, count);
    return layers;
}

static void layers_free(struct layers *layers)
{
    for (unsigned layer = 0; layer < layers->count; layer++) {
        acyclic_free(layers->guards[layer]);
        turns_free(layers->turns[layer]);
    }
    shared_unref(layers->tables);
    free(layers->states);
    free(layers->bases);
    free(layers->path);
    free(layers->added);
}

static struct turn_layers *state_of(const struct layers *layers, struct turn turn)
{
    return &layers->states[layers->bases[turn.in] + turn.out];
}

static void start_path(struct layers *layers)
{
    layers->length = 0;
    layers->summary = (struct turn_layers){.present = (1U << MAX(layers->count, 1)) - 1};
}

static void add_route(struct layers *layers, uint32_t source, unsigned lid)
{
    struct turn turn = {.out = table_channel(&layers->tables[source], lid)};
    while ((turn.in = turn.out) != NO_INDEX) {
        turn.out = table_channel(&layers->tables[layers->graph->channels[turn.in].to], lid);
        if (turn.out == NO_INDEX)
            break;
        layers->path[layers->length++] = turn;
        layers->summary.present &= state_of(layers, turn)->present;
        layers->summary.refused |= state_of(layers, turn)->refused;
    }
}

/* Adds all the turns of the path to a layer, or none. */
static bool try_layer(struct layers *layers, unsigned layer)
{
    if (layer == layers->count) {
        layers->turns[layer] = turns_new(layers->graph, 1);
        layers->guards[layer] = acyclic_new(layers->turns[layer]);
        layers->count++;
    }
    uint32_t added = 0;
    for (const struct turn *turn = layers->path; turn < layers->path + layers->length; turn++) {
        if (turns_has(layers->turns[layer], turn->in, turn->out))
            continue;
        if (!acyclic_add(layers->guards[layer], turn->in, turn->out)) {
            state_of(layers, *turn)->refused |= 1U << layer;
            while (added--)
                turns_remove(layers->turns[layer], layers->added[added].in,
                             layers->added[added].out);
            return false;
        }
        layers->added[added++] = *turn;
    }
    while (added--)
        state_of(layers, layers->added[added])->present |= 1U << layer;
    return true;
}

/* The layer that the path now lies in, or -1 if none can take it. */
static int place_path(struct layers *layers)
{
    unsigned present = layers->summary.present, best = present ? __builtin_ctz(present) : 0;
    for (unsigned rest = present; rest && layers->evens_out; rest &= rest - 1)
        if (layers->routes[__builtin_ctz(rest)] < layers->routes[best])
            best = __builtin_ctz(rest);
    while (!present && (layers->summary.refused >> best & 1 || !try_layer(layers, best)))
        if (++best == layers->limit)
            return -1;
    layers->routes[best]++;
    return (int)best;
}

uint8_t *path_sls_of(const struct engine_job *job, uint32_t at)
{
    struct switch_routes *own = routes_at(job->routes, job->graph, at);
    if (!own->path_sls)
        own->path_sls = shared_new(job->graph->lid_limit, NULL);
    job->routes->uses_sls = true;
    return own->path_sls;
}

static int run_out(const struct layers *layers, struct error *error)
{
    return error_set(error, ENOSPC, "its routes need more VLs than the %u that it may use",
                     layers->limit);
}

static bool place_routes_to(const struct engine_job *job, struct layers *layers, unsigned lid,
                            bool between_hosts)
{
    const struct graph *graph = job->graph;
    bool is_host = graph->endports[graph->lid_endports[lid]].kind == ENDPORT_HOST;
    for (uint32_t source = 0; source < graph->switch_count; source++) {
        if ((is_host && graph->switches[source].host_count) != between_hosts)
            continue;
        start_path(layers);
        add_route(layers, source, lid);
        int layer = place_path(layers);
        if (layer < 0)
            return false;
        if (layer)
            path_sls_of(job, source)[lid] = layer;
    }
    return true;
}

/* Routes between hosts go first: on a tree they then keep SL 0, which needs no path query. */
int layer_by_route(const struct engine_job *job, struct error *error)
{
    const struct graph *graph = job->graph;
    struct layers layers = layers_new(job, usable_vls(job));
    bool fits = true;
    for (int between_hosts = 1; between_hosts >= 0; between_hosts--)
        for (unsigned lid = 1; lid < graph->lid_limit && fits && !engine_is_cancelled(job); lid++)
            if (graph->lid_endports[lid] != NO_INDEX)
                fits = place_routes_to(job, &layers, lid, between_hosts);
    int code = fits ? 0 : run_out(&layers, error);
    layers_free(&layers);
    return code;
}

static void add_route_between(struct layers *layers, uint32_t source, uint32_t target)
{
    const struct graph_switch *home = &layers->graph->switches[target];
    if (home->endport_count)
        add_route(layers, source, layers->graph->endports[home->first_endport].lid);
}

static void set_pair_sls(const struct engine_job *job, const uint8_t *pair_sls)
{
    const struct graph *graph = job->graph;
    for (uint32_t source = 0; source < graph->switch_count; source++) {
        uint8_t *sls = path_sls_of(job, source);
        for (uint32_t index = 0; index < graph->endport_count; index++) {
            const struct endport *endport = &graph->endports[index];
            size_t lower = MIN(source, endport->home), higher = MAX(source, endport->home);
            for (unsigned offset = 0; offset < endport->lid_count; offset++)
                sls[endport->lid + offset] = pair_sls[lower * graph->switch_count + higher];
        }
    }
}

int layer_by_pair(const struct engine_job *job, unsigned first_vl, struct error *error)
{
    size_t count = job->graph->switch_count;
    unsigned vls = usable_vls(job);
    if (first_vl >= vls)
        return error_set(error, ENOSPC, "it is to start at VL %u, but the links have only %u VLs",
                         first_vl, vls);
    struct layers layers = layers_new(job, vls - first_vl);
    layers.evens_out = true;
    uint8_t *pair_sls = NEW_ARRAY(uint8_t, count * count);
    int layer = 0;
    for (uint32_t lower = 0; lower < count && layer >= 0 && !engine_is_cancelled(job); lower++)
        for (uint32_t higher = lower; higher < count && layer >= 0; higher++) {
            start_path(&layers);
            add_route_between(&layers, lower, higher);
            add_route_between(&layers, higher, lower);
            layer = place_path(&layers);
            pair_sls[lower * count + higher] = first_vl + layer;
        }
    if (layer >= 0 && (first_vl || layers.count > 1))
        set_pair_sls(job, pair_sls);
    int code = layer >= 0 ? 0 : run_out(&layers, error);
    free(pair_sls);
    layers_free(&layers);
    return code;
}
