#include "routing/quality.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/parallel.h"
#include "core/base/random.h"
#include "core/base/thread.h"
#include "core/base/vector.h"
#include "routing/twins.h"

/* A switch on the routes to one LID. */
struct stop {
    uint32_t output, next; /* with no output port, the spare channel and the spare switch */
    uint32_t hosts, hops;
    uint32_t waiting; /* for this many switches that send to it */
    uint32_t is_listed;
};

/* Each array has a spare at its end, which saves branches that would be hard to predict. */
struct load_worker {
    struct stop *stops; /* by switch */
    uint32_t *listed, *ready;
    /* By switch, for the LIDs of one block: the hosts whose first hop leads there, and which LIDs
     * have any. */
    uint32_t (*arrivals)[LFT_BLOCK_SIZE];
    uint64_t *arrival_masks;
    uint32_t *first_stops, first_stop_count; /* the switches whose mask is not 0 */
    uint64_t *loads;
    unsigned most_hops;
};

struct load_count {
    const struct quality_request *request;
    const struct graph *graph;
    const struct switch_table *tables;
    struct load_worker *workers;
    uint32_t *twins;
    uint32_t *far_ends;       /* by channel */
    VECTOR(uint32_t) sources; /* the switches with hosts */
};

static bool is_cancelled(const struct quality_request *request)
{
    thread_busy("measuring routes");
    return request->cancel && *request->cancel;
}

/*
 * On a tree nearly all the switches that a LID's routes pass are those where they start. Taking
 * that first hop for a block of LIDs at a time reads each table in order.
 */
static void take_first_hops(const struct load_count *count, struct load_worker *worker,
                            unsigned first_lid, uint64_t wanted)
{
    uint32_t spare = count->graph->channel_count;
    VECTOR_FOR_EACH(source, &count->sources) {
        const struct switch_table table = count->tables[*source];
        uint32_t hosts = count->graph->switches[*source].host_count;
        for (uint64_t rest = wanted; rest; rest &= rest - 1) {
            unsigned offset = __builtin_ctzll(rest), lid = first_lid + offset;
            uint32_t channel = table_channel(&table, lid), output = MIN(channel, spare);
            uint32_t next = count->far_ends[output];
            worker->loads[output] += (uint64_t)hosts * count->twins[lid];
            worker->arrivals[next][offset] += hosts;
            worker->arrival_masks[next] |= rest & -rest;
        }
    }
    worker->first_stop_count = 0;
    for (uint32_t at = 0; at < count->graph->switch_count; at++)
        if (worker->arrival_masks[at])
            worker->first_stops[worker->first_stop_count++] = at;
}

/* Lists the switches that some host's route reaches. */
static uint32_t list_stops(const struct load_count *count, struct load_worker *worker, unsigned lid)
{
    struct stop *stops = worker->stops;
    uint32_t *listed = worker->listed, length = 0, spare = count->graph->channel_count;
    unsigned offset = lid % LFT_BLOCK_SIZE;
    for (uint32_t i = 0; i < worker->first_stop_count; i++) {
        uint32_t at = worker->first_stops[i];
        if (!(worker->arrival_masks[at] >> offset & 1))
            continue;
        stops[at] =
            (struct stop){.hosts = worker->arrivals[at][offset], .hops = 1, .is_listed = true};
        worker->arrivals[at][offset] = 0;
        listed[length++] = at;
    }
    for (uint32_t i = 0; i < length; i++) {
        struct stop *stop = &stops[listed[i]];
        uint32_t channel = table_channel(&count->tables[listed[i]], lid);
        stop->output = MIN(channel, spare);
        uint32_t next = listed[length] = stop->next = count->far_ends[stop->output];
        length += !stops[next].is_listed;
        stops[next].is_listed = true;
        stops[next].waiting++;
    }
    return length;
}

static void count_lid(const struct load_count *count, struct load_worker *worker, unsigned lid)
{
    struct stop *stops = worker->stops;
    stops[count->graph->switch_count] = (struct stop){.waiting = 1, .is_listed = true};
    uint32_t length = list_stops(count, worker, lid), *ready = worker->ready, ready_count = 0;
    uint32_t most_hops = worker->most_hops;
    uint64_t twins = count->twins[lid];
    for (uint32_t i = 0; i < length; i++) {
        ready[ready_count] = worker->listed[i];
        ready_count += !stops[worker->listed[i]].waiting;
    }
    for (uint32_t i = 0; i < ready_count; i++) {
        struct stop stop = stops[ready[i]], *next = &stops[stop.next];
        worker->loads[stop.output] += stop.hosts * twins;
        most_hops = MAX(most_hops, stop.hops);
        next->hosts += stop.hosts;
        next->hops = MAX(next->hops, stop.hops + 1);
        ready[ready_count] = stop.next;
        ready_count += !--next->waiting;
    }
    for (uint32_t i = 0; i < length; i++)
        stops[worker->listed[i]] = (struct stop){0};
    worker->most_hops = most_hops;
}

static void count_block(void *context, unsigned number, uint32_t block)
{
    const struct load_count *count = context;
    const struct graph *graph = count->graph;
    if (is_cancelled(count->request))
        return;
    struct load_worker *worker = &count->workers[number];
    unsigned first_lid = block * LFT_BLOCK_SIZE;
    uint64_t wanted = 0;
    for (unsigned lid = first_lid; lid < first_lid + LFT_BLOCK_SIZE; lid++) {
        uint32_t owner = graph->lid_endports[lid];
        if (count->twins[lid] && graph->endports[owner].kind == ENDPORT_HOST &&
            graph->endports[owner].lid == lid)
            wanted |= UINT64_C(1) << (lid - first_lid);
    }
    take_first_hops(count, worker, first_lid, wanted);
    for (; wanted; wanted &= wanted - 1)
        count_lid(count, worker, first_lid + __builtin_ctzll(wanted));
    memset(worker->arrival_masks, 0, graph->switch_count * sizeof *worker->arrival_masks);
}

static uint64_t *count_loads(const struct quality_request *request, unsigned *most_hops)
{
    const struct graph *graph = request->graph;
    const struct routes *routes = request->routes;
    unsigned worker_count = graph_workers(graph, request->threads);
    struct load_count count = {request, graph, switch_tables_new(graph, routes),
                               .workers = NEW_ARRAY(struct load_worker, worker_count)};
    count.far_ends = NEW_ARRAY(uint32_t, graph->channel_count + 1);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        count.far_ends[channel] = graph->channels[channel].to;
    count.far_ends[graph->channel_count] = graph->switch_count;
    count.twins = twins_count(graph, routes, count.tables, true);
    for (uint32_t at = 0; at < graph->switch_count; at++)
        if (graph->switches[at].host_count)
            VECTOR_PUSH(&count.sources, at);
    for (unsigned i = 0; i < worker_count; i++)
        count.workers[i] = (struct load_worker){
            .stops = NEW_ARRAY(struct stop, graph->switch_count + 1),
            .listed = NEW_ARRAY(uint32_t, graph->switch_count + 1),
            .ready = NEW_ARRAY(uint32_t, graph->switch_count + 1),
            .arrivals = xcalloc(graph->switch_count + 1, sizeof(uint32_t[LFT_BLOCK_SIZE])),
            .arrival_masks = NEW_ARRAY(uint64_t, graph->switch_count + 1),
            .first_stops = NEW_ARRAY(uint32_t, graph->switch_count + 1),
            .loads = NEW_ARRAY(uint64_t, graph->channel_count + 1),
        };
    parallel_for(worker_count, graph->lid_limit / LFT_BLOCK_SIZE, count_block, &count);

    uint64_t *loads = NEW_ARRAY(uint64_t, graph->channel_count);
    for (unsigned i = 0; i < worker_count; i++) {
        struct load_worker *worker = &count.workers[i];
        for (uint32_t channel = 0; channel < graph->channel_count; channel++)
            loads[channel] += worker->loads[channel];
        *most_hops = MAX(*most_hops, worker->most_hops);
        free(worker->stops);
        free(worker->listed);
        free(worker->ready);
        free(worker->arrivals);
        free(worker->arrival_masks);
        free(worker->first_stops);
        free(worker->loads);
    }
    shared_unref(count.tables);
    free(count.workers);
    VECTOR_FREE(&count.sources);
    free(count.twins);
    free(count.far_ends);
    return loads;
}

uint64_t *quality_measure_loads(const struct quality_request *request)
{
    unsigned most_hops = 0;
    return count_loads(request, &most_hops);
}

struct trials {
    const struct quality_request *request;
    const struct switch_table *tables;
    const struct endport **hosts;
    double *means; /* by permutation, so that the sum does not depend on the threads */
};

/* The channels of all the flows of one permutation, one flow after another. */
struct paths {
    VECTOR(uint32_t) channels;
    uint32_t *flows; /* by channel */
};

/* Appends the channels of a route, or none and returns false if it does not deliver. */
static bool trace(const struct trials *trials, const struct endport *source,
                  const struct endport *target, struct paths *paths)
{
    const struct graph *graph = trials->request->graph;
    size_t start = paths->channels.count;
    uint32_t at = source->home, channel;
    if (at == NO_INDEX)
        return true;
    while ((channel = table_channel(&trials->tables[at], target->lid)) != NO_INDEX &&
           paths->channels.count - start < graph->switch_count) {
        VECTOR_PUSH(&paths->channels, channel);
        at = graph->channels[channel].to;
    }
    if (at != target->home || trials->tables[at].lft[target->lid] != target->home_port) {
        paths->channels.count = start;
        return false;
    }
    for (size_t i = start; i < paths->channels.count; i++)
        paths->flows[paths->channels.items[i]]++;
    return true;
}

static double share_of(const struct quality_request *request, const struct paths *paths,
                       size_t start, size_t end, double host_mbps)
{
    double share = 1;
    for (size_t i = start; i < end; i++) {
        uint32_t channel = paths->channels.items[i];
        double rate = request->count_rates ? request->graph->channels[channel].mbps / host_mbps : 1;
        share = MIN(share, rate / paths->flows[channel]);
    }
    return share;
}

static void run_trial(void *context, unsigned worker, uint32_t trial)
{
    (void)worker;
    const struct trials *trials = context;
    if (is_cancelled(trials->request))
        return;
    const struct graph *graph = trials->request->graph;
    uint32_t count = graph->host_count;
    uint32_t *targets = NEW_ARRAY(uint32_t, count), *starts = NEW_ARRAY(uint32_t, count + 1);
    struct paths paths = {.flows = NEW_ARRAY(uint32_t, graph->channel_count)};
    uint64_t seed = hash64(trial + 1);
    random_permutation(&seed, targets, count);
    for (uint32_t i = 0; i < count; i++) {
        if (!trace(trials, trials->hosts[i], trials->hosts[targets[i]], &paths))
            targets[i] = NO_INDEX;
        starts[i + 1] = paths.channels.count;
    }
    double sum = 0;
    for (uint32_t i = 0; i < count; i++)
        if (targets[i] != NO_INDEX)
            sum += share_of(trials->request, &paths, starts[i], starts[i + 1],
                            MAX(MIN(trials->hosts[i]->mbps, trials->hosts[targets[i]]->mbps), 1));
    trials->means[trial] = count ? sum / count : 1;
    VECTOR_FREE(&paths.channels);
    free(paths.flows);
    free(targets);
    free(starts);
}

static double measure_bandwidth(const struct quality_request *request)
{
    const struct graph *graph = request->graph;
    struct trials trials = {
        .request = request,
        .tables = switch_tables_new(graph, request->routes),
        .hosts = NEW_ARRAY(const struct endport *, graph->host_count),
        .means = NEW_ARRAY(double, request->permutations),
    };
    for (uint32_t index = 0, count = 0; index < graph->endport_count; index++)
        if (graph->endports[index].kind == ENDPORT_HOST)
            trials.hosts[count++] = &graph->endports[index];
    parallel_for(graph_workers(graph, request->threads), request->permutations, run_trial, &trials);

    double sum = 0;
    for (unsigned trial = 0; trial < request->permutations; trial++)
        sum += trials.means[trial];
    shared_unref(trials.tables);
    free(trials.hosts);
    free(trials.means);
    return sum / request->permutations;
}

double quality_bandwidth(const struct quality_request *request)
{
    return request->permutations ? measure_bandwidth(request) : 0;
}

struct quality quality_measure(const struct quality_request *request)
{
    const struct graph *graph = request->graph;
    struct quality quality = {.worst_channel = NO_INDEX, .bandwidth = quality_bandwidth(request)};
    uint64_t *loads = count_loads(request, &quality.most_hops);
    uint64_t total = 0;
    for (uint32_t channel = 0; channel < graph->channel_count; channel++) {
        total += loads[channel];
        if (loads[channel] > quality.worst_load) {
            quality.worst_load = loads[channel];
            quality.worst_channel = channel;
        }
    }
    if (graph->host_count > 1)
        quality.mean_hops = (double)total / graph->host_count / (graph->host_count - 1);
    free(loads);
    return quality;
}
