#include "core/sweep/forwarding/tables.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/forwarding/adaptive.h"
#include "core/sweep/forwarding/lft_reader.h"
#include "core/sweep/forwarding/lft_writer.h"
#include "core/sweep/forwarding/link_drops.h"
#include "core/sweep/forwarding/link_tickets.h"
#include "core/wire/field.h"
#include "routing/routes.h"

/* For arrivals that never cease, and for switches that are slow to show their tables. */
#define LONGEST_GROWTH_WAIT SECOND
#define READ_PATIENCE (2 * SECOND)
#define ROUTING_RETRY SECOND

/* Why to route, the most urgent first. An update for one of the first three serves all three. */
enum goal {
    GOAL_REPAIR,
    GOAL_GROWTH,
    GOAL_CATCH_UP, /* a switch whose table was fixed can be written again, or one owes a rewrite */
    GOAL_REBALANCE,
    GOAL_SETTLE,
    GOAL_STEER,
    GOAL_PREPARE, /* for the next repair */
    GOAL_NONE,
};

static const char *const goal_names[GOAL_NONE] = {
    "a repair", "growth", "catching up", "a rebalance", "settling", "jobs", "the next repair"};

static const struct plan_terms terms[GOAL_NONE] = {
    [GOAL_REPAIR] = {PRIORITY_REPAIR, 50 * MILLISECOND},
    [GOAL_GROWTH] = {PRIORITY_BRING_UP, 2 * SECOND},
    [GOAL_CATCH_UP] = {PRIORITY_BRING_UP, NEVER, .rewrites = true},
    [GOAL_REBALANCE] = {PRIORITY_BACKGROUND, NEVER, .is_optional = true},
    [GOAL_SETTLE] = {PRIORITY_BACKGROUND, NEVER, .is_optional = true},
    [GOAL_STEER] = {PRIORITY_BACKGROUND, NEVER, .is_optional = true},
};

struct tables {
    struct subnet *subnet;
    struct mft_blocks *mft_blocks;
    struct lft_reader *reader;
    struct lft_writer *writer;
    struct adaptive *adaptive;
    struct routing_jobs *abandoned;
    struct wakeup *wakeup;
    struct link_drops drops;
    struct link_tickets links;

    uint64_t ticket, written_ticket;
    bool wants[GOAL_NONE];
    bool forces_rebalance, has_adopted;
    bool may_drain;    /* so the next update may search long for a lossless way */
    bool awaits_links; /* optional routing does, since it would move traffic onto them */
    int64_t growth_since, reads_late_since; /* or 0 */
    int64_t settle_at, retry_at;

    /* What is being routed, if there is a job, or else written. */
    enum goal goal;
    struct routing_job *job;
    uint64_t goal_ticket;
    struct change change;
    bool changes_tree, changes_sls;

    struct error obstacle, refusal, advice;
};

struct tables *tables_new(struct subnet *subnet, struct mft_blocks *mft_blocks,
                          struct routing_jobs *abandoned, struct wakeup *wakeup)
{
    struct tables *tables = NEW(struct tables);
    *tables = (struct tables){
        .subnet = subnet,
        .mft_blocks = mft_blocks,
        .reader = lft_reader_new(subnet),
        .writer = lft_writer_new(subnet, mft_blocks),
        .abandoned = abandoned,
        .wakeup = wakeup,
        .settle_at = NEVER,
        .goal = GOAL_NONE,
    };
    tables->adaptive = adaptive_new(subnet, tables->writer);
    link_drops_init(&tables->drops, subnet);
    tables_note_growth(tables);
    return tables;
}

void tables_free(struct tables *tables)
{
    if (!tables)
        return;
    routing_jobs_abandon(tables->abandoned, tables->job);
    link_drops_destroy(&tables->drops);
    adaptive_free(tables->adaptive);
    lft_reader_free(tables->reader);
    lft_writer_free(tables->writer);
    link_tickets_destroy(&tables->links);
    free(tables);
}

void tables_note_growth(struct tables *tables)
{
    tables->ticket++;
    if (!tables->wants[GOAL_GROWTH])
        tables->growth_since = clock_now();
    tables->wants[GOAL_GROWTH] = true;
}

void tables_note_holds(struct tables *tables)
{
    tables_note_growth(tables);
    tables->may_drain = true;
}

void tables_note_loss(struct tables *tables)
{
    if (!tables->written_ticket) {
        tables_note_growth(tables);
        return;
    }
    tables->ticket++;
    tables->wants[GOAL_REPAIR] = true;
}

void tables_note_other_sm(struct tables *tables)
{
    adaptive_distrust_tables(tables->adaptive);
}

/* Links. */

void tables_add_link(struct tables *tables, struct port_ref end)
{
    if (map_joins_switches(tables->subnet->draft, end))
        link_tickets_add(&tables->links, tables->subnet->draft, end);
}

void tables_withhold_link(struct tables *tables, struct port_ref end)
{
    if (!map_joins_switches(tables->subnet->draft, end) ||
        link_ticket(&tables->links, end) == LINK_WITHHELD)
        return;
    link_tickets_put(&tables->links, tables->subnet->draft, end, LINK_WITHHELD);
    tables_note_loss(tables);
}

static bool is_active(const struct tables *tables, struct port_ref end)
{
    const struct port *port = subnet_port(tables->subnet, end);
    return port->state == PORT_ACTIVE &&
           subnet_port(tables->subnet, port->peer)->state == PORT_ACTIVE;
}

static bool cannot_be_made_safe(struct tables *tables, uint32_t id)
{
    return lft_writer_is_fixed(tables->writer, id) ||
           (subnet_port(tables->subnet, port_ref(id, 0))->agent_faults & AGENT_REFUSES_MFT &&
            !mft_blocks_is_clean(tables->mft_blocks, id));
}

static bool cannot_come_up(struct tables *tables, struct port_ref end)
{
    return !is_active(tables, end) &&
           (cannot_be_made_safe(tables, end.node) ||
            cannot_be_made_safe(tables, subnet_port(tables->subnet, end)->peer.node));
}

bool tables_admit_link(struct tables *tables, struct port_ref end)
{
    if (link_ticket(&tables->links, end) != LINK_WITHHELD ||
        !map_joins_switches(tables->subnet->draft, end))
        return true;
    if (cannot_come_up(tables, end))
        return false;
    tables_note_growth(tables);
    link_tickets_put(&tables->links, tables->subnet->draft, end, tables->ticket);
    return true;
}

void tables_note_activation(struct tables *tables)
{
    tables->awaits_links = false;
}

void tables_note_reset(struct tables *tables, uint32_t id)
{
    lft_reader_drop(tables->reader, id);
    adaptive_note_reset(tables->adaptive, id);
    lft_writer_note_reset(tables->writer, id);
    mft_blocks_note_reset(tables->mft_blocks, id);
    FOR_EACH_PORT(number, map_node(tables->subnet->draft, id))
        if (subnet_port(tables->subnet, port_ref(id, number))->state != PORT_ACTIVE ||
            tables->written_ticket)
            tables_withhold_link(tables, port_ref(id, number));
    tables_note_growth(tables);
}

void tables_settle(struct tables *tables, int64_t delay)
{
    tables->settle_at = clock_now() + delay;
}

void tables_rebalance(struct tables *tables, bool force)
{
    tables->forces_rebalance = force || (tables->forces_rebalance && tables->wants[GOAL_REBALANCE]);
    tables->wants[GOAL_REBALANCE] = true;
    tables->awaits_links = false;
    tables->refusal = (struct error){0};
}

void tables_note_jobs(struct tables *tables)
{
    const struct subnet *subnet = tables->subnet;
    tables->wants[GOAL_STEER] |= routes_need_steering(subnet->draft->routes, subnet->jobs);
}

/* Routing. */

static bool holds_any_table(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        if (node->lft && field_get(node->switch_info, IB_SW_LINEAR_FDB_TOP_F))
            return true;
    return false;
}

static enum routing_task task_for(struct tables *tables, enum goal goal)
{
    const struct subnet *subnet = tables->subnet;
    if (goal == GOAL_PREPARE)
        return tables->has_adopted ? ROUTE_JUDGE_BALANCE : ROUTE_PREPARE;
    if (goal == GOAL_STEER)
        return ROUTE_STEER;
    if (goal >= GOAL_REBALANCE)
        return goal == GOAL_SETTLE ? ROUTE_SETTLE : ROUTE_REBALANCE;
    bool adopts = !subnet->draft->routes && holds_any_table(subnet->draft) &&
                  !subnet_options(subnet)->reassign_lids;
    tables->has_adopted |= adopts;
    return adopts ? ROUTE_ADOPT : ROUTE_UPDATE;
}

static void start_job(struct tables *tables, enum goal goal, const struct map *map)
{
    if (goal <= GOAL_CATCH_UP) {
        tables->awaits_links = false;
        tables->wants[GOAL_REPAIR] = tables->wants[GOAL_GROWTH] = false;
        tables->wants[GOAL_CATCH_UP] = false;
        tables->goal_ticket = tables->ticket;
    }
    tables->wants[goal] = false;
    tables->goal = goal;
    log_verbose("routing for %s", goal_names[goal]);
    struct reroute_request request = {
        .map = map,
        .jobs = shared_ref(tables->subnet->jobs),
        .foresight = goal == GOAL_GROWTH ? atomic_exchange(&tables->subnet->foresight, NULL) : NULL,
        .force = goal == GOAL_REBALANCE && tables->forces_rebalance,
        .keeps_links = goal != GOAL_REPAIR && !tables->drops.due && tables->written_ticket,
    };
    tables->job = routing_job_start(task_for(tables, goal), request, tables->wakeup);
}

static void read_running_tables(struct tables *tables)
{
    FOR_EACH_SWITCH(node, tables->subnet->draft) {
        adaptive_meet(tables->adaptive, node);
        if (!node->lft && node->ports[0].lid && node_endport_is_live(node, 0))
            lft_reader_add(tables->reader, node->id);
    }
    lft_reader_advance(tables->reader);
}

static void pursue(struct tables *tables, enum goal goal)
{
    if (goal == GOAL_PREPARE) {
        start_job(tables, goal, draft_from(tables->subnet->draft));
        return;
    }
    read_running_tables(tables);
    lft_writer_fix_unwritable(tables->writer);
    port_list inactive = link_tickets_find_inactive(tables->subnet->draft);
    const struct port_ref *rising = NULL;
    VECTOR_FOR_EACH(end, &inactive) {
        if (!link_is_rising(&tables->links, tables->subnet->draft, *end))
            continue;
        rising = rising ? rising : end;
        if (cannot_come_up(tables, *end))
            tables_withhold_link(tables, *end);
    }
    if (tables->wants[GOAL_REPAIR] && goal > GOAL_CATCH_UP)
        goal = GOAL_REPAIR;
    if (goal > GOAL_CATCH_UP && rising) {
        tables->awaits_links = true;
        if (goal == GOAL_REBALANCE)
            error_set(&tables->refusal, 0, "the rebalance is put off until %s is Active",
                      port_name(tables->subnet->draft, *rising).text);
    } else {
        struct map *snapshot = draft_from(tables->subnet->draft);
        link_tickets_mark_snapshot(&tables->links, snapshot, &inactive, tables->written_ticket);
        lft_writer_mark_snapshot(tables->writer, snapshot);
        start_job(tables, goal, snapshot);
    }
    VECTOR_FREE(&inactive);
}

static bool is_wanted_now(const struct tables *tables, enum goal goal)
{
    return tables->wants[goal] &&
           !(tables->awaits_links && goal > GOAL_CATCH_UP && goal < GOAL_PREPARE);
}

/* What was begun is wanted again, unless the goal that takes over serves it too. */
static void interrupt(struct tables *tables)
{
    if (tables->goal == GOAL_NONE)
        return;
    if (tables->goal > GOAL_REPAIR)
        tables->wants[tables->goal] = true;
    routing_jobs_abandon(tables->abandoned, tables->job);
    tables->job = NULL;
    mft_blocks_thaw(tables->mft_blocks);
    lft_writer_drop_plan(tables->writer);
    tables->goal = GOAL_NONE;
}

static void note_failure(struct tables *tables, const struct error *error)
{
    if (tables->goal == GOAL_PREPARE) {
        if (tables->has_adopted && error->text[0])
            journal_add(LEVEL_ERROR, "unbalanced", 0, 0, "%s", (tables->advice = *error).text);
        tables->has_adopted = false;
    } else if (tables->goal == GOAL_REBALANCE) {
        journal_add(LEVEL_ERROR, "routing", 0, 0, "%s", (tables->refusal = *error).text);
    } else if (tables->goal == GOAL_STEER) {
        journal_add(LEVEL_ERROR, "routing", 0, 0, "the routes were not steered for jobs: %s",
                    error->text);
    } else if (tables->goal != GOAL_SETTLE) {
        error_set(&tables->obstacle, 0, "no routes: %s", error->text);
        tables->wants[tables->goal] = true;
        tables->retry_at = clock_now() + ROUTING_RETRY;
    }
    tables->goal = GOAL_NONE;
}

static bool trees_differ(const struct routes *before, const struct routes *after)
{
    if (!before || before->node_limit != after->node_limit)
        return true;
    for (uint32_t id = 0; id < after->node_limit; id++)
        if (before->switches[id].tree_port != after->switches[id].tree_port)
            return true;
    return false;
}

/* A single run does not outlast the hold-down, and would leave late arrivals badly balanced. */
static int64_t settling_delay(const struct options *options)
{
    return options->once && !options->dry_run ? 0 : options->link_hold_down * MILLISECOND;
}

static void take_routes(struct tables *tables)
{
    struct routing_job *job = tables->job;
    tables->job = NULL;
    tables->change = job->change;
    warnings_log(&job->change.warnings);
    if (job->routes) {
        if (job->change.reason[0])
            journal_add(LEVEL_INFO, "routing", 0, 0, "%s", job->change.reason);
        if (job->change.should_settle)
            tables_settle(tables, settling_delay(subnet_options(tables->subnet)));
        tables->changes_tree |=
            tables->goal <= GOAL_CATCH_UP || trees_differ(job->request.map->routes, job->routes);
        const struct routes *before = job->request.map->routes;
        tables->changes_sls |= before && (before->uses_sls || job->routes->uses_sls);
        tables->obstacle = (struct error){0};
        lft_writer_start(tables->writer, job->plan, job->routes, job->request.map->top_lid,
                         terms[tables->goal]);
        job->plan = NULL;
    } else {
        note_failure(tables, &job->error);
    }
    mft_blocks_thaw(tables->mft_blocks);
    routing_jobs_abandon(tables->abandoned, job);
}

static void end_plan(struct tables *tables, struct tables_progress *progress)
{
    enum goal goal = tables->goal;
    tables->goal = GOAL_NONE;
    log_verbose("the tables for %s are written", goal_names[goal]);
    if (goal <= GOAL_CATCH_UP)
        link_drops_propose(&tables->drops, &tables->change);
    if (tables->change.has_more) {
        tables->wants[MAX(goal, GOAL_GROWTH)] = true;
    } else if (goal <= GOAL_CATCH_UP) {
        tables->written_ticket = tables->goal_ticket;
        tables->may_drain &= tables->wants[GOAL_GROWTH];
        link_tickets_forget(&tables->links, tables->subnet->draft, tables->written_ticket);
    } else if (goal == GOAL_REBALANCE) {
        tables->advice = tables->refusal = (struct error){0};
    }
    tables_note_jobs(tables);
    tables->wants[GOAL_PREPARE] = !subnet_options(tables->subnet)->once;
    progress->has_written = true;
    progress->has_new_tree = tables->changes_tree;
    progress->has_new_sls = tables->changes_sls;
    tables->changes_tree = tables->changes_sls = false;
}

/* By what its neighbours show, since its own ports may be unread. */
static bool has_active_link(const struct map *map, const struct node *node)
{
    FOR_EACH_PORT(number, node)
        if (node->ports[number].peer.node &&
            map_port(map, node->ports[number].peer)->state == PORT_ACTIVE)
            return true;
    return false;
}

/* False while growth must wait for the tables of switches that were found running. */
static bool has_read_tables(struct tables *tables, int64_t *next)
{
    read_running_tables(tables);
    bool is_busy = lft_reader_is_busy(tables->reader);
    FOR_EACH_SWITCH(node, tables->subnet->draft)
        is_busy |= !node->ports[0].lid && !node->ports[0].exclusion &&
                   has_active_link(tables->subnet->draft, node);
    if (lft_reader_is_waiting(tables->reader) || !is_busy) {
        tables->reads_late_since = 0;
        return !is_busy;
    }
    if (!tables->reads_late_since)
        tables->reads_late_since = clock_now();
    *next = MIN(*next, tables->reads_late_since + READ_PATIENCE);
    return clock_now() >= tables->reads_late_since + READ_PATIENCE;
}

static enum goal choose_goal(struct tables *tables, bool may_grow, int64_t *next)
{
    int64_t now = clock_now();
    if (now >= tables->settle_at) {
        tables->settle_at = NEVER;
        tables->wants[GOAL_SETTLE] = true;
    }
    *next = MIN(*next, tables->settle_at);
    enum goal goal = GOAL_REPAIR;
    while (goal < GOAL_NONE && !is_wanted_now(tables, goal))
        goal++;
    if (goal != GOAL_REPAIR && now < tables->retry_at) {
        *next = MIN(*next, tables->retry_at);
        return GOAL_NONE;
    }
    if (goal != GOAL_GROWTH || tables->goal <= GOAL_GROWTH)
        return goal;
    int64_t latest = tables->written_ticket ? tables->growth_since + LONGEST_GROWTH_WAIT : NEVER;
    if (!may_grow && now < latest) {
        *next = MIN(*next, latest);
        return GOAL_NONE;
    }
    return has_read_tables(tables, next) ? goal : GOAL_NONE;
}

/* Only a drain's update is cancelled, since after any other the next would have the same to do. */
static bool overtakes(const struct tables *tables, enum goal goal)
{
    bool ends_search = goal == GOAL_REPAIR && tables->goal != GOAL_REPAIR && tables->may_drain;
    if (goal == GOAL_NONE || (tables->job && tables->goal <= GOAL_CATCH_UP && !ends_search))
        return false;
    return goal < tables->goal || goal == GOAL_REPAIR;
}

struct tables_progress tables_advance(struct tables *tables, bool may_grow)
{
    struct tables_progress progress = {.next = lft_reader_advance(tables->reader)};
    adaptive_advance(tables->adaptive);
    if (tables->job && tables->job->is_done)
        take_routes(tables);
    if (lft_reader_take_progress(tables->reader) && !tables->wants[GOAL_GROWTH])
        tables->wants[GOAL_CATCH_UP] = true;

    bool is_overtaken = tables->wants[GOAL_REPAIR] && !tables->job;
    enum plan_state state =
        is_overtaken ? PLAN_NONE : lft_writer_advance(tables->writer, &progress.next);
    if (state == PLAN_COMPLETE) {
        end_plan(tables, &progress);
    } else if (state == PLAN_STUCK) {
        tables->wants[tables->goal] = true;
        tables->wants[MIN(tables->goal, GOAL_GROWTH)] = true;
        tables->goal = GOAL_NONE;
    }
    tables->wants[GOAL_CATCH_UP] |= lft_writer_take_recovery(tables->writer);
    int64_t recheck_at = adaptive_advance(tables->adaptive);
    progress.next = MIN(progress.next, recheck_at);
    tables->wants[GOAL_CATCH_UP] |=
        tables->goal > GOAL_CATCH_UP && adaptive_awaits_rewrites(tables->adaptive);

    enum goal goal = choose_goal(tables, may_grow, &progress.next);
    if (overtakes(tables, goal)) {
        interrupt(tables);
        if (!lft_writer_is_draining(tables->writer))
            pursue(tables, goal);
    }
    int64_t drop_at =
        tables->goal > GOAL_CATCH_UP ? link_drops_advance(&tables->drops, tables->writer) : NEVER;
    progress.next = MIN(progress.next, drop_at);
    return progress;
}

uint64_t tables_ticket(const struct tables *tables)
{
    return tables->ticket;
}

bool tables_have_reached(const struct tables *tables, uint64_t ticket)
{
    return tables->written_ticket >= ticket;
}

bool tables_cover_switch(struct tables *tables, uint32_t id)
{
    return lft_writer_covers(tables->writer, id);
}

bool tables_use_link(struct tables *tables, struct port_ref end)
{
    return link_ticket(&tables->links, end) <= tables->written_ticket;
}

static bool is_safe_end(struct tables *tables, uint32_t id)
{
    return !lft_writer_has_fixed(tables->writer, id) && mft_blocks_is_clean(tables->mft_blocks, id);
}

bool tables_allow_link(struct tables *tables, struct port_ref end)
{
    return !map_joins_switches(tables->subnet->draft, end) ||
           (tables_use_link(tables, end) && is_safe_end(tables, end.node) &&
            is_safe_end(tables, subnet_port(tables->subnet, end)->peer.node));
}

bool tables_are_current(const struct tables *tables)
{
    return tables->written_ticket && !tables->wants[GOAL_REPAIR] && tables->goal > GOAL_REPAIR;
}

static bool have_served(struct tables *tables, enum goal last)
{
    for (enum goal goal = 0; goal <= last; goal++)
        if (is_wanted_now(tables, goal) || tables->goal == goal)
            return false;
    return !lft_reader_is_busy(tables->reader) && !lft_writer_awaits_slow_switch(tables->writer) &&
           adaptive_is_done(tables->adaptive);
}

bool tables_are_updated(struct tables *tables)
{
    return have_served(tables, GOAL_CATCH_UP);
}

bool tables_are_done(struct tables *tables)
{
    return have_served(tables, GOAL_SETTLE) && clock_now() < tables->settle_at;
}

bool tables_are_steered(const struct tables *tables)
{
    return tables->written_ticket && !is_wanted_now(tables, GOAL_STEER) &&
           tables->goal > GOAL_STEER;
}

struct tables_status tables_status(const struct tables *tables)
{
    return (struct tables_status){
        .is_routing = tables->job && tables->goal < GOAL_PREPARE,
        .is_writing =
            (!tables->job && tables->goal != GOAL_NONE) || lft_reader_is_busy(tables->reader),
        .is_due_to_settle = clock_now() >= tables->settle_at,
        .obstacle = tables->obstacle.text,
        .refusal = tables->refusal.text,
        .advice = tables->advice.text,
        .adaptive_routing = adaptive_concern(tables->adaptive),
    };
}
