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

struct hop {
    uint32_t source, channel;
};

/* One permutation. Each array is by the index of the source host. */
struct trial {
    const struct trials *trials;
    uint32_t *targets; /* NO_INDEX once its route is seen not to deliver */
    VECTOR(struct hop) hops;
};

enum { FLOWS_AT_ONCE = 64 };

/*
 * Appends the hops of the routes that deliver. Nearly every look at a table misses the cache, so
 * the routes take each hop together, and wait for memory together.
 */
static void trace(struct trial *trial, uint32_t first, uint32_t end)
{
    const struct trials *trials = trial->trials;
    const struct graph *graph = trials->request->graph;
    struct traveller {
        uint32_t source, at;
        const struct endport *target;
    } travellers[FLOWS_AT_ONCE];
    unsigned count = 0;
    for (uint32_t source = first; source < end; source++)
        if (trials->hosts[source]->home != NO_INDEX)
            travellers[count++] = (struct traveller){source, trials->hosts[source]->home,
                                                     trials->hosts[trial->targets[source]]};
    size_t kept = trial->hops.count;
    for (uint32_t length = 0; count; length++) {
        uint32_t channels[FLOWS_AT_ONCE];
        for (unsigned i = 0; i < count; i++)
            channels[i] =
                table_channel(&trials->tables[travellers[i].at], travellers[i].target->lid);
        unsigned going = 0;
        for (unsigned i = 0; i < count; i++) {
            struct traveller one = travellers[i];
            if (channels[i] != NO_INDEX && length < graph->switch_count) {
                VECTOR_PUSH(&trial->hops, (struct hop){one.source, channels[i]});
                one.at = graph->channels[channels[i]].to;
                travellers[going++] = one;
            } else if (one.at != one.target->home ||
                       trials->tables[one.at].lft[one.target->lid] != one.target->home_port) {
                trial->targets[one.source] = NO_INDEX;
            }
        }
        count = going;
    }
    for (size_t i = kept; i < trial->hops.count; i++)
        if (trial->targets[trial->hops.items[i].source] != NO_INDEX)
            trial->hops.items[kept++] = trial->hops.items[i];
    trial->hops.count = kept;
}

static double sum_shares(const struct trial *trial)
{
    const struct quality_request *request = trial->trials->request;
    const struct endport **hosts = trial->trials->hosts;
    uint32_t count = request->graph->host_count;
    uint32_t *flows = NEW_ARRAY(uint32_t, request->graph->channel_count);
    double *shares = NEW_ARRAY(double, count), *host_mbps = NEW_ARRAY(double, count), sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        shares[i] = trial->targets[i] != NO_INDEX;
        host_mbps[i] = shares[i] ? MAX(MIN(hosts[i]->mbps, hosts[trial->targets[i]]->mbps), 1) : 1;
    }
    VECTOR_FOR_EACH(hop, &trial->hops)
        flows[hop->channel]++;
    VECTOR_FOR_EACH(hop, &trial->hops) {
        double mbps = request->graph->channels[hop->channel].mbps;
        double rate = request->count_rates ? mbps / host_mbps[hop->source] : 1;
        shares[hop->source] = MIN(shares[hop->source], rate / flows[hop->channel]);
    }
    for (uint32_t i = 0; i < count; i++)
        sum += shares[i];
    free(flows);
    free(shares);
    free(host_mbps);
    return sum;
}

static void run_trial(void *context, unsigned worker, uint32_t number)
{
    (void)worker;
    const struct trials *trials = context;
    if (is_cancelled(trials->request))
        return;
    uint32_t count = trials->request->graph->host_count;
    struct trial trial = {trials, .targets = NEW_ARRAY(uint32_t, count)};
    uint64_t seed = hash64(number + 1);
    random_permutation(&seed, trial.targets, count);
    for (uint32_t first = 0; first < count; first += FLOWS_AT_ONCE)
        trace(&trial, first, MIN(first + FLOWS_AT_ONCE, count));
    trials->means[number] = count ? sum_shares(&trial) / count : 1;
    VECTOR_FREE(&trial.hops);
    free(trial.targets);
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
