#include "routing/live/steer.h"

#include <errno.h>

#include "routing/jobs/overlay.h"
#include "routing/lft_block.h"
#include "routing/live/cold.h"
#include "routing/live/followers.h"
#include "routing/live/request.h"
#include "routing/live/upkeep.h"
#include "routing/verify_change.h"

struct steering {
    const struct jobs *jobs;      /* whose flows have been given paths */
    bool is_adopted;              /* nothing is known of the plain routes, or of `lids` */
    uint64_t lids[LID_SET_WORDS]; /* whose entries may differ from the plain ones */
};

static void release(void *block)
{
    shared_unref(((struct steering *)block)->jobs);
}

static struct steering *steering_new(const struct jobs *jobs)
{
    struct steering *steering = shared_new(sizeof *steering, release);
    steering->jobs = shared_ref(jobs);
    return steering;
}

const struct steering *steering_adopt(const struct jobs *jobs)
{
    struct steering *steering = jobs ? steering_new(jobs) : NULL;
    if (steering)
        steering->is_adopted = true;
    return steering;
}

bool routes_can_be_steered(const struct routes *routes)
{
    return routes && routes_can_be_repaired(routes);
}

static bool is_ready(const struct routes *routes)
{
    return routes_can_be_steered(routes) && routes->upkeep && routes->upkeep->order &&
           routes->upkeep->graph->switch_count;
}

bool routes_need_steering(const struct routes *routes, const struct jobs *jobs)
{
    if (!is_ready(routes))
        return false;
    const struct upkeep *upkeep = routes->upkeep;
    if (!upkeep->steering)
        return jobs != NULL;
    return !upkeep->is_steered || !jobs_are_same(upkeep->steering->jobs, jobs);
}

static void add_lids(const struct graph *graph, const struct jobs *jobs, uint64_t *lids)
{
    struct flow_ends ends;
    for (size_t i = 0; i < jobs_count(jobs); i++)
        FOR_EACH_FLOW(flow, jobs->items[i])
            if (traffic_find_ends(graph, flow, &ends))
                bitset_add(lids, ends.to->lid);
}

static bool differ_only_in(const struct graph *graph, const struct routes *a,
                           const struct routes *b, const uint64_t *lids)
{
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        const uint8_t *x = routes_of(a, graph, at)->lft, *y = routes_of(b, graph, at)->lft;
        size_t size = MIN(MIN(shared_size(x), shared_size(y)), graph->lid_limit);
        FOR_EACH_DIFFERENT_BLOCK(block, x, size, y, size)
            for (uint64_t mask =
                     block_differences(block_of(x, size, block), block_of(y, size, block)) &
                     ~lids[block];
                 mask;)
                if (graph_owner(graph, block * LFT_BLOCK_SIZE + mask_pop(&mask)))
                    return false;
    }
    return true;
}

/*
 * The routes whose entries are the plain ones, with the LIDs in which `routes` may differ from
 * them. After an adoption those are a cold start's, if the jobs account for all the difference.
 */
static const struct routes *find_model(const struct reroute_request *request,
                                       const struct graph *graph, const struct routes *routes,
                                       uint64_t *lids)
{
    const struct upkeep *upkeep = routes->upkeep;
    if (upkeep->steering)
        memcpy(lids, upkeep->steering->lids, sizeof upkeep->steering->lids);
    if (upkeep->steering && upkeep->steering->is_adopted) {
        add_lids(graph, upkeep->steering->jobs, lids);
        const struct routes *cold = cold_routes(request, NULL, NULL);
        if (cold && is_ready(cold) && differ_only_in(graph, routes, cold, lids))
            return cold;
        shared_unref(cold);
    }
    return shared_ref(upkeep->baseline ? upkeep->baseline : routes);
}

static bool only_ends_jobs(const struct upkeep *held, const struct jobs *jobs)
{
    bool is_subset = held->is_steered && held->steering;
    for (size_t i = 0; is_subset && i < jobs_count(jobs); i++)
        is_subset = jobs_include(held->steering->jobs, jobs->items[i]);
    return is_subset;
}

static void lay_jobs(const struct reroute_request *request, struct overlay *overlay,
                     bool is_new_goal)
{
    const struct routes *held = request->map->routes;
    const struct steering *before = held->upkeep->steering;
    struct traffic traffic =
        traffic_new(overlay->graph, request->jobs, before ? before->jobs : NULL);
    overlay_lay(overlay, &traffic, held,
                is_new_goal || !only_ends_jobs(held->upkeep, request->jobs), request->cancel);
    traffic_destroy(&traffic);
}

static bool has_lids(const struct steering *steering)
{
    for (unsigned word = 0; word < LID_SET_WORDS; word++)
        if (steering->lids[word])
            return true;
    return false;
}

/* A few paths hardly change the loads of all-to-all traffic, so those stay. */
static void inherit(struct upkeep *upkeep, const struct upkeep *old)
{
    const float *loads = old->loads;
    upkeep->loads = loads ? xmemdup(loads, upkeep->graph->channel_count * sizeof *loads) : NULL;
    upkeep->is_steered = true;
    upkeep->is_settled = old->is_settled;
    upkeep->is_stand_in = old->is_stand_in;
    upkeep->unreachable = old->unreachable;
    upkeep->blocked = old->blocked;
    upkeep->stays_blocked = old->stays_blocked;
}

/* `from`, less the paths that it has, and with those of request->jobs. It must fit the map. */
static const struct routes *steer(const struct reroute_request *request, const struct routes *from,
                                  struct error *error)
{
    struct graph *graph = graph_build(request->map);
    struct steering *steering = steering_new(request->jobs);
    uint64_t lids[LID_SET_WORDS] = {0};
    const struct routes *model = find_model(request, graph, from, lids);
    struct overlay overlay = overlay_new(graph, from, from->upkeep->order);
    overlay_take_back(&overlay, model, lids, steering->lids);
    if (request->jobs)
        lay_jobs(request, &overlay, from != request->map->routes);
    add_lids(graph, request->jobs, steering->lids);
    struct routes *routes = overlay_finish(&overlay, request->map->routes);
    followers_copy_entries(routes, request->map);

    struct change_proof proof = {0};
    struct change_check check = {graph, from->upkeep->graph, routes, from,
                                 .cancel = request->cancel};
    bool passes = verify_change(&check, &proof, error);
    struct upkeep *upkeep = upkeep_attach(routes, graph);
    inherit(upkeep, from->upkeep);
    upkeep->order = proof.order;
    upkeep->baseline = model;
    upkeep->steering = request->jobs || has_lids(steering) ? shared_ref(steering) : NULL;
    shared_unref(steering);
    if (passes)
        return routes;
    shared_unref(routes);
    return NULL;
}

const struct routes *steer_take_back(const struct reroute_request *request)
{
    const struct routes *current = request->map->routes;
    const struct routes *plain =
        is_ready(current) && current->upkeep->steering
            ? steer(&(struct reroute_request){request->map, .cancel = request->cancel}, current,
                    NULL)
            : NULL;
    return plain ? plain : shared_ref(current);
}

const struct routes *steer_toward(const struct reroute_request *request, enum purpose purpose,
                                  const struct routes *goal, struct change *change,
                                  struct error *error)
{
    const struct routes *steered =
        request->jobs && is_ready(goal) ? steer(request, goal, NULL) : NULL;
    const struct routes *step =
        schedule_begin(request, purpose, steered ? steered : goal, change, error);
    shared_unref(steered);
    return step;
}

const struct routes *routes_steer(const struct reroute_request *request, struct change *change,
                                  struct error *error)
{
    const struct routes *routes, *current = request->map->routes;
    *change = (struct change){0};
    if (schedule_has_work(request, FOR_STEERING, &routes, change, error)) {
        change->has_more |= routes_need_steering(routes, request->jobs);
    } else if (!routes_need_steering(current, request->jobs)) {
        routes = shared_ref(current);
    } else {
        const struct routes *goal = steer(request, current, error);
        change->scope = CHANGE_SPREAD;
        routes = goal ? schedule_begin(request, FOR_STEERING, goal, change, error) : NULL;
        shared_unref(goal);
    }
    return request_finish(request, routes, error);
}
