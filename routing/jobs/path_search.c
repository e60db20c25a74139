/* An A* search over switches. The lengths of the plain routes tell it how far it has to go. */
#include "routing/jobs/path_search.h"

#include <sys/param.h>

#include "core/base/random.h"

enum {
    CHANCE_COST = 4,
    PLAIN_ENTRY_COST = 4, /* of an entry that differs from the plain one */
    HELD_ENTRY_COST = 16, /* of one that must be written */
    HOP_COST = 64,
    OVERLOAD_COST = 1024, /* at the top level; each one below multiplies it */
    LEVEL_FACTOR = 8,
    TOP_LEVEL = 2,
    MOST_CHANNEL_COST = 1 << 25,

    SPARE_HOPS = 1,          /* with 2, detours in a tree take the links that chains depend on */
    MOST_RETRIES = 8,        /* after paths that turn out not to be permitted */
    MOST_REORDERINGS = 2000, /* of the set of turns, each of which takes a search */
    UNKNOWN = 0,
    UNREACHABLE = UINT8_MAX,
};

struct label {
    uint32_t round; /* the rest holds only if this is the search's */
    uint32_t cost, arrival;
    uint8_t length;
    bool is_done;
};

struct pin {
    uint32_t round, output;
};

struct path_search {
    const struct traffic *traffic;
    const struct graph *graph;
    const struct switch_table *plain, *held;
    const struct turns *turns;
    struct turns *refused;
    struct acyclic *acyclic;
    unsigned reorderings;
    uint64_t random, work;

    /* By switch. */
    const uint32_t *heights;
    uint8_t **distances; /* to it, from each switch, plus 1; filled in as needed */
    struct label *labels;
    struct pin *pins; /* where other flows to the same LID go on */

    const struct steered_flow *flow;
    uint32_t round, pin_round;
    uint32_t *barred; /* by channel: the pin round in which it is */
    VECTOR(uint64_t) heap;
};

struct path_search *path_search_new(const struct traffic *traffic, const struct switch_table *plain,
                                    const struct switch_table *held, const struct turns *turns,
                                    struct acyclic *acyclic)
{
    const struct graph *graph = traffic->graph;
    struct path_search *search = NEW(struct path_search);
    *search = (struct path_search){
        .traffic = traffic,
        .graph = graph,
        .plain = plain,
        .held = held,
        .turns = turns,
        .acyclic = acyclic,
        .refused = turns_new(graph, 1),
        .random = 1,
        .heights = traffic->heights,
        .distances = NEW_ARRAY(uint8_t *, graph->switch_count),
        .labels = NEW_ARRAY(struct label, graph->switch_count),
        .pins = NEW_ARRAY(struct pin, graph->switch_count),
        .barred = NEW_ARRAY(uint32_t, graph->channel_count),
    };
    return search;
}

void path_search_free(struct path_search *search)
{
    for (uint32_t at = 0; at < search->graph->switch_count; at++)
        free(search->distances[at]);
    free(search->distances);
    turns_free(search->refused);
    free(search->labels);
    free(search->pins);
    free(search->barred);
    VECTOR_FREE(&search->heap);
    free(search);
}

uint64_t path_search_work(const struct path_search *search)
{
    return search->work;
}

unsigned path_search_level(const struct path_search *search, uint32_t channel)
{
    const struct channel *link = &search->graph->channels[channel];
    return MIN(MIN(search->heights[link->from], search->heights[link->to]), TOP_LEVEL);
}

/* The hosts of one switch share these figures, which are only a guide. */
static uint8_t measure_distance(const struct path_search *search, uint8_t *distances, uint32_t at)
{
    if (distances[at] == UNKNOWN) {
        distances[at] = UNREACHABLE;
        uint32_t output = table_channel(&search->plain[at], search->flow->lid);
        uint8_t onward = output == NO_INDEX ? UNREACHABLE
                                            : measure_distance(search, distances,
                                                               search->graph->channels[output].to);
        distances[at] = onward > MOST_FLOW_HOPS ? UNREACHABLE : onward + 1;
    }
    return distances[at];
}

static inline unsigned hops_from(const struct path_search *search, uint32_t at)
{
    uint8_t *distances = search->distances[search->flow->home];
    return (distances[at] == UNKNOWN ? measure_distance(search, distances, at) : distances[at]) -
           1U;
}

static void begin_flow(struct path_search *search, uint32_t index)
{
    const struct steered_flow *flows = search->traffic->flows.items, *flow = &flows[index];
    search->flow = flow;
    search->pin_round++;
    if (!search->distances[flow->home]) {
        search->distances[flow->home] = NEW_ARRAY(uint8_t, search->graph->switch_count);
        search->distances[flow->home][flow->home] = 1;
    }
    for (const struct steered_flow *other = &flows[flow->next_to_lid]; other != flow;
         other = &flows[other->next_to_lid])
        for (uint32_t hop = 0; hop < other->path.length; hop++)
            search->pins[search->graph->channels[other->path.channels[hop]].from] =
                (struct pin){search->pin_round, other->path.channels[hop]};
}

static bool may_leave_by(const struct path_search *search, uint32_t at, uint32_t output)
{
    if (search->pins[at].round == search->pin_round)
        return output == search->pins[at].output;
    const struct switch_table *table = &search->plain[at];
    return !search->graph->switches[at].is_fixed ||
           (output == table_channel(table, search->flow->lid) &&
            !table_is_unsure(table, search->flow->lid));
}

/* A new turn that comes down toward the hosts and goes up again would stand in the way of repairs.
 */
static bool add_turn(struct path_search *search, uint32_t in, uint32_t out)
{
    const struct channel *entry = &search->graph->channels[in],
                         *onward = &search->graph->channels[out];
    uint32_t height = search->heights[entry->to];
    if (entry->from == onward->to ||
        (height < search->heights[entry->from] && height < search->heights[onward->to]) ||
        turns_has(search->refused, in, out))
        return false;
    if ((acyclic_follows_order(search->acyclic, in, out) ||
         search->reorderings++ < MOST_REORDERINGS) &&
        acyclic_add(search->acyclic, in, out))
        return true;
    turns_add(search->refused, in, out);
    return false;
}

static inline bool may_turn(struct path_search *search, uint32_t in, uint32_t out)
{
    return in == NO_INDEX || turns_has(search->turns, in, out) || add_turn(search, in, out);
}

static bool may_be_joined(struct path_search *search, uint32_t output)
{
    const struct graph *graph = search->graph;
    uint32_t at = graph->channels[output].from, lid = search->flow->lid;
    if (table_channel(&search->plain[at], lid) == output)
        return true;
    FOR_EACH_OUTPUT(back, graph, at) {
        const struct channel *link = &graph->channels[back];
        if (!turns_has(search->turns, link->reverse, output) &&
            table_may_send(&search->plain[link->to], lid, link->to_port) &&
            !may_turn(search, link->reverse, output))
            return false;
    }
    return true;
}

static struct flow_path follow(struct path_search *search, const struct switch_table *tables,
                               bool obeys_pins)
{
    struct flow_path path = {0};
    uint32_t in = NO_INDEX;
    for (uint32_t at = search->flow->source; at != search->flow->home;
         at = search->graph->channels[in].to) {
        bool is_pinned = obeys_pins && search->pins[at].round == search->pin_round;
        uint32_t out =
            is_pinned ? search->pins[at].output : table_channel(&tables[at], search->flow->lid);
        if (out == NO_INDEX || path.length == MOST_FLOW_HOPS || !may_leave_by(search, at, out) ||
            !may_turn(search, in, out) || !may_be_joined(search, out))
            return (struct flow_path){0};
        in = path.channels[path.length++] = out;
    }
    return path;
}

struct flow_path path_search_held(struct path_search *search, uint32_t flow)
{
    begin_flow(search, flow);
    return follow(search, search->held, false);
}

static void push(struct path_search *search, uint32_t estimate, uint32_t at)
{
    uint64_t item = (uint64_t)estimate << 32 | at;
    size_t place = search->heap.count;
    VECTOR_PUSH(&search->heap, item);
    for (uint64_t *heap = search->heap.items; place && heap[(place - 1) / 2] > item;
         place = (place - 1) / 2)
        heap[place] = heap[(place - 1) / 2];
    search->heap.items[place] = item;
}

static uint32_t pop(struct path_search *search)
{
    uint64_t *heap = search->heap.items, first = heap[0], last = heap[--search->heap.count];
    size_t place = 0;
    for (size_t child; (child = 2 * place + 1) < search->heap.count; place = child) {
        child += child + 1 < search->heap.count && heap[child + 1] < heap[child];
        if (heap[child] >= last)
            break;
        heap[place] = heap[child];
    }
    heap[place] = last;
    return (uint32_t)first;
}

static float slowdown_cost(float limit, float utilisation)
{
    return exceeds(utilisation, limit)
               ? utilisation * utilisation * utilisation - limit * limit * limit
               : 0;
}

static uint32_t overload_cost(const struct path_search *search, uint32_t channel, enum path_aim aim)
{
    const struct traffic *traffic = search->traffic;
    const struct channel_use *use = &traffic->uses[channel];
    float utilisation = traffic_utilisation(traffic, channel, search->flow->mbps);
    float cost = slowdown_cost(traffic->rings.items[search->flow->ring].limit, utilisation);
    bool disturbs = false;
    VECTOR_FOR_EACH(index, &use->flows) {
        uint32_t ring = traffic->flows.items[*index].ring;
        disturbs |= !traffic->rings.items[ring].is_new;
        if (ring != search->flow->ring)
            cost += slowdown_cost(traffic->rings.items[ring].limit, utilisation);
    }
    if (aim == LEAST_SLOWDOWN)
        return (uint32_t)MIN(cost * OVERLOAD_COST, (float)MOST_CHANNEL_COST);
    /* It is better to push a flow of the new job aside than one that is running. */
    uint32_t weight = disturbs ? OVERLOAD_COST * 5 / 4 : OVERLOAD_COST;
    for (unsigned level = path_search_level(search, channel); level < TOP_LEVEL; level++)
        weight *= LEVEL_FACTOR;
    return weight;
}

static bool can_carry(const struct path_search *search, uint32_t channel)
{
    return !exceeds(search->flow->mbps / (float)search->graph->channels[channel].mbps,
                    search->traffic->rings.items[search->flow->ring].limit);
}

static void expand(struct path_search *search, uint32_t at, unsigned most_hops, enum path_aim aim)
{
    const struct graph *graph = search->graph;
    const struct label *here = &search->labels[at];
    search->work += graph->switches[at].channel_count;
    uint32_t held = table_channel(&search->held[at], search->flow->lid),
             plain = table_channel(&search->plain[at], search->flow->lid);
    FOR_EACH_OUTPUT(output, graph, at) {
        uint32_t to = graph->channels[output].to, hops = hops_from(search, to);
        struct label *next = &search->labels[to];
        if (here->length + 1 + hops > most_hops || search->barred[output] == search->pin_round ||
            !may_leave_by(search, at, output))
            continue;
        uint32_t cost = here->cost + HOP_COST + (output != held) * HELD_ENTRY_COST +
                        (output != plain) * PLAIN_ENTRY_COST +
                        random_below(&search->random, CHANCE_COST);
        if (!traffic_has_room(search->traffic, output, search->flow)) {
            if (aim == FEWEST_OVERLOADS && !can_carry(search, output))
                continue;
            cost += overload_cost(search, output, aim);
        }
        if ((next->round == search->round && (next->is_done || next->cost <= cost)) ||
            !may_turn(search, here->arrival, output))
            continue;
        *next = (struct label){search->round, cost, output, here->length + 1, false};
        push(search, cost + hops * HOP_COST, to);
    }
}

static struct flow_path find_cheapest(struct path_search *search, enum path_aim aim)
{
    const struct steered_flow *flow = search->flow;
    unsigned most_hops = MIN(hops_from(search, flow->source) + SPARE_HOPS, MOST_FLOW_HOPS);
    search->labels[flow->source] = (struct label){.round = ++search->round, .arrival = NO_INDEX};
    search->heap.count = 0;
    for (push(search, 0, flow->source); search->heap.count;) {
        uint32_t at = pop(search);
        if (at == flow->home) {
            struct flow_path path = {.length = search->labels[at].length};
            for (uint32_t hop = path.length; hop-- > 0;
                 at = search->graph->channels[path.channels[hop]].from)
                path.channels[hop] = search->labels[at].arrival;
            return path;
        }
        if (!search->labels[at].is_done) {
            search->labels[at].is_done = true;
            expand(search, at, most_hops, aim);
        }
    }
    return (struct flow_path){0};
}

/* What would join a path is costly to look up and seldom in the way, so it is checked afterwards.
 */
struct flow_path path_search_best(struct path_search *search, uint32_t flow, enum path_aim aim,
                                  uint32_t barred)
{
    begin_flow(search, flow);
    if (barred != NO_INDEX)
        search->barred[barred] = search->pin_round;
    for (unsigned tries = 0; tries < MOST_RETRIES; tries++) {
        struct flow_path path = find_cheapest(search, aim);
        bool is_permitted = true;
        for (uint32_t hop = 0; hop < path.length; hop++)
            if (!may_be_joined(search, path.channels[hop])) {
                search->barred[path.channels[hop]] = search->pin_round;
                is_permitted = false;
            }
        if (!path.length)
            break;
        if (is_permitted)
            return path;
    }
    return aim == LEAST_SLOWDOWN ? follow(search, search->plain, true) : (struct flow_path){0};
}
