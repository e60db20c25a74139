#include "core/sweep/sweeper.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/text.h"
#include "core/sweep/dry_run.h"
#include "core/sweep/keys.h"
#include "core/sweep/ports/congestion.h"
#include "core/sweep/ports/pkeys.h"
#include "core/sweep/state.h"
#include "core/sweep/term.h"
#include "core/sweep/triggers.h"
#include "sa/sa.h"

/* Each publication makes the next edit of a node copy it, so a long sweep does so only this often.
 */
#define PUBLISH_INTERVAL SECOND

struct sweeper {
    struct subnet subnet;
    struct wakeup *wakeup;
    struct holds *holds;
    struct congestion *congestion;
    struct routing_jobs abandoned;
    struct sweep_meter meter;
    atomic_bool has_sa_changes;

    /* These begin again with the draft. */
    struct discovery *discovery;
    struct observation observation;
    struct restore *restore;

    /* And these with each term. */
    struct term *term;
    struct triggers *triggers;
    bool subnet_up;
    int64_t publish_at;
};

struct sweeper *sweeper_new(struct identity *identity, struct sa *sa, const struct policy *policy,
                            struct wakeup *wakeup)
{
    const struct options *options = &policy->options;
    struct sweeper *sweeper = NEW(struct sweeper);
    sweeper->wakeup = wakeup;
    sweeper->subnet = (struct subnet){
        .identity = identity,
        .exchange = exchange_new(identity->pipeline, all_receivers, wakeup),
        .sa = sa,
        .state = state_open(options->cache_dir, options->dry_run, wakeup),
        .dry_run = options->dry_run ? dry_run_new() : NULL,
    };
    subnet_init(&sweeper->subnet, policy);
    sweeper->holds = holds_new(&sweeper->subnet);
    sweeper->congestion = congestion_new(identity, wakeup);
    sweeper_start_over(sweeper, "the start");
    return sweeper;
}

void sweeper_enter_thread(struct sweeper *sweeper)
{
    sweeper->subnet.sweeper = pthread_self();
}

static void forget_fabric(struct sweeper *sweeper)
{
    sweeper_end_term(sweeper);
    discovery_free(sweeper->discovery);
    sweeper->discovery = NULL;
    changes_free(&sweeper->observation.changes);
    sweeper->observation = (struct observation){0};
    subnet_forget(&sweeper->subnet);
}

void sweeper_stop(struct sweeper *sweeper)
{
    forget_fabric(sweeper);
    subnet_flush(&sweeper->subnet);
    routing_jobs_reap(&sweeper->abandoned, true);
}

void sweeper_free(struct sweeper *sweeper)
{
    sweeper_enter_thread(sweeper);
    holds_free(sweeper->holds);
    congestion_free(sweeper->congestion);
    subnet_destroy(&sweeper->subnet);
    exchange_free(sweeper->subnet.exchange);
    state_close(sweeper->subnet.state);
    dry_run_free(sweeper->subnet.dry_run);
    free(sweeper);
}

struct subnet *sweeper_subnet(struct sweeper *sweeper)
{
    return &sweeper->subnet;
}

struct discovery *sweeper_discovery(struct sweeper *sweeper)
{
    return sweeper->discovery;
}

struct holds *sweeper_holds(struct sweeper *sweeper)
{
    return sweeper->holds;
}

void sweeper_start_over(struct sweeper *sweeper, const char *cause)
{
    forget_fabric(sweeper);
    sweeper->discovery = discovery_new(&sweeper->subnet);
    sweeper->meter.is_running = false;
    sweep_meter_begin(&sweeper->meter, &sweeper->subnet, false, cause);
    sweeper->meter.is_full = true;
}

void sweeper_restore(struct sweeper *sweeper, const struct map *map, bool is_at_rest)
{
    if (restore_is_possible(&sweeper->subnet, map))
        sweeper->restore = restore_new(&sweeper->subnet, sweeper->discovery, map, is_at_rest);
}

enum restore_stage sweeper_restore_stage(const struct sweeper *sweeper)
{
    return restore_stage(sweeper->restore);
}

static void end_restore(struct sweeper *sweeper)
{
    restore_free(sweeper->restore);
    sweeper->restore = NULL;
}

void sweeper_begin_term(struct sweeper *sweeper)
{
    if (sweeper->term)
        return;
    sweeper->term =
        term_begin(&sweeper->subnet, sweeper->discovery, sweeper->holds, sweeper->congestion,
                   &sweeper->abandoned, sweeper->restore, sweeper->wakeup);
    sweeper->triggers = triggers_new(&sweeper->subnet, sweeper->discovery, sweeper->holds,
                                     sweeper->term->virtual_ports, &sweeper->meter);
}

void sweeper_end_term(struct sweeper *sweeper)
{
    end_restore(sweeper);
    if (!sweeper->term)
        return;
    triggers_free(sweeper->triggers);
    term_end(sweeper->term);
    discovery_allow_sets(sweeper->discovery, false);
    sweeper->triggers = NULL;
    sweeper->term = NULL;
    sweeper->subnet_up = false;
}

/* Observing. */

static void name_node(struct subnet *subnet, const struct node *node)
{
    const char *name = policy_node_name(subnet->policy, node->guid);
    char description[DESCRIPTION_SIZE + 1];
    text_sanitize(description, name ? (const void *)name : node->raw_description, DESCRIPTION_SIZE);
    if (strcmp(description, node->description) != 0)
        strcpy(draft_edit_node(subnet->draft, node->id)->description, description);
}

static void name_nodes(struct subnet *subnet, const port_list *ports)
{
    VECTOR_FOR_EACH(ref, ports)
        if (subnet_port(subnet, *ref) && subnet_port(subnet, *ref)->guid)
            name_node(subnet, map_node(subnet->draft, ref->node));
}

static void take_events(struct sweeper *sweeper)
{
    struct subnet *subnet = &sweeper->subnet;
    event_list events = event_queue_take(subnet->identity->events);
    VECTOR_FOR_EACH(event, &events) {
        if (event->kind != EVENT_ADAPTER_RESET) {
            if (sweeper->triggers && !subnet_options(subnet)->once)
                triggers_take_event(sweeper->triggers, event);
        } else if (subnet->draft->local.node) {
            /* The port has lost its LID, so no trap about it can arrive. */
            sweeper_note_cause(sweeper, "the return of the local device");
            discovery_note_trap(sweeper->discovery, subnet->draft->local);
            discovery_read(sweeper->discovery, subnet->draft->local, READ_PORTS, PRIORITY_REPAIR);
        }
    }
    VECTOR_FREE(&events);
}

const struct observation *sweeper_observe(struct sweeper *sweeper, int64_t *next)
{
    struct subnet *subnet = &sweeper->subnet;
    struct observation *observation = &sweeper->observation;
    subnet_take_facts(subnet);
    take_events(sweeper);
    observation->is_light_sweep = sweeper->triggers && triggers_advance(sweeper->triggers, next);
    int64_t due = discovery_advance(sweeper->discovery);
    *next = MIN(*next, due);

    changes_free(&observation->changes);
    observation->changes = discovery_take_changes(sweeper->discovery);
    name_nodes(subnet, &observation->changes.reset);
    name_nodes(subnet, &observation->changes.read);
    if (sweeper->restore)
        restore_check(sweeper->restore, &observation->changes);
    if (sweeper->term)
        term_take_changes(sweeper->term, &observation->changes);
    if (discovery_local_port(sweeper->discovery) == LOCAL_UP)
        keys_guard_sm_info(subnet);
    return observation;
}

/* Reconciling. */

static enum sweep_phase present_phase(struct sweeper *sweeper)
{
    static const enum sweep_phase phases[] = {[WORKS_ON_NOTHING] = PHASE_DISCOVER,
                                              [WORKS_ON_PKEYS] = PHASE_PARTITIONS,
                                              [WORKS_ON_LIDS] = PHASE_LIDS,
                                              [WORKS_ON_LINKS] = PHASE_LINKS};
    if (!sweeper->term)
        return PHASE_DISCOVER;
    struct tables_status tables = tables_status(sweeper->term->tables);
    return tables.is_routing   ? PHASE_ROUTE
           : tables.is_writing ? PHASE_TABLES
                               : phases[bring_up_work(sweeper->term->bring_up)];
}

static bool has_own_lid(const struct subnet *subnet)
{
    return subnet->draft->local.node && subnet_port(subnet, subnet->draft->local)->lid;
}

/* A first sweep includes multicast, and one that ends the process includes congestion control. */
static bool sweep_has_ended(struct sweeper *sweeper)
{
    struct subnet *subnet = &sweeper->subnet;
    return sweeper_is_done(sweeper, SWEEP_WHOLE) && has_own_lid(subnet) &&
           (sweeper->subnet_up || term_multicast_is_done(sweeper->term)) &&
           !(subnet_options(subnet)->once && congestion_is_busy(sweeper->congestion));
}

static void end_sweep(struct sweeper *sweeper)
{
    struct subnet *subnet = &sweeper->subnet;
    subnet_publish(subnet);
    if (subnet->dry_run) {
        for (struct port_ref ref; congestion_take_differing(sweeper->congestion, &ref);)
            dry_run_note_congestion(subnet->dry_run, ref);
        dry_run_print(subnet->dry_run, subnet->draft, stdout);
    }
    sweeper->subnet_up = true;
    if (sweep_meter_end(&sweeper->meter, subnet))
        state_save_links_soon(subnet->state, subnet->published);
}

static void publish_if_due(struct sweeper *sweeper, int64_t *next)
{
    if (!sweeper->subnet_up)
        return;
    if (!sweeper->publish_at)
        sweeper->publish_at = clock_now() + PUBLISH_INTERVAL;
    if (clock_now() < sweeper->publish_at &&
        (sweeper->meter.is_running || !term_multicast_is_done(sweeper->term))) {
        *next = MIN(*next, sweeper->publish_at);
        return;
    }
    subnet_publish(&sweeper->subnet);
    sweeper->publish_at = 0;
}

static void advance_term(struct sweeper *sweeper, enum permission permission, int64_t *next)
{
    struct subnet *subnet = &sweeper->subnet;
    struct term *term = sweeper->term;
    if (subnet->state->keys_are_postponed && state_keys_are_saved(subnet->state)) {
        subnet->state->keys_are_postponed = false;
        sweeper_note_cause(sweeper, "the saving of the M_Key");
        bring_up_review_all(term->bring_up);
    }
    term->has_sa_changes |= atomic_exchange(&sweeper->has_sa_changes, false);
    if (!sweeper->meter.is_running && !sweeper_is_done(sweeper, SWEEP_WHOLE))
        sweep_meter_begin(&sweeper->meter, subnet, true,
                          tables_status(term->tables).is_due_to_settle ? "the hold-down"
                                                                       : "a retry");
    term_advance(term, permission, next);
    if (sweeper->restore && !term->restore) {
        sweeper->subnet_up = restore_trusts_tables(sweeper->restore);
        end_restore(sweeper);
    }
    if (!sweeper->meter.is_running && !sweeper_is_done(sweeper, SWEEP_WHOLE))
        sweep_meter_begin(&sweeper->meter, subnet, true, "a retry");
    if (permission == MAY_WRITE_ALL && sweeper->meter.is_running && sweep_has_ended(sweeper))
        end_sweep(sweeper);
    publish_if_due(sweeper, next);
}

void sweeper_reconcile(struct sweeper *sweeper, enum permission permission, int64_t *next)
{
    struct subnet *subnet = &sweeper->subnet;
    discovery_allow_sets(sweeper->discovery,
                         sweeper->term && permission != MAY_WRITE_NOTHING && !subnet->dry_run);
    if (sweeper->term)
        advance_term(sweeper, permission, next);
    if (discovery_has_new_requests(sweeper->discovery))
        *next = 0;
    if (sweeper->meter.is_running)
        sweep_meter_enter(&sweeper->meter, subnet, present_phase(sweeper),
                          !sweeper->subnet_up && subnet->identity->state != SM_STANDBY &&
                              discovery_local_port(sweeper->discovery) == LOCAL_UP);
    subnet_flush(subnet);
    routing_jobs_reap(&sweeper->abandoned, false);
}

/* Orders. */

void sweeper_note_sa_changes(struct sweeper *sweeper)
{
    sweeper->has_sa_changes = true;
    wakeup_signal(sweeper->wakeup);
}

void sweeper_note_cause(struct sweeper *sweeper, const char *cause)
{
    sweep_meter_begin(&sweeper->meter, &sweeper->subnet, false, cause);
}

static void review_partitions(struct sweeper *sweeper, const struct policy *before)
{
    port_list changed = {0};
    pkeys_list_changed(&sweeper->subnet, before, &changed);
    VECTOR_FOR_EACH(ref, &changed)
        bring_up_review(sweeper->term->bring_up, *ref);
    VECTOR_FREE(&changed);
}

void sweeper_set_policy(struct sweeper *sweeper, const struct policy *policy, bool only_partitions)
{
    struct subnet *subnet = &sweeper->subnet;
    struct term *term = sweeper->term;
    const struct policy *before = shared_ref(subnet->policy);
    subnet_set_policy(subnet, policy);
    if (term)
        sa_expect_policy(subnet->sa, policy);
    if (!only_partitions)
        FOR_EACH_NODE(node, subnet->draft)
            name_node(subnet, node);
    if (term && only_partitions) {
        review_partitions(sweeper, before);
    } else if (term) {
        term->has_new_policy = true;
        triggers_restart_clock(sweeper->triggers);
        bring_up_review_all(term->bring_up);
        tables_note_growth(term->tables);
        /* A named engine may read files, and whether they changed shows only in its result. */
        if (before->options.routing_engine.count || policy->options.routing_engine.count)
            tables_rebalance(term->tables, false);
    }
    shared_unref(before);
}

void sweeper_set_jobs(struct sweeper *sweeper, const struct jobs *jobs)
{
    shared_ref(jobs);
    shared_unref(sweeper->subnet.jobs);
    sweeper->subnet.jobs = jobs;
    if (sweeper->term)
        tables_note_jobs(sweeper->term->tables);
}

void sweeper_read_all(struct sweeper *sweeper)
{
    if (!sweeper->term)
        return;
    sweeper_note_cause(sweeper, "a request");
    sweeper->meter.is_full = true;
    discovery_read_all(sweeper->discovery, READ_ALL, PRIORITY_BACKGROUND);
    virtual_ports_read_all(sweeper->term->virtual_ports);
}

void sweeper_rebalance(struct sweeper *sweeper, bool force)
{
    if (sweeper->term)
        tables_rebalance(sweeper->term->tables, force);
}

void sweeper_settle(struct sweeper *sweeper)
{
    if (sweeper->term)
        tables_settle(sweeper->term->tables, 0);
}

bool sweeper_is_done(struct sweeper *sweeper, unsigned parts)
{
    struct term *term = sweeper->term;
    if (!term)
        return true;
    return (!(parts & SWEEP_DISCOVERY) ||
            (discovery_is_done(sweeper->discovery, PRIORITY_BACKGROUND) && !term->audit)) &&
           (!(parts & SWEEP_PORTS) ||
            (bring_up_is_done(term->bring_up) && virtual_ports_are_done(term->virtual_ports))) &&
           (!(parts & SWEEP_STEERING) || tables_are_steered(term->tables)) &&
           (!(parts & SWEEP_BALANCE) || tables_are_done(term->tables)) &&
           (!(parts & SWEEP_UPDATE) ||
            (tables_are_updated(term->tables) && clock_now() < holds_next_due(sweeper->holds)));
}

bool sweeper_is_auditing(const struct sweeper *sweeper)
{
    return sweeper->term && sweeper->term->audit;
}

struct sweeper_status sweeper_status(const struct sweeper *sweeper)
{
    const struct subnet *subnet = &sweeper->subnet;
    struct sweeper_status status = {
        sweeper->subnet_up, subnet->state->keys_are_postponed, "", "", "", "", &sweeper->meter, ""};
    if (!sweeper->term)
        return status;
    struct tables_status tables = tables_status(sweeper->term->tables);
    const struct port *own = subnet_port(subnet, subnet->draft->local);
    status.obstacle = own && !own->lid && own->agent_faults & AGENT_REFUSES_SETTINGS
                          ? "the SM's own port does not take its settings"
                          : tables.obstacle;
    status.refusal = tables.refusal;
    status.advice = tables.advice;
    status.adaptive_routing = tables.adaptive_routing;
    status.pkey_shortage = bring_up_pkey_shortage(sweeper->term->bring_up);
    return status;
}
