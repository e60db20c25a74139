/*
 * A flow that finds no free path takes the best one all the same, and pushes off the flows that are
 * in its way. Each of those does likewise, and may not go back to the channel that it lost. In a
 * Clos network this follows an alternating path, as in Koenig's proof that the edges of a bipartite
 * graph can be coloured, so it ends even when every link is in use. The lowest level goes first,
 * since each choice there leaves a smaller problem of the same kind above it.
 *
 * Rings that a cut is too narrow for are slowed beforehand. If a chain does not end all the same,
 * it is undone and more are slowed. Slow rings share links among themselves at no further cost,
 * which keeps the others at line rate.
 */
#include "routing/jobs/placement.h"

#include <sys/param.h>

#include "core/base/random.h"
#include "core/base/thread.h"
#include "routing/jobs/paces.h"

enum {
    LEVELS = 3,
    MOVES_PER_SWITCH = 8, /* in the longest chain */
    FIRST_CHAIN = 4,
    CHAIN_GROWTH = 4,     /* short chains are tried first, as they disturb least */
    PATIENCE = 50 * 1000, /* moves in chains that came to nothing; then only short ones are tried */
};

/* Of the searches, which is a few seconds. After that no chain is tried. */
static const uint64_t MOST_WORK = 300 * UINT64_C(1000000);

/* So that a job of many small flows is not slowed in as many small steps. */
static const float LEAST_SLOWDOWN_STEP = 1.1F;

struct overload {
    uint32_t channel, cause; /* the flow that came last, and stays */
};

struct undo {
    uint32_t flow;
    struct flow_path path;
};

struct placement {
    struct traffic *traffic;
    struct path_search *search;
    const atomic_bool *cancel;
    VECTOR(struct overload) overloads[LEVELS];
    VECTOR(struct undo) journal;
    uint64_t random, wasted;
    bool keeps_to_ring; /* a chain may move only the flows of one ring */
};

static const struct flow_path NO_PATH;

static bool is_cancelled(const struct placement *placement)
{
    thread_busy("routing for jobs");
    return placement->cancel && *placement->cancel;
}

static bool is_free(const struct traffic *traffic, uint32_t flow, const struct flow_path *path)
{
    for (uint32_t hop = 0; hop < path->length; hop++)
        if (!traffic_has_room(traffic, path->channels[hop], &traffic->flows.items[flow]))
            return false;
    return path->length;
}

static float worst_utilisation(const struct traffic *traffic, const struct flow_path *path,
                               float more_mbps)
{
    float worst = 0;
    for (uint32_t hop = 0; hop < path->length; hop++)
        worst = MAX(worst, traffic_utilisation(traffic, path->channels[hop], more_mbps));
    return worst;
}

/* Moves a flow off a channel, or gives it its first path. False if it has nowhere to go. */
static bool push_aside(struct placement *placement, uint32_t flow, uint32_t channel)
{
    struct traffic *traffic = placement->traffic;
    struct flow_path old = traffic->flows.items[flow].path;
    traffic_move(traffic, flow, &NO_PATH);
    struct flow_path path = path_search_best(placement->search, flow, FEWEST_OVERLOADS, channel);
    traffic_move(traffic, flow, path.length ? &path : &old);
    if (!path.length)
        return false;
    VECTOR_PUSH(&placement->journal, (struct undo){flow, old});
    for (uint32_t hop = 0; hop < path.length; hop++)
        if (traffic_is_overloaded(traffic, path.channels[hop]))
            VECTOR_PUSH(
                &placement->overloads[path_search_level(placement->search, path.channels[hop])],
                (struct overload){path.channels[hop], flow});
    return true;
}

/* The latest at the lowest level, or NULL. It stays listed until it is over. */
static const struct overload *next_overload(struct placement *placement)
{
    for (unsigned level = 0; level < LEVELS; level++)
        for (__auto_type list = &placement->overloads[level]; list->count; list->count--)
            if (traffic_is_overloaded(placement->traffic, list->items[list->count - 1].channel))
                return &list->items[list->count - 1];
    return NULL;
}

static uint32_t choose_loser(struct placement *placement, struct overload overload)
{
    const struct channel_use *use = &placement->traffic->uses[overload.channel];
    size_t pick = random_below(&placement->random, use->flows.count);
    return use->flows
        .items[use->flows.items[pick] == overload.cause ? (pick + 1) % use->flows.count : pick];
}

static void undo_moves(struct placement *placement, size_t kept)
{
    while (placement->journal.count > kept) {
        const struct undo *undo = &placement->journal.items[--placement->journal.count];
        traffic_move(placement->traffic, undo->flow, &undo->path);
    }
}

static bool end_overload(struct placement *placement, struct overload overload)
{
    const struct steered_flow *flows = placement->traffic->flows.items;
    uint32_t loser = choose_loser(placement, overload);
    bool may_move = !placement->keeps_to_ring || flows[loser].ring == flows[overload.cause].ring;
    return (may_move && push_aside(placement, loser, overload.channel)) ||
           push_aside(placement, overload.cause, overload.channel);
}

static bool try_chain(struct placement *placement, uint32_t flow, unsigned most_moves)
{
    size_t earlier_moves = placement->journal.count;
    for (unsigned level = 0; level < LEVELS; level++)
        placement->overloads[level].count = 0;
    bool goes_on = push_aside(placement, flow, NO_INDEX);
    for (unsigned moves = 0; goes_on; moves++) {
        const struct overload *next = next_overload(placement);
        if (!next)
            return true;
        goes_on = moves < most_moves && !is_cancelled(placement) && end_overload(placement, *next);
    }
    undo_moves(placement, earlier_moves);
    return false;
}

/* Whether the links of a switch could take one more flow, if all were packed as tightly as can be.
 */
static bool has_capacity(const struct traffic *traffic, const struct steered_flow *flow,
                         uint32_t at)
{
    float needed = flow->mbps / traffic->rings.items[flow->ring].limit, rate = 0;
    FOR_EACH_OUTPUT(output, traffic->graph, at) {
        uint32_t channel = at == flow->source ? output : traffic->graph->channels[output].reverse;
        rate += (float)traffic->graph->channels[channel].mbps;
        VECTOR_FOR_EACH(index, &traffic->uses[channel].flows) {
            const struct steered_flow *other = &traffic->flows.items[*index];
            if ((at == flow->source ? other->source : other->home) == at)
                needed += other->mbps / traffic->rings.items[other->ring].limit;
        }
    }
    return !exceeds(needed, rate);
}

static bool try_chains(struct placement *placement, uint32_t flow)
{
    const struct traffic *traffic = placement->traffic;
    const struct steered_flow *own = &traffic->flows.items[flow];
    if (path_search_work(placement->search) > MOST_WORK ||
        !has_capacity(traffic, own, own->source) || !has_capacity(traffic, own, own->home))
        return false;
    unsigned longest = placement->wasted < PATIENCE
                           ? MOVES_PER_SWITCH * traffic->graph->switch_count
                           : FIRST_CHAIN * CHAIN_GROWTH;
    for (unsigned most_moves = FIRST_CHAIN;; most_moves *= CHAIN_GROWTH) {
        if (try_chain(placement, flow, MIN(most_moves, longest)))
            return true;
        if (most_moves >= longest)
            break;
    }
    placement->wasted += longest;
    return false;
}

static void slow_down(struct traffic *traffic, uint32_t ring, float utilisation)
{
    float limit = traffic->rings.items[ring].limit;
    if (exceeds(utilisation, limit))
        traffic_set_limit(traffic, ring, MAX(utilisation, limit * LEAST_SLOWDOWN_STEP));
}

/* The flow's own ring is slowed first, since that may be enough. */
static void place(struct placement *placement, uint32_t flow)
{
    struct traffic *traffic = placement->traffic;
    const struct steered_flow *own = &traffic->flows.items[flow];
    placement->journal.count = 0;
    if (try_chains(placement, flow))
        return;
    struct flow_path path = path_search_best(placement->search, flow, LEAST_SLOWDOWN, NO_INDEX);
    float utilisation = worst_utilisation(traffic, &path, own->mbps);
    if (exceeds(utilisation, traffic->rings.items[own->ring].limit)) {
        slow_down(traffic, own->ring, utilisation);
        if (try_chains(placement, flow))
            return;
    }
    traffic_move(traffic, flow, &path);
    for (uint32_t hop = 0; hop < path.length; hop++)
        VECTOR_FOR_EACH(other, &traffic->uses[path.channels[hop]].flows)
            slow_down(traffic, traffic->flows.items[*other].ring,
                      traffic_utilisation(traffic, path.channels[hop], 0));
}

static bool is_new(const struct traffic *traffic, uint32_t flow)
{
    return traffic->rings.items[traffic->flows.items[flow].ring].is_new;
}

/* The limit of a running ring is what it puts up with now. */
static void keep_running_flows(struct placement *placement)
{
    struct traffic *traffic = placement->traffic;
    for (uint32_t flow = 0;
         flow < traffic->flows.count && !is_new(traffic, flow) && !is_cancelled(placement);
         flow++) {
        struct flow_path path = path_search_held(placement->search, flow);
        traffic_move(traffic, flow, &path);
    }
    for (uint32_t index = 0; index < traffic->rings.count; index++) {
        const struct steered_ring *ring = &traffic->rings.items[index];
        float worst = ring->least_limit;
        for (uint32_t flow = ring->first_flow; flow < ring->first_flow + ring->flow_count; flow++)
            worst = MAX(worst, worst_utilisation(traffic, &traffic->flows.items[flow].path, 0));
        traffic_set_limit(traffic, index, worst);
    }
}

/* First the flows whose paths are free already, and then those for which some path is. */
static void take_free_paths(struct placement *placement, bool may_move)
{
    struct traffic *traffic = placement->traffic;
    for (uint32_t flow = 0; flow < traffic->flows.count && !is_cancelled(placement); flow++) {
        if (traffic->flows.items[flow].path.length)
            continue;
        struct flow_path path =
            may_move ? path_search_best(placement->search, flow, FEWEST_OVERLOADS, NO_INDEX)
                     : path_search_held(placement->search, flow);
        if (is_free(traffic, flow, &path))
            traffic_move(traffic, flow, &path);
    }
}

/* Moves the flows of a running ring until it fits a lower limit, or else changes nothing. */
static bool speed_up(struct placement *placement, uint32_t index, float limit)
{
    struct traffic *traffic = placement->traffic;
    const struct steered_ring *ring = &traffic->rings.items[index];
    uint32_t end = ring->first_flow + ring->flow_count;
    float old_limit = ring->limit;
    traffic_set_limit(traffic, index, limit);
    placement->journal.count = 0;
    for (uint32_t flow = ring->first_flow; flow < end; flow++) {
        struct flow_path path = traffic->flows.items[flow].path;
        if (exceeds(worst_utilisation(traffic, &path, 0), limit)) {
            VECTOR_PUSH(&placement->journal, (struct undo){flow, path});
            traffic_move(traffic, flow, &NO_PATH);
        }
    }
    for (size_t i = 0, count = placement->journal.count; i < count; i++)
        if (!try_chains(placement, placement->journal.items[i].flow)) {
            undo_moves(placement, 0);
            traffic_set_limit(traffic, index, old_limit);
            return false;
        }
    return true;
}

/* A ring that cannot reach its aim in one go gets there by steps, as far as it can. */
static bool speed_up_rings(struct placement *placement, const float *aims)
{
    const struct traffic *traffic = placement->traffic;
    bool gains = false;
    for (uint32_t index = 0; index < traffic->rings.count && !is_cancelled(placement); index++) {
        const struct steered_ring *ring = &traffic->rings.items[index];
        float before = ring->limit;
        float step = ring->has_small_flows ? before * (1 - 1 / LEAST_SLOWDOWN_STEP) : 1;
        if (exceeds(before, aims[index]) && !speed_up(placement, index, aims[index]))
            while (exceeds(ring->limit - step, aims[index]) &&
                   speed_up(placement, index, ring->limit - step))
                continue;
        gains |= ring->limit < before;
    }
    return gains;
}

static void place_the_rest(struct placement *placement)
{
    const struct traffic *traffic = placement->traffic;
    placement->wasted = 0;
    take_free_paths(placement, false);
    take_free_paths(placement, true);
    for (uint32_t flow = 0; flow < traffic->flows.count && !is_cancelled(placement); flow++)
        if (!traffic->flows.items[flow].path.length)
            place(placement, flow);
}

static void seek_gains(struct placement *placement)
{
    struct traffic *traffic = placement->traffic;
    float *aims = paces_choose(traffic);
    for (uint32_t ring = 0; ring < traffic->rings.count; ring++)
        if (aims[ring] > traffic->rings.items[ring].limit)
            traffic_set_limit(traffic, ring, aims[ring]);
    speed_up_rings(placement, aims);
    place_the_rest(placement);
    while (placement->wasted && placement->wasted < PATIENCE && speed_up_rings(placement, aims))
        continue;
    free(aims);
}

static void use_freed_links(struct placement *placement)
{
    const struct traffic *traffic = placement->traffic;
    float *aims = NEW_ARRAY(float, traffic->rings.count);
    for (uint32_t ring = 0; ring < traffic->rings.count; ring++)
        aims[ring] = traffic->rings.items[ring].least_limit;
    placement->keeps_to_ring = true;
    place_the_rest(placement);
    speed_up_rings(placement, aims);
    free(aims);
}

void placement_run(struct traffic *traffic, struct path_search *search, bool may_disturb,
                   const atomic_bool *cancel)
{
    struct placement placement = {
        .traffic = traffic, .search = search, .cancel = cancel, .random = 1};
    keep_running_flows(&placement);
    (may_disturb ? seek_gains : use_freed_links)(&placement);
    for (unsigned level = 0; level < LEVELS; level++)
        VECTOR_FREE(&placement.overloads[level]);
    VECTOR_FREE(&placement.journal);
}
