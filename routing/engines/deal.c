#include "routing/engines/deal.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/bitset.h"
#include "core/base/parallel.h"
#include "core/base/random.h"
#include "core/wire/field.h"
#include "routing/engines/ranks.h"
#include "routing/engines/settings.h"

/* An endport in its turn. */
struct destination {
    uint64_t key;
    uint32_t home;
    uint16_t lid, lid_count;
    uint8_t home_port;
    bool is_load, is_scattered;
};

struct dealer {
    const struct engine_job *job;
    const struct deal *deal;
    const struct guid_entry **search_order; /* by channel */
    struct destination *destinations;
    uint32_t *tiers;   /* by switch: the hops to the nearest host */
    uint64_t *systems; /* by switch: its system image GUID */
    unsigned most_lids;
};

/* One switch's part of the work. Output ports are numbered from 0, in port order. */
struct hand {
    const struct dealer *dealer;
    uint32_t at;
    const struct channel *outputs;
    unsigned output_count, words;
    uint64_t *sets;
    uint32_t *loads; /* by LMC offset, then by output port */
    uint64_t seed;
    bool has_search_order;
    uint8_t order[MAX_PORTS];
    uint8_t choices[2 * MAX_PORTS]; /* for the current target, twice over so as to start anywhere */
    unsigned choice_count, start;
    uint32_t targets_seen;
};

static int compare_destinations(const void *a, const void *b)
{
    return COMPARE(((const struct destination *)a)->key, ((const struct destination *)b)->key);
}

/* Those in the routing order file go first, and then those of the switches with the most hosts. */
static void order_destinations(struct dealer *dealer)
{
    const struct graph *graph = dealer->job->graph;
    const struct options *options = job_options(dealer->job);
    uint32_t *listed = listed_endports(dealer->job, FILE_ROUTING_ORDER);
    uint32_t *ignored = listed_endports(dealer->job, FILE_IGNORED_PORTS);
    dealer->destinations = NEW_ARRAY(struct destination, graph->endport_count);
    for (uint32_t index = 0; index < graph->endport_count; index++) {
        const struct endport *endport = &graph->endports[index];
        uint64_t emptiness = MAX_PORTS + 1 - graph->switches[endport->home].host_count;
        bool is_load = endport->kind == ENDPORT_HOST || options->port_profile_switch_nodes;
        dealer->destinations[index] = (struct destination){
            .key =
                listed[index] && !dealer->deal->by_switch ? listed[index] : emptiness << 32 | index,
            .home = endport->home,
            .lid = endport->lid,
            .lid_count = endport->lid_count,
            .home_port = endport->home_port,
            .is_load = is_load && !ignored[index],
            .is_scattered = options->scatter_ports &&
                            !(listed[index] && options->guid_routing_order_no_scatter),
        };
        dealer->most_lids = MAX(dealer->most_lids, endport->lid_count);
    }
    qsort(dealer->destinations, graph->endport_count, sizeof *dealer->destinations,
          compare_destinations);
    free(listed);
    free(ignored);
}

static bool is_tried_before(const struct hand *hand, unsigned output, unsigned other)
{
    const struct dealer *dealer = hand->dealer;
    uint32_t first = dealer->job->graph->switches[hand->at].first_channel;
    const struct guid_entry *listed = dealer->search_order[first + output];
    const struct guid_entry *other_listed = dealer->search_order[first + other];
    const uint32_t *dimensions = dealer->deal->dimensions;
    if (listed || other_listed)
        return listed && (!other_listed || listed < other_listed);
    return dimensions && dimensions[first + output] < dimensions[first + other];
}

static void order_outputs(struct hand *hand)
{
    uint32_t first = hand->dealer->job->graph->switches[hand->at].first_channel;
    for (unsigned output = 0; output < hand->output_count; output++) {
        unsigned place = output;
        for (; place && is_tried_before(hand, output, hand->order[place - 1]); place--)
            hand->order[place] = hand->order[place - 1];
        hand->order[place] = output;
        hand->has_search_order |= hand->dealer->search_order[first + output] != NULL;
    }
}

/*
 * Where the search for the least loaded output port starts. If every level of a tree began at its
 * first output port, all the LIDs that one level sends to a switch would leave that switch by the
 * same output port.
 */
static unsigned first_choice(const struct hand *hand)
{
    uint32_t tier = hand->has_search_order ? 0 : hand->dealer->tiers[hand->at];
    uint32_t shift = hand->targets_seen;
    if (!tier && !job_options(hand->dealer->job)->port_shifting)
        return 0;
    for (; tier > 1 && shift && hand->choice_count > 1; tier--)
        shift /= hand->choice_count;
    return shift % hand->choice_count;
}

static void list_choices(struct hand *hand, uint32_t target)
{
    const uint64_t *set = &hand->sets[target * hand->words];
    unsigned count = 0;
    for (unsigned place = 0; place < hand->output_count; place++) {
        unsigned output = hand->order[place];
        hand->choices[count] = output;
        count += bitset_has(set, output);
    }
    if (hand->dealer->deal->in_dimension_order) {
        unsigned all = count;
        count = 0;
        for (unsigned i = 0; i < all; i++)
            if (hand->outputs[hand->choices[i]].to == hand->outputs[hand->choices[0]].to)
                hand->choices[count++] = hand->choices[i];
    }
    memcpy(&hand->choices[count], hand->choices, count);
    hand->choice_count = count;
    hand->start = count ? first_choice(hand) : 0;
}

static unsigned least_loaded(const struct hand *hand, unsigned start)
{
    const uint8_t *choices = &hand->choices[start];
    uint32_t best = UINT32_MAX;
    for (unsigned i = 0; i < hand->choice_count; i++)
        best = MIN(best, hand->loads[choices[i]] << 8 | i);
    return choices[best & 0xff];
}

/* The higher LIDs of a port prefer a system, or else a switch, that its lower ones use least. */
static void deal_higher_lids(struct hand *hand, const struct destination *destination,
                             unsigned output, uint8_t *lft)
{
    const uint64_t *systems = hand->dealer->systems;
    const uint8_t *choices = &hand->choices[hand->start];
    uint32_t reuse[MAX_PORTS] = {0};
    for (unsigned offset = 1; offset < destination->lid_count; offset++) {
        uint32_t *loads = &hand->loads[offset * hand->output_count],
                 last = hand->outputs[output].to;
        uint64_t best = UINT64_MAX;
        for (unsigned i = 0; i < hand->choice_count; i++) {
            uint32_t next = hand->outputs[choices[i]].to;
            reuse[i] += (systems[next] == systems[last]) << 16 | (next == last) << 8 |
                        (choices[i] == output);
            best = MIN(best, (uint64_t)reuse[i] << 32 | loads[choices[i]] << 8 | i);
        }
        output = choices[best & 0xff];
        loads[output] += destination->is_load;
        lft[destination->lid + offset] = hand->outputs[output].port;
    }
}

static void deal_lids(struct hand *hand, uint8_t *lft)
{
    const struct dealer *dealer = hand->dealer;
    const struct destination *next = dealer->destinations;
    const struct destination *end = next + dealer->job->graph->endport_count;
    bool by_switch = dealer->deal->by_switch;
    unsigned output = 0;
    for (uint32_t target = NO_INDEX; next < end; target = next++->home) {
        hand->targets_seen += next->home != target;
        if (next->home == hand->at) {
            memset(&lft[next->lid], next->home_port, next->lid_count);
            continue;
        }
        if (next->home != target)
            list_choices(hand, next->home);
        if (!hand->choice_count)
            continue;
        if (!by_switch || next->home != target)
            output = least_loaded(hand, next->is_scattered
                                            ? random_below(&hand->seed, hand->choice_count)
                                            : hand->start);
        hand->loads[output] += next->is_load;
        lft[next->lid] = hand->outputs[output].port;
        if (next->lid_count > 1 && by_switch)
            memset(&lft[next->lid], lft[next->lid], next->lid_count);
        else if (next->lid_count > 1)
            deal_higher_lids(hand, next, output, lft);
    }
}

static void fill_switch(void *context, unsigned worker, uint32_t at)
{
    (void)worker;
    const struct dealer *dealer = context;
    const struct graph *graph = dealer->job->graph;
    const struct graph_switch *here = &graph->switches[at];
    if (engine_is_cancelled(dealer->job))
        return;
    struct hand hand = {
        .dealer = dealer,
        .at = at,
        .outputs = &graph->channels[here->first_channel],
        .output_count = here->channel_count,
        .words = here->channel_count / 64 + 1,
        .loads = NEW_ARRAY(uint32_t, (size_t)dealer->most_lids * here->channel_count),
        .seed = hash64(here->node->guid) ^ job_options(dealer->job)->scatter_ports,
    };
    hand.sets = NEW_ARRAY(uint64_t, (size_t)roundup(graph->switch_count, 16) * hand.words);
    dealer->deal->list_outputs(dealer->deal->context, at, hand.words, hand.sets);
    order_outputs(&hand);
    deal_lids(&hand, routes_at(dealer->job->routes, graph, at)->lft);
    free(hand.sets);
    free(hand.loads);
}

void deal_routes(const struct engine_job *job, const struct deal *deal)
{
    const struct graph *graph = job->graph;
    struct dealer dealer = {
        .job = job,
        .deal = deal,
        .search_order = listed_channels(job, FILE_PORT_ORDER),
        .tiers = hops_from_hosts(graph),
        .systems = NEW_ARRAY(uint64_t, graph->switch_count),
    };
    for (uint32_t at = 0; at < graph->switch_count; at++)
        dealer.systems[at] = field_get64(graph->switches[at].node->info, IB_NODE_SYSTEM_GUID_F);
    order_destinations(&dealer);
    parallel_for(graph_workers(graph, job->threads), graph->switch_count, fill_switch, &dealer);
    free(dealer.search_order);
    free(dealer.destinations);
    free(dealer.tiers);
    free(dealer.systems);
}
