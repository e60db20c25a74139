/* Unicast forwarding: from what the switches hold, through routing, to ordered table writes. */
#include "core/base/journal.h"
#include "core/sweep/reconcile/steps.h"
#include "core/wire/field.h"
#include "routing/live/live.h"
#include "routing/live/plan.h"
#include "routing/routes.h"

static unsigned table_top(const struct node *node)
{
    return field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F);
}

/* A switch that carries traffic may hold routes worth keeping, and a safe order needs them. */
static bool read_live_tables(struct sweep *sweep)
{
    struct unread {
        uint32_t id;
        unsigned blocks;
    };
    VECTOR(struct unread) unread = {0};
    FOR_EACH_TOUCHED(node, sweep) {
        if (node->type != NODE_SWITCH || node->lft || !lids_port_is_live(node, 0) ||
            !sweep_may_write(sweep, port_ref(node->id, 0)))
            continue;
        unsigned top = table_top(node),
                 capacity = field_get(node->switch_info, IB_SW_LINEAR_FDB_CAP_F);
        unsigned blocks = (top < capacity ? top : capacity - 1) / LFT_BLOCK_SIZE + 1;
        VECTOR_PUSH(&unread, (struct unread){node->id, blocks});
        draft_edit_node(sweep->draft, node->id)->lft =
            shared_edit(NULL, blocks * LFT_BLOCK_SIZE, NO_ROUTE);
        sweep->topology_changed = true;
    }
    for (unsigned block = 0, left = unread.count; left; block++) {
        VECTOR_FOR_EACH(table, &unread) {
            if (block < table->blocks)
                sweep_stream(sweep, &(struct planned_smp){&lft_receiver, port_ref(table->id, 0),
                                                          block, .is_set = false});
            left -= block + 1 == table->blocks;
        }
    }
    VECTOR_FREE(&unread);
    return sweep_commit(sweep);
}

static bool holds_any_table(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        if (node->lft && table_top(node))
            return true;
    return false;
}

static const struct routes *find_routes(struct sweep *sweep, struct change *change,
                                        struct error *error)
{
    const struct map *map = sweep->draft;
    struct reroute_request request = {.map = map, .force = true};
    if (sweep->goal == GOAL_REBALANCE)
        return routes_rebalance(&request, change, error);
    if (!map->routes && holds_any_table(map) && !sweep_options(sweep)->reassign_lids) {
        sweep->has_adopted = true;
        return routes_adopt(&request, change, error);
    }
    if (map->routes && !sweep->topology_changed)
        return routes_settle(&request, change, error);
    return routes_update(&request, change, error);
}

static void write_stage(struct sweep *sweep, struct plan *plan)
{
    for (struct lft_write write; plan_next_write(plan, &write);) {
        struct planned_smp smp = {&lft_receiver, port_ref(write.node, 0), write.block,
                                  .is_set = true};
        memcpy(smp.data, write.out_ports, sizeof write.out_ports);
        sweep_stream(sweep, &smp);
        sweep->report.lft_blocks++;
        if (sweep_is_cancelled(sweep))
            return;
    }
}

/* After a complete plan each switch shares its table with the routes, which also spares the next
 * plan. */
static void record_tables(struct sweep *sweep, const struct routes *routes, bool is_complete)
{
    for (uint32_t id = 1; id < sweep->draft->node_limit; id++) {
        struct node_work *work = node_work(sweep, id);
        if (!work || !work->is_switch)
            continue;
        if (!is_complete || work->ports[0].failed)
            lft_record_written(&work->visit);
        VECTOR_FREE(&work->visit.written_blocks);
        if (!is_complete)
            continue;
        const uint8_t *wanted = routes_lft(routes, map_node(sweep->draft, id));
        if (work->is_routed != (wanted != NULL))
            sweep_touch(sweep, id);
        work->is_routed = wanted != NULL;
        if (!wanted || work->ports[0].failed || map_node(sweep->draft, id)->lft == wanted)
            continue;
        struct node *node = draft_edit_node(sweep->draft, id);
        shared_unref(node->lft);
        node->lft = shared_ref(wanted);
    }
}

static bool write_tables(struct sweep *sweep, const struct routes *routes)
{
    struct plan *plan = plan_new(sweep->draft, routes);
    bool is_sound = multicast_prune(sweep, plan), has_more = !is_sound || plan_next_stage(plan);
    while (has_more && is_sound) {
        write_stage(sweep, plan);
        is_sound = sweep_commit(sweep);
        has_more = sweep_is_cancelled(sweep) || plan_next_stage(plan);
    }
    plan_free(plan);
    record_tables(sweep, routes, !has_more);
    return is_sound;
}

/* The top is not lowered when ports leave, since that would cost a Set at every switch. */
static bool write_switch_settings(struct sweep *sweep)
{
    unsigned top_lid = sweep->draft->top_lid, life = sweep_options(sweep)->packet_life_time;
    FOR_EACH_SWITCH(node, sweep->draft) {
        struct node_work *work = node_work(sweep, node->id);
        unsigned top = table_top(node);
        bool top_fits = top >= top_lid && top < shared_size(node->lft);
        bool life_fits = work->accepted_life == life + 1 ||
                         field_get(node->switch_info, IB_SW_LIFE_TIME_F) == life;
        if (!work->is_routed || (top_fits && life_fits) ||
            !sweep_may_write(sweep, port_ref(node->id, 0)))
            continue;
        uint8_t data[SWITCH_INFO_SIZE];
        memcpy(data, node->switch_info, sizeof data);
        field_set(data, IB_SW_LINEAR_FDB_TOP_F, top_fits ? top : top_lid);
        field_set(data, IB_SW_LIFE_TIME_F, life);
        /* A 1 here would erase a change that has not been looked at. */
        field_set(data, IB_SW_STATE_CHANGE_F, 0);
        work->accepted_life = life + 1;
        sweep_set(sweep, &switch_info_receiver, port_ref(node->id, 0), 0, data, sizeof data);
    }
    bool is_sound = sweep_commit(sweep);
    VECTOR_FOR_EACH(failed, &sweep->failed_ports)
        node_work(sweep, failed->node)->accepted_life = 0;
    return is_sound;
}

static void report(struct sweep *sweep, const struct change *change)
{
    if (change->reason[0])
        journal_add(LEVEL_INFO, "routing", 0, 0, "%s", change->reason);
    if (change->should_settle)
        sweep->settle_at = clock_now() + sweep_options(sweep)->link_hold_down * MILLISECOND;
}

/* One pass: a repair if the topology has changed, and otherwise what the goal asks for. */
static bool reroute(struct sweep *sweep)
{
    sweep_enter_phase(sweep, PHASE_ROUTE);
    struct change change = {0};
    struct error error;
    const struct routes *routes = find_routes(sweep, &change, &error);
    warnings_log(&change.warnings);
    if (!routes) {
        snprintf(sweep->obstacle, sizeof sweep->obstacle, "no routes: %s", error.text);
        return false;
    }
    report(sweep, &change);
    bool is_optional = sweep->goal == GOAL_REBALANCE || !sweep->topology_changed;
    if (is_optional && !change.has_more)
        sweep->goal = GOAL_REPAIR;

    sweep_enter_phase(sweep, PHASE_TABLES);
    bool is_written = write_tables(sweep, routes);
    draft_set_routes(sweep->draft, routes);
    shared_unref(routes);
    sweep->topology_changed = !is_written || (change.has_more && !is_optional);
    return is_written;
}

bool tables_reconcile(struct sweep *sweep)
{
    sweep_enter_phase(sweep, PHASE_TABLES);
    if (!read_live_tables(sweep))
        return false;
    while (sweep->topology_changed || sweep->goal != GOAL_REPAIR)
        if (!reroute(sweep))
            return false;
    return write_switch_settings(sweep);
}
