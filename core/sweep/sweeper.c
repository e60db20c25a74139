/*
 * The sweeper thread. It sleeps until a trap, an order or a timer gives it something to doubt, then
 * surveys and reconciles in rounds until one ends with no failure.
 */
#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/text.h"
#include "core/base/thread.h"
#include "core/sweep/holds.h"
#include "core/sweep/keys.h"
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/dry_run.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/state.h"
#include "core/sweep/survey/survey.h"
#include "routing/live/live.h"
#include "routing/routes.h"

enum { MAX_ROUNDS = 16, BUSY_SA_QUEUE = 256, MOST_BATCHES_PUT_OFF = 10 };

#define RETRY_INTERVAL (SECOND / 2)
/* A lone join is written at once; a burst of them is gathered for this long at a time. */
#define BATCH_INTERVAL (20 * MILLISECOND)
/* No trap can tell of the SM's own link. */
#define LOCAL_CHECK_INTERVAL (2 * SECOND)

void sweeper_schedule(struct sm *sm, const char *format, ...)
{
    sm->agenda.has_work = true;
    if (sm->agenda.cause[0])
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sm->agenda.cause, sizeof sm->agenda.cause, format, arguments);
    va_end(arguments);
}

static bool check_local_port(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    const struct port *local = map_port(sweep->draft, sweep->draft->local);
    bool is_down = !local || (local->state == PORT_DOWN && sweep->draft->local.port);
    if (is_down)
        snprintf(sweep->obstacle, sizeof sweep->obstacle, "the SM's own port, %s, %s",
                 sm->transport->name,
                 local ? "has no link; check its cable"
                       : "does not answer; it may hold another M_Key");
    if (is_down != sm->local_port_is_down)
        journal_add(is_down ? LEVEL_ERROR : LEVEL_INFO, is_down ? "local-down" : "local-up", 0, 0,
                    "%s", is_down ? sweep->obstacle : "the SM's own port is up again");
    sm->local_port_is_down = is_down;
    if (!is_down)
        return true;
    role_change(sm, SM_DISCOVERING);
    role_start_over(sm, "the return of the local port");
    sm->agenda.has_work = false;
    sm->agenda.retry_at = clock_now() + RETRY_INTERVAL;
    return false;
}

static void name_nodes(struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep) {
        const char *name = policy_node_name(sweep->policy, node->guid);
        char description[DESCRIPTION_SIZE + 1];
        text_sanitize(description, name ? (const void *)name : node->raw_description,
                      DESCRIPTION_SIZE);
        if (strcmp(description, node->description) != 0)
            strcpy(draft_edit_node(sweep->draft, node->id)->description, description);
    }
}

/* Ports whose SMPs failed in the last round are read again, and only then blamed. */
static void survey_with_suspects(struct sweep *sweep)
{
    VECTOR_FOR_EACH(suspect, &sweep->suspects)
        survey_doubt(sweep, *suspect, READ_PORTS);
    sweep_begin_round(sweep);
    survey_doubtful(sweep);
    VECTOR_FOR_EACH(suspect, &sweep->suspects) {
        const struct port *port = map_port(sweep->draft, *suspect);
        if (port && (port->peer.node || suspect->port == 0) && !sweep_is_cancelled(sweep))
            holds_strike(sweep, *suspect);
    }
    sweep->suspects.count = 0;
    name_nodes(sweep);
}

static bool run_rounds(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    for (unsigned round = 0; round < MAX_ROUNDS; round++) {
        sweep_enter_phase(sweep, PHASE_DISCOVER);
        sweep->obstacle[0] = '\0';
        if (round)
            news_read(sm);
        if (sweep->role == SM_NOT_ACTIVE)
            return false;
        survey_with_suspects(sweep);
        if (sweep_is_cancelled(sweep) || !check_local_port(sm))
            return false;
        if (sweep->pending.count)
            continue;

        if (sm->agenda.polls_sms)
            election_mark_all_due(&sm->election);
        sm->agenda.polls_sms = false;
        election_poll(sweep, &sm->election);
        if (sweep_is_cancelled(sweep) || !role_elect(sm)) {
            snprintf(sweep->obstacle, sizeof sweep->obstacle,
                     "another SM is master, or about to be");
            return false;
        }
        if (sweep->draft->local.node && !sweep->pending.count && !sweep_is_cancelled(sweep) &&
            reconcile(sweep))
            return true;
        if (sweep->obstacle[0] || sweep_is_cancelled(sweep))
            break;
    }
    if (sweep_is_cancelled(sweep))
        return false;
    if (!sweep->obstacle[0])
        snprintf(sweep->obstacle, sizeof sweep->obstacle, "SMPs keep failing, such as those to %s",
                 port_name(sweep->draft, sweep->failed_ports.count ? sweep->failed_ports.items[0]
                                                                   : sweep->draft->local)
                     .text);
    if (log_limit_allows(&sm->obstacle_limit))
        log_error("the sweep did not finish, and will be repeated: %s", sweep->obstacle);
    sm->agenda.retry_at = clock_now() + SECOND;
    return false;
}

static void describe_costs(const struct sweep_report *report, char *text, size_t size)
{
    int length = snprintf(text, size, "%.1f ms (", clock_ms(report->duration));
    for (enum sweep_phase phase = 0; phase < PHASE_COUNT; phase++)
        length += snprintf(text + length, size - length, "%s%s %.1f", phase ? ", " : "",
                           sweep_phase_name(phase), clock_ms(report->phases[phase]));
    snprintf(text + length, size - length,
             "), %" PRIu64 " Gets, %" PRIu64 " Sets, %" PRIu64 " table blocks", report->gets,
             report->sets, report->lft_blocks);
}

static void announce(struct sm *sm)
{
    const struct map *map = sm->sweep.published;
    char costs[512];
    describe_costs(&sm->last_sweep, costs, sizeof costs);
    if (!sm->agenda.is_full) {
        journal_add(LEVEL_INFO, "reconciled", 0, 0, "in order after %s: %s", sm->last_sweep.cause,
                    costs);
        return;
    }
    struct map_counts counts = map_count(map);
    journal_add(LEVEL_SYSTEM, "subnet-up", 0, 0,
                "%s: %u switches, %u adapters, %u routers, %u LIDs, %u of %u links Active, %u "
                "ports left out; routed by %s; %s",
                sweep_options(&sm->sweep)->dry_run ? "dry run complete" : "SUBNET UP",
                counts.switches, counts.cas, counts.routers, counts.lids, counts.active_links,
                counts.links, counts.excluded_ports, map->routes->engine, costs);
}

static void judge_adopted_routes(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    struct error advice;
    if (sweep->has_adopted && !sweep_options(sweep)->once &&
        routes_are_unbalanced(&(struct reroute_request){.map = sweep->published}, &advice)) {
        snprintf(sm->balance_advice, sizeof sm->balance_advice, "%s", advice.text);
        journal_add(LEVEL_ERROR, "unbalanced", 0, 0, "%s", advice.text);
    }
    sweep->has_adopted = false;
}

bool sweeper_converge(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    struct smp_stats before, after;
    poller_read_stats(sweep->poller, &before);
    uint64_t generation = sweep->published ? sweep->published->generation : 0;
    int64_t began = sweep->phase_began = clock_now();
    sweep->next_progress = began + SECOND;
    sweep->smps_before = before.gets + before.sets;
    sweep->report = (struct sweep_report){0};
    sm->agenda.has_work = false;
    sm->agenda.retry_at = NEVER;

    bool is_in_order = run_rounds(sm);
    sm->has_tried |= !sweep_is_cancelled(sweep);
    if (!is_in_order)
        return false;

    sweep_enter_phase(sweep, PHASE_DISCOVER);
    poller_read_stats(sweep->poller, &after);
    sweep->report.duration = clock_now() - began;
    sweep->report.gets = after.gets - before.gets;
    sweep->report.sets = after.sets - before.sets;
    clock_gettime(CLOCK_REALTIME, &sweep->report.ended);
    memcpy(sweep->report.cause, sm->agenda.cause, sizeof sweep->report.cause);
    keys_guard_sm_info(sweep);
    if (sweep_options(sweep)->dry_run)
        dry_run_print(sweep, stdout);
    sm->subnet_up = true;
    sweep->is_first = false;
    if (sm->agenda.is_full || sweep->report.sets || sweep->published->generation != generation) {
        sm->last_sweep = sweep->report;
        sm->sweeps++;
        if (sm->agenda.is_full || sweep->report.sets)
            announce(sm);
        state_save_links_soon(sweep->state, sweep->published);
    }
    sm->agenda.is_full = sm->agenda.has_work = false;
    sm->agenda.cause[0] = '\0';
    status_publish(sm);
    if (!sweep_options(sweep)->once)
        routes_prepare_for_repair(sweep->published);
    judge_adopted_routes(sm);
    return true;
}

/* Schedules what is due, and returns when the next thing will be. */
static int64_t follow_agenda(struct sm *sm)
{
    struct agenda *agenda = &sm->agenda;
    struct sweep *sweep = &sm->sweep;
    const struct options *options = sweep_options(sweep);
    int64_t now = clock_now(), interval = options->sweep_interval * SECOND;
    if (now >= agenda->retry_at) {
        agenda->polls_sms = true;
        sweeper_schedule(sm, "a retry");
    }
    if (!sweep->draft->local.node)
        return agenda->retry_at;

    if (now >= agenda->light_sweep_at) {
        if (agenda->light_sweep_at) {
            survey_doubt_all(sweep, options->force_heavy_sweep ? READ_ALL : READ_IF_CHANGED);
            agenda->polls_sms = true;
            sweeper_schedule(sm, "a light sweep");
        }
        agenda->light_sweep_at = interval ? now + interval : NEVER;
        agenda->local_check_at = interval ? now + LOCAL_CHECK_INTERVAL : NEVER;
    }
    if (now >= agenda->local_check_at) {
        agenda->local_check_at = now + LOCAL_CHECK_INTERVAL;
        survey_doubt(sweep, sweep->draft->local, READ_IF_CHANGED);
        sweeper_schedule(sm, "a look at the local port");
    }
    if (now >= holds_next_due(sweep->holds)) {
        holds_release_due(sweep);
        sweeper_schedule(sm, "the end of a hold");
    }
    if (keys_can_be_set_now(sweep)) {
        sweep_touch_all(sweep);
        sweeper_schedule(sm, "the saving of the M_Key");
    }
    if (now >= sweep->settle_at) {
        sweep->settle_at = NEVER;
        sweep->goal = MAX(sweep->goal, GOAL_SETTLE);
        sweeper_schedule(sm, "the hold-down");
    }

    int64_t times[] = {agenda->retry_at,
                       agenda->light_sweep_at,
                       agenda->local_check_at,
                       agenda->deferred_at,
                       sweep->settle_at,
                       holds_next_due(sweep->holds),
                       agenda->has_suspicion ? agenda->suspicion_at : NEVER};
    int64_t next = NEVER;
    for (size_t i = 0; i < ARRAY_SIZE(times); i++)
        next = MIN(next, times[i]);
    return next;
}

/* Trees that are written now would be out of date at once, and would delay the answers. */
static bool sa_is_busy(const struct sm *sm)
{
    struct pipeline_stats stats;
    pipeline_read_stats(sm->pipeline, &stats);
    return stats.sa_queued > BUSY_SA_QUEUE;
}

static bool schedule_reregistrations(struct sm *sm)
{
    struct guid_table *ports = NULL;
    sa_take_reregistrations(sm->sweep.sa, &ports);
    uint64_t guid, unused;
    for (size_t cursor = 0; guid_table_next(ports, &cursor, &guid, &unused);) {
        struct port_ref ref = map_find_port(sm->sweep.draft, guid);
        if (!ref.node)
            continue;
        port_work(&sm->sweep, ref)->introduced = false;
        sweep_touch(&sm->sweep, ref.node);
        sweeper_schedule(sm, "new parameters of multicast groups");
    }
    shared_unref(ports);
    return sm->agenda.has_work;
}

/* Writes the SA's changes with no survey, and returns when to come again. */
static int64_t follow_registries(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    /* A sweep that is to be repeated writes them itself. */
    if (!sm->registries_changed || sweep->role != SM_MASTER || sweep->is_first ||
        sweep->topology_changed || sweep->touched.count || sweep->suspects.count)
        return NEVER;
    if (schedule_reregistrations(sm))
        return 0;
    if (clock_now() < sm->agenda.registries_at)
        return sm->agenda.registries_at;
    if (sa_is_busy(sm) && sm->agenda.batches_put_off++ < MOST_BATCHES_PUT_OFF)
        return sm->agenda.registries_at = clock_now() + BATCH_INTERVAL;
    sm->agenda.batches_put_off = 0;
    sm->registries_changed = false;
    sweep_begin_round(sweep);
    if (multicast_reconcile(sweep) && alias_guids_reconcile(sweep))
        sweep_publish(sweep);
    else
        sweeper_schedule(sm, "a failed write of multicast tables or alias GUIDs");
    sm->agenda.registries_at = clock_now() + BATCH_INTERVAL;
    return 0;
}

/* Does what there is to do now, and returns when to come again. */
static int64_t take_turn(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    news_read(sm);
    copying_follow_store(sm);
    orders_carry_out(sm);
    if (sweep->role == SM_NOT_ACTIVE || (sm->has_tried && sweep_options(sweep)->once))
        return NEVER;
    if (sweep->role == SM_STANDBY && sweep->draft->local.node) {
        int64_t next = standby_turn(sm);
        return sweep->role == SM_STANDBY ? next : 0;
    }
    int64_t next = follow_agenda(sm);
    if (!sm->agenda.has_work) {
        int64_t batch = follow_registries(sm);
        return MIN(next, batch);
    }
    sweeper_converge(sm);
    return 0;
}

void sweeper_run(void *context)
{
    struct sm *sm = context;
    role_begin(sm);
    while (!sm->has_begun && !sm->sweep.stopping)
        wakeup_wait(&sm->wakeup, NEVER);
    while (!sm->sweep.stopping) {
        thread_busy("sweeping");
        int64_t next = take_turn(sm);
        copying_tell_peers(sm);
        status_publish(sm);
        thread_idle();
        if (!sweep_is_cancelled(&sm->sweep))
            wakeup_wait(&sm->wakeup, next);
    }
    orders_carry_out(sm);
}
