#include "routing/balance.h"

#include <sys/param.h>

#include "core/base/random.h"
#include "core/base/vector.h"
#include "routing/batch.h"
#include "routing/search.h"

/* The groups of a batch do not see each other's routes, which matters little among this many. */
enum { FEWEST_GROUPS_FOR_BATCHES = 256 };

/* Hosts of one switch whose LIDs at the current offset share their routes. */
struct group {
    uint32_t home, first, count; /* in `hosts` */
};

struct balancer {
    const struct engine_job *job;
    const struct balance_plan *plan;
    const struct graph *graph;
    struct search *search;
    struct batch *batch; /* NULL unless the plan asks for it */
    struct flow *flow;
    uint8_t **lfts;
    uint32_t *loads;     /* by channel, for the current offset */
    float *scales;       /* by channel: from a load to a multiple of the mean, for its rate */
    uint32_t *parallels; /* by channel: the next between the same switches, in a ring */
    unsigned offset;
    VECTOR(uint32_t) shunned;
    VECTOR(const struct endport *) hosts;
    VECTOR(struct group) groups;
};

static uint32_t cost_of(const struct balancer *balancer, uint32_t channel)
{
    float load = balancer->loads[channel] * balancer->scales[channel];
    float cost = 1 + load * (1 + load) / 2; /* one more hop is worth the mean load */
    return (int32_t)(MIN(cost, SEARCH_COST_RANGE) * SEARCH_LEAST_COST);
}

static void price(struct balancer *balancer, uint32_t channel)
{
    *search_cost(balancer->search, channel) = cost_of(balancer, channel);
}

/* Adds the flow's routes `times` over; a negative number takes them away. */
static void carry(struct balancer *balancer, int times)
{
    struct flow *flow = balancer->flow;
    flow_sum(flow);
    for (uint32_t at = 0; at < balancer->graph->switch_count; at++)
        if (flow->outputs[at] != NO_INDEX && flow->sources[at]) {
            balancer->loads[flow->outputs[at]] += times * flow->sources[at];
            price(balancer, flow->outputs[at]);
        }
}

static void read_routes(struct balancer *balancer, unsigned lid)
{
    const struct graph *graph = balancer->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++)
        balancer->flow->outputs[at] =
            graph->port_channels[graph->switches[at].first_port + balancer->lfts[at][lid]];
    flow_sort(balancer->flow);
}

static void write_routes(struct balancer *balancer, const struct endport *endport, unsigned offset)
{
    const struct graph *graph = balancer->graph;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        uint32_t output = balancer->flow->outputs[at];
        balancer->lfts[at][endport->lid + offset] =
            output == NO_INDEX ? endport->home_port : graph->channels[output].port;
    }
}

static void find_routes(struct balancer *balancer, uint32_t target)
{
    if (balancer->plan->shortest)
        search_shortest(balancer->search, target, balancer->flow);
    else
        search_routes(balancer->search, target, balancer->flow);
}

/* Links the channels that join the same two switches into rings. */
static uint32_t *find_parallels(const struct graph *graph)
{
    uint32_t *parallels = NEW_ARRAY(uint32_t, graph->channel_count);
    uint32_t *latest = NEW_ARRAY(uint32_t, graph->switch_count);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        FOR_EACH_OUTPUT(channel, graph, at)
            latest[graph->channels[channel].to] = channel;
        FOR_EACH_OUTPUT(channel, graph, at) {
            parallels[channel] = latest[graph->channels[channel].to];
            latest[graph->channels[channel].to] = channel;
        }
    }
    free(latest);
    return parallels;
}

static void shun(struct balancer *balancer, uint32_t taken)
{
    uint32_t channel = taken;
    do {
        uint32_t *cost = search_cost(balancer->search, channel);
        *cost = MIN(*cost + SEARCH_LEAST_COST, SEARCH_COST_RANGE * SEARCH_LEAST_COST);
        VECTOR_PUSH(&balancer->shunned, channel);
        channel = balancer->parallels[channel];
    } while (channel != taken);
}

/* Searches with a higher price on going to the same next switch as the host's last few LIDs. */
static void search_apart(struct balancer *balancer, const struct endport *host)
{
    enum { LIDS_REMEMBERED = 3 };
    const struct graph *graph = balancer->graph;
    unsigned end = host->lid + balancer->offset;
    for (unsigned lid = end - MIN(balancer->offset, LIDS_REMEMBERED); lid < end; lid++)
        for (uint32_t at = 0; at < graph->switch_count; at++)
            if (at != host->home)
                shun(balancer, graph_channel_at(graph, at, balancer->lfts[at][lid]));
    find_routes(balancer, host->home);
    while (balancer->shunned.count)
        price(balancer, balancer->shunned.items[--balancer->shunned.count]);
}

static void route_group(struct balancer *balancer, const struct group *group, bool has_routes)
{
    const struct endport **hosts = &balancer->hosts.items[group->first];
    if (has_routes) {
        read_routes(balancer, hosts[0]->lid + balancer->offset);
        carry(balancer, -(int)group->count);
    }
    search_apart(balancer, hosts[0]);
    carry(balancer, group->count);
    for (uint32_t i = 0; i < group->count; i++)
        write_routes(balancer, hosts[i], balancer->offset);
}

/* Groups the hosts that have a LID at the current offset. */
static void form_groups(struct balancer *balancer)
{
    const struct graph *graph = balancer->graph;
    balancer->hosts.count = balancer->groups.count = 0;
    struct group *last = NULL;
    for (uint32_t index = 0; index < graph->endport_count; index++) {
        const struct endport *host = &graph->endports[index];
        if (host->kind != ENDPORT_HOST || host->lid_count <= balancer->offset)
            continue;
        if (!last || last->home != host->home || !balancer->plan->by_switch) {
            VECTOR_PUSH(&balancer->groups, (struct group){host->home, balancer->hosts.count, 0});
            last = &balancer->groups.items[balancer->groups.count - 1];
        }
        last->count++;
        VECTOR_PUSH(&balancer->hosts, host);
    }
}

/* Up to BATCH_SIZE groups, on their base LIDs. Spare lanes repeat the first, and carry nothing. */
struct lanes {
    uint32_t count;
    const struct group *groups[BATCH_SIZE];
    uint32_t homes[BATCH_SIZE], lids[BATCH_SIZE];
    int sizes[BATCH_SIZE], negated_sizes[BATCH_SIZE];
};

static struct lanes fill_lanes(const struct balancer *balancer, const uint32_t *order,
                               uint32_t left)
{
    struct lanes lanes = {.count = MIN(left, BATCH_SIZE)};
    for (uint32_t lane = 0; lane < BATCH_SIZE; lane++) {
        const struct group *group = &balancer->groups.items[order[lane < left ? lane : 0]];
        lanes.groups[lane] = group;
        lanes.homes[lane] = group->home;
        lanes.lids[lane] = balancer->hosts.items[group->first]->lid;
        lanes.sizes[lane] = lane < left ? (int)group->count : 0;
        lanes.negated_sizes[lane] = -lanes.sizes[lane];
    }
    return lanes;
}

static void read_batch(struct balancer *balancer, const struct lanes *lanes)
{
    const struct graph *graph = balancer->graph;
    uint32_t spare = graph->channel_count;
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const uint32_t *channels = &graph->port_channels[graph->switches[at].first_port];
        const uint8_t *lft = balancer->lfts[at];
        uint32_t *outputs = balancer->batch->outputs[at];
        for (uint32_t lane = 0; lane < BATCH_SIZE; lane++)
            outputs[lane] = MIN(channels[lft[lanes->lids[lane]]], spare);
    }
}

static void write_batch(struct balancer *balancer, const struct lanes *lanes)
{
    const struct channel *channels = balancer->graph->channels;
    uint32_t(*outputs)[BATCH_SIZE] = balancer->batch->outputs,
    count = balancer->graph->switch_count;
    uint8_t **lfts = balancer->lfts;
    for (uint32_t lane = 0; lane < lanes->count; lane++)
        for (uint32_t i = 0; i < lanes->groups[lane]->count; i++) {
            struct endport host = *balancer->hosts.items[lanes->groups[lane]->first + i];
            for (uint32_t at = 0; at < count; at++)
                lfts[at][host.lid] =
                    at == host.home ? host.home_port : channels[outputs[at][lane]].port;
        }
}

static void route_batch(struct balancer *balancer, const struct lanes *lanes, bool has_routes)
{
    struct batch *batch = balancer->batch;
    if (has_routes) {
        read_batch(balancer, lanes);
        batch_carry(batch, lanes->negated_sizes, balancer->loads);
    }
    for (uint32_t channel = 0, count = balancer->graph->channel_count; channel < count; channel++)
        batch->costs[channel] = cost_of(balancer, channel);
    batch_search(batch, lanes->homes);
    batch_carry(batch, lanes->sizes, balancer->loads);
    write_batch(balancer, lanes);
}

static bool works_in_batches(const struct balancer *balancer)
{
    return balancer->batch && !balancer->offset &&
           balancer->groups.count >= FEWEST_GROUPS_FOR_BATCHES;
}

/* With keep_start each group is one host. */
static void carry_start(struct balancer *balancer, const uint32_t *order)
{
    uint32_t count = balancer->groups.count;
    for (uint32_t i = 0; i < count; i += works_in_batches(balancer) ? BATCH_SIZE : 1)
        if (works_in_batches(balancer)) {
            struct lanes lanes = fill_lanes(balancer, &order[i], count - i);
            read_batch(balancer, &lanes);
            batch_carry(balancer->batch, lanes.sizes, balancer->loads);
        } else {
            read_routes(balancer, balancer->hosts.items[i]->lid + balancer->offset);
            carry(balancer, 1);
        }
}

static void run_pass(struct balancer *balancer, const uint32_t *order, bool has_routes)
{
    uint32_t count = balancer->groups.count, step = works_in_batches(balancer) ? BATCH_SIZE : 1;
    for (uint32_t i = 0; i < count && !engine_is_cancelled(balancer->job); i += step)
        if (works_in_batches(balancer)) {
            struct lanes lanes = fill_lanes(balancer, &order[i], count - i);
            route_batch(balancer, &lanes, has_routes);
        } else {
            route_group(balancer, &balancer->groups.items[order[i]], has_routes);
        }
}

/* For the shortest routes the hosts of a switch stay in a row, as they share much of the search. */
static void balance_offset(struct balancer *balancer)
{
    const struct balance_plan *plan = balancer->plan;
    for (uint32_t channel = 0; channel < balancer->graph->channel_count; channel++) {
        balancer->loads[channel] = 0;
        price(balancer, channel);
    }
    uint32_t count = balancer->groups.count, *order = NEW_ARRAY(uint32_t, count);
    for (uint32_t i = 0; i < count; i++)
        order[i] = i;
    if (plan->keep_start)
        carry_start(balancer, order);
    uint64_t seed = balancer->offset;
    for (unsigned pass = 0; pass < plan->passes; pass++) {
        if (!plan->shortest)
            random_permutation(&seed, order, count);
        run_pass(balancer, order, plan->keep_start || pass);
    }
    for (uint32_t channel = 0; channel < balancer->graph->channel_count; channel++)
        price(balancer, channel);
    free(order);
}

/* Switches and aggregation nodes add no load, so those of one switch share their routes. */
static void route_other_endports(struct balancer *balancer)
{
    const struct graph *graph = balancer->graph;
    for (uint32_t home = 0; home < graph->switch_count && !engine_is_cancelled(balancer->job);
         home++) {
        const struct endport *host = NULL;
        FOR_EACH_DELIVERY(index, graph, home)
            if (graph->endports[index].kind == ENDPORT_HOST)
                host = &graph->endports[index];
        if (host)
            read_routes(balancer, host->lid);
        else
            find_routes(balancer, home);
        FOR_EACH_DELIVERY(index, graph, home) {
            const struct endport *endport = &graph->endports[index];
            for (unsigned i = 0; endport->kind != ENDPORT_HOST && i < endport->lid_count; i++)
                write_routes(balancer, endport, i);
        }
    }
}

/* Estimates the routes for each Mb/s of all channels, from the distances of a few hosts. */
static double mean_load_per_mbps(const struct graph *graph)
{
    enum { SAMPLES = 8 };
    uint32_t *order = NEW_ARRAY(uint32_t, graph->switch_count);
    uint32_t *hops = NEW_ARRAY(uint32_t, graph->switch_count);
    double total_hops = 1, capacity = 1;
    for (uint32_t at = 0, hosts = 0, sample = 0; at < graph->switch_count; at++)
        for (hosts += graph->switches[at].host_count; sample * graph->host_count < hosts * SAMPLES;
             sample++) {
            order[0] = at;
            graph_search(graph, order, 1, hops);
            for (uint32_t other = 0; other < graph->switch_count; other++)
                total_hops += hops[other] * graph->switches[other].host_count;
        }
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        capacity += graph->channels[channel].mbps;
    free(order);
    free(hops);
    return total_hops / SAMPLES * MAX(graph->host_count, 1) / capacity;
}

void balance_routes(const struct engine_job *job, const struct balance_plan *plan)
{
    const struct graph *graph = job->graph;
    struct balancer balancer = {
        .job = job,
        .plan = plan,
        .graph = graph,
        .search = search_new(graph, plan->ranking),
        .batch = plan->in_batches ? batch_new(graph, plan->ranking) : NULL,
        .parallels = find_parallels(graph),
        .flow = flow_new(graph),
        .lfts = NEW_ARRAY(uint8_t *, graph->switch_count),
        .loads = NEW_ARRAY(uint32_t, graph->channel_count + 1),
        .scales = NEW_ARRAY(float, graph->channel_count),
    };
    for (uint32_t at = 0; at < graph->switch_count; at++)
        balancer.lfts[at] = routes_edit_lft(job->routes, graph, at);
    double mean = mean_load_per_mbps(graph);
    for (uint32_t channel = 0; channel < graph->channel_count; channel++)
        balancer.scales[channel] = 1 / (mean * graph->channels[channel].mbps);

    for (form_groups(&balancer); balancer.hosts.count && !engine_is_cancelled(job);
         form_groups(&balancer)) {
        balance_offset(&balancer);
        balancer.offset++;
    }
    if (!plan->keep_start)
        route_other_endports(&balancer);

    search_free(balancer.search);
    batch_free(balancer.batch);
    flow_free(balancer.flow);
    free(balancer.lfts);
    free(balancer.loads);
    free(balancer.scales);
    free(balancer.parallels);
    VECTOR_FREE(&balancer.shunned);
    VECTOR_FREE(&balancer.hosts);
    VECTOR_FREE(&balancer.groups);
}
