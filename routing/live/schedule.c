/*
 * The steps are pieces of the stages of one rehearsed plan, so they are as lossless as it is.
 *
 * Multicast pauses wherever the old tree and the new one differ, until the plan ends. So a first
 * plan makes all the moves that the whole of the old tree permits, and a second makes the rest.
 */
#include "routing/live/schedule.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/vector.h"
#include "routing/lft_block.h"
#include "routing/live/change.h"
#include "routing/live/cold.h"
#include "routing/live/followers.h"
#include "routing/live/rehearsal.h"
#include "routing/live/request.h"
#include "routing/live/upkeep.h"
#include "routing/verify_change.h"

enum { STEP_WRITES = 512 };

struct stage {
    size_t end;                 /* of its writes */
    const struct routes *frame; /* the goal, with the stage's turns and tree */
};

/* A shared block. */
struct schedule {
    const struct routes *goal;
    const struct policy *policy;
    enum purpose purpose;
    enum change_scope scope;
    uint64_t interrupted;
    bool is_indivisible; /* the states on the way are not fit for a repair */
    bool needs_steps;    /* a single plan would interrupt more */
    VECTOR(struct lft_write) writes;
    VECTOR(struct stage) stages;
};

static void release(void *block)
{
    struct schedule *schedule = block;
    VECTOR_FOR_EACH(stage, &schedule->stages)
        shared_unref(stage->frame);
    VECTOR_FREE(&schedule->stages);
    VECTOR_FREE(&schedule->writes);
    shared_unref(schedule->goal);
    shared_unref(schedule->policy);
}

static void record_plan(struct schedule *schedule, const struct reroute_request *request,
                        bool keeps_tree)
{
    struct plan *plan = rehearsal_new(request, schedule->goal, keeps_tree);
    while (!request_is_cancelled(request) && (request->force || !plan_interrupted(plan)) &&
           plan_next_stage(plan)) {
        for (struct lft_write write;
             !request_is_cancelled(request) && plan_next_write(plan, &write);)
            VECTOR_PUSH(&schedule->writes, write);
        struct routes *frame = routes_copy(schedule->goal, schedule->goal->upkeep->graph);
        schedule->is_indivisible |= !rehearsal_store_stage(plan, frame);
        VECTOR_PUSH(&schedule->stages, (struct stage){schedule->writes.count, frame});
    }
    schedule->interrupted += plan_interrupted(plan);
    plan_free(plan);
}

static bool has_dead_end(const struct graph *graph, const struct lft_write *write)
{
    for (uint64_t gaps = block_matches(write->out_ports, NO_ROUTE); gaps;)
        if (graph_owner(graph, write->block * LFT_BLOCK_SIZE + mask_pop(&gaps)))
            return true;
    return false;
}

/* The tables of `from` after some of the writes, in the frame of the last of them. */
static struct routes *apply_writes(const struct schedule *schedule, const struct routes *from,
                                   size_t first, size_t end)
{
    const struct graph *graph = schedule->goal->upkeep->graph;
    const struct stage *stage = schedule->stages.items;
    while (stage->end < end)
        stage++;
    struct routes *routes = routes_copy(stage->frame, graph);
    for (uint32_t at = 0; at < graph->switch_count; at++) {
        struct switch_routes *own = routes_at(routes, graph, at);
        shared_unref(own->lft);
        own->lft = shared_ref(routes_of(from, graph, at)->lft);
        own->has_dead_ends = routes_of(from, graph, at)->has_dead_ends;
    }
    for (size_t i = first; i < end; i++) {
        const struct lft_write *write = &schedule->writes.items[i];
        struct switch_routes *own = &routes->switches[write->node];
        size_t offset = (size_t)write->block * LFT_BLOCK_SIZE;
        own->lft =
            shared_edit(own->lft, MAX(shared_size(own->lft), offset + LFT_BLOCK_SIZE), NO_ROUTE);
        memcpy(own->lft + offset, write->out_ports, LFT_BLOCK_SIZE);
        own->has_dead_ends |= has_dead_end(graph, write);
    }
    return routes;
}

static struct schedule *record(const struct reroute_request *request, const struct routes *goal,
                               bool keeps_tree_at_first)
{
    struct schedule *schedule = shared_new(sizeof *schedule, release);
    schedule->goal = shared_ref(goal);
    schedule->policy = shared_ref(request->map->policy);
    if (keeps_tree_at_first)
        record_plan(schedule, request, true);
    if (request_is_cancelled(request))
        return schedule;
    if (!schedule->writes.count) {
        record_plan(schedule, request, false);
        return schedule;
    }
    struct routes *between =
        apply_writes(schedule, request->map->routes, 0, schedule->writes.count);
    struct map *map = rehearsal_map_holding(request->map, between);
    record_plan(schedule, &(struct reroute_request){map, request->cancel, .force = request->force},
                false);
    shared_unref(map);
    shared_unref(between);
    return schedule;
}

static const struct routes *reach_goal(const struct reroute_request *request,
                                       const struct schedule *schedule, struct change *change)
{
    change_measure(change, schedule->scope, request->map->routes, schedule->goal);
    return shared_ref(schedule->goal);
}

/* Takes over the graph. The loads are those from before, which is near enough for a repair. */
static const struct routes *take_step(const struct reroute_request *request, struct graph *graph,
                                      const struct schedule *schedule, size_t done,
                                      struct change *change)
{
    const struct routes *from = request->map->routes;
    const struct stage *stage = schedule->stages.items;
    while (stage->end <= done)
        stage++;
    size_t end = MIN(done + STEP_WRITES, stage->end);
    struct routes *routes = apply_writes(schedule, from, done, end);
    followers_copy_entries(routes, request->map);
    struct change_proof proof;
    struct error fault;
    struct change_check check = {graph, from->upkeep->graph, routes,
                                 from,  .is_step = true,     .cancel = request->cancel};
    const float *loads = upkeep_loads(from, request);
    if (!loads || !verify_change(&check, &proof, &fault)) {
        change_explain(
            change, "the rest is written in one step, since the verifier refused a smaller one: %s",
            loads ? fault.text : "");
        graph_free(graph);
        shared_unref(routes);
        return reach_goal(request, schedule, change);
    }
    struct upkeep *upkeep = upkeep_attach(routes, graph);
    upkeep->loads = xmemdup(loads, graph->channel_count * sizeof *loads);
    upkeep->order = proof.order;
    const struct upkeep *goal = schedule->goal->upkeep;
    upkeep->baseline = shared_ref(goal->is_steered ? goal->baseline : schedule->goal);
    upkeep->steering = shared_ref(goal->steering);
    upkeep->schedule = shared_ref(schedule);
    upkeep->writes_done = end;
    change->unreachable = upkeep->unreachable = schedule->goal->upkeep->unreachable;
    change->entries = proof.entries;
    change->scope = schedule->scope;
    change->has_more = true;
    return routes;
}

static bool is_large(const struct routes *from, const struct routes *goal)
{
    const struct graph *graph = goal->upkeep->graph;
    size_t count = 0;
    for (uint32_t at = 0; at < graph->switch_count && count <= STEP_WRITES; at++) {
        const uint8_t *old = routes_of(from, graph, at)->lft,
                      *lft = routes_of(goal, graph, at)->lft;
        size_t old_size = shared_size(old), size = shared_size(lft);
        FOR_EACH_DIFFERENT_BLOCK(block, old, old_size, lft, size)
            count++;
    }
    return count > STEP_WRITES;
}

/* Keeping the tree at first may lead to a worse place to go on from, or to a better one. */
static struct schedule *record_best(const struct reroute_request *request,
                                    const struct routes *goal, bool prefers_steps)
{
    const struct routes *from = request->map->routes;
    bool has_choice = routes_can_be_repaired(from) && routes_can_be_repaired(goal) &&
                      !change_keeps_tree(from, goal);
    struct schedule *schedule = record(request, goal, has_choice && prefers_steps);
    if (!has_choice || !schedule->interrupted)
        return schedule;
    struct schedule *other = record(request, goal, !prefers_steps);
    bool is_better = other->interrupted < schedule->interrupted && !other->is_indivisible;
    shared_unref(is_better ? schedule : other);
    if (is_better)
        other->needs_steps = true;
    return is_better ? other : schedule;
}

const struct routes *schedule_begin(const struct reroute_request *request, enum purpose purpose,
                                    const struct routes *goal, struct change *change,
                                    struct error *error)
{
    const struct routes *from = request->map->routes, *routes = NULL;
    bool prefers_steps =
        routes_can_be_repaired(from) && routes_can_be_repaired(goal) && is_large(from, goal);
    struct schedule *schedule = record_best(request, goal, prefers_steps);
    schedule->purpose = purpose;
    schedule->scope = change->scope;
    if (request_is_cancelled(request))
        error_set(error, ECANCELED, "routing was cancelled");
    else if (!request->force &&
             (schedule->interrupted || goal->upkeep->unreachable > from->upkeep->unreachable))
        error_set(error, EBUSY,
                  "every order of writes that was tried interrupts traffic between hosts");
    else if ((prefers_steps || schedule->needs_steps) && !schedule->is_indivisible &&
             schedule->writes.count)
        routes = take_step(request, graph_build(request->map), schedule, 0, change);
    else
        routes = reach_goal(request, schedule, change);
    change->interrupted = routes ? schedule->interrupted : 0;
    shared_unref(schedule);
    return routes;
}

static bool fixed_tables_match(const struct graph *graph, const struct routes *routes)
{
    for (uint32_t at = 0; graph->fixed_count && at < graph->switch_count; at++) {
        const struct node *node = graph->switches[at].node;
        if (node->lft_is_fixed && node->lft &&
            change_count_entries(node->lft, routes_lft(routes, node)))
            return false;
    }
    return true;
}

static bool may_go_on(const struct schedule *schedule, const struct reroute_request *request,
                      enum purpose purpose)
{
    return schedule && schedule->policy == request->map->policy &&
           (request->force || !schedule->interrupted) &&
           (purpose == schedule->purpose ||
            (purpose == FOR_SETTLING && schedule->purpose == FOR_REBALANCING));
}

bool schedule_has_work(const struct reroute_request *request, enum purpose purpose,
                       const struct routes **routes, struct change *change, struct error *error)
{
    const struct routes *current = request->map->routes;
    const struct upkeep *upkeep = current ? current->upkeep : NULL;
    struct graph *graph = graph_build(request->map);
    bool fits = upkeep && graph_equals(graph, upkeep->graph) && fixed_tables_match(graph, current);
    bool goes_on = fits && may_go_on(upkeep->schedule, request, purpose), has_work = true;
    if (!fits || (upkeep->schedule && !goes_on)) {
        *routes = routes_update(request, change, error);
        change->has_more = current != NULL;
    } else if (change_count_unwritten(request->map, current)) {
        *routes = shared_ref(current);
        change->has_more = true;
    } else if (goes_on && upkeep->writes_done < upkeep->schedule->writes.count) {
        *routes = take_step(request, graph, upkeep->schedule, upkeep->writes_done, change);
        return true;
    } else if (goes_on) {
        *routes = reach_goal(request, upkeep->schedule, change);
    } else {
        has_work = false;
    }
    graph_free(graph);
    return has_work;
}
