/* Sending the sweeper's SMPs, waiting for them, and noting which ports failed. */
#include <inttypes.h>

#include "core/base/log.h"
#include "core/base/thread.h"
#include "core/sweep/reconcile/dry_run.h"
#include "core/sweep/survey/paths.h"

/* So many silent switches at once point to a broken path, which only a new survey can mend. */
enum { SILENT_SWITCHES_TO_INTERRUPT = 8 };

#define PROGRESS_INTERVAL (2 * SECOND)

const char *sweep_phase_name(enum sweep_phase phase)
{
    static const char *const names[PHASE_COUNT] = {"discover", "partitions", "LIDs",
                                                   "route",    "tables",     "links"};
    return names[phase];
}

void sweep_enter_phase(struct sweep *sweep, enum sweep_phase phase)
{
    int64_t now = clock_now();
    sweep->report.phases[sweep->phase] += now - sweep->phase_began;
    sweep->phase = phase;
    sweep->phase_began = now;
    thread_busy(phase == PHASE_ROUTE ? "routing" : "sweeping");
}

static void show_progress(struct sweep *sweep)
{
    if (!sweep->is_first || clock_now() < sweep->next_progress)
        return;
    struct smp_stats smps;
    poller_read_stats(sweep->poller, &smps);
    log_info("first sweep, phase %s: %zu nodes found, %" PRIu64 " SMPs sent",
             sweep_phase_name(sweep->phase), guid_table_count(sweep->draft->node_guids),
             smps.gets + smps.sets - sweep->smps_before);
    sweep->next_progress = clock_now() + PROGRESS_INTERVAL;
}

struct query *sweep_query(struct sweep *sweep, const struct receiver *receiver,
                          struct port_ref about, uint32_t modifier)
{
    struct visit *visit = &node_work(sweep, about.node)->visit;
    struct node *node = draft_edit_node(sweep->draft, about.node);
    if (visit->node != node)
        visit->node = node;
    struct query *query = exchange_query(sweep->exchange, receiver, visit, about, modifier);
    path_to(sweep, about, &query->smp.path);
    query->smp.m_key = node->ports[node_endport(node, about.port)].m_key;
    return query;
}

bool sweep_take_facts(struct sweep *sweep, fact_handler *handle, void *context)
{
    exchange_flush(sweep->exchange);
    if (sweep_is_cancelled(sweep) && !sweep->has_shut_poller)
        poller_shut(sweep->poller, sweep->has_shut_poller = true);
    thread_busy("sweeping");
    show_progress(sweep);

    bool is_busy = exchange_outstanding(sweep->exchange) > 0, took_any = false;
    for (struct query *fact; (fact = exchange_take_fact(sweep->exchange)); took_any = true) {
        handle(sweep, fact, context);
        if (fact->failed && fact->receiver->forget)
            VECTOR_PUSH(&sweep->failed_queries, fact);
        else
            exchange_release(fact);
    }
    if (!is_busy && sweep->has_shut_poller)
        poller_shut(sweep->poller, sweep->has_shut_poller = false);
    if (is_busy && !took_any)
        wakeup_wait(&sweep->wakeup, clock_now() + SECOND / 4);
    return is_busy || took_any;
}

void sweep_postpone(struct sweep *sweep, struct port_ref ref)
{
    if (!port_work(sweep, ref)->failed)
        VECTOR_PUSH(&sweep->failed_ports, ref);
    port_work(sweep, ref)->failed = true;
}

void sweep_blame(struct sweep *sweep, struct port_ref ref)
{
    /* It may be postponed already: a timeout abandons the SMPs that waited behind it. */
    sweep_postpone(sweep, ref);
    if (!port_work(sweep, ref)->is_blamed)
        VECTOR_PUSH(&sweep->suspects, ref);
    port_work(sweep, ref)->is_blamed = true;
}

static void note_failure(struct sweep *sweep, const struct query *fact, void *unused)
{
    (void)unused;
    /* A refusal concerns one port; silence concerns the whole switch. */
    struct port_ref culprit = fact->about;
    bool is_switch = node_work(sweep, culprit.node)->is_switch;
    if (is_switch && fact->smp.outcome >= SMP_TIMED_OUT)
        culprit.port = 0;
    if (fact->smp.outcome == SMP_ABANDONED) {
        sweep_postpone(sweep, culprit);
        return;
    }
    log_verbose("a %s of %s failed at node 0x%016" PRIx64 " port %u: %s (status 0x%04x)",
                fact->smp.is_set || fact->checks_set ? "Set" : "Get", fact->receiver->name,
                map_node(sweep->draft, culprit.node)->guid, (unsigned)fact->about.port,
                fact->smp.outcome == SMP_TIMED_OUT ? "no answer" : "refused", fact->smp.status);
    port_work(sweep, culprit)->was_refused |= fact->checks_set;
    size_t suspects_before = sweep->suspects.count;
    sweep_blame(sweep, culprit);
    if (!is_switch || fact->smp.outcome != SMP_TIMED_OUT)
        return;
    sweep->switches_timed_out += sweep->suspects.count > suspects_before;
    if (!sweep->is_interrupted && (sweep->switches_timed_out >= SILENT_SWITCHES_TO_INTERRUPT ||
                                   sweep->identity->inbox->has_port_news)) {
        sweep->is_interrupted = true;
        poller_abandon(sweep->poller, false);
    }
}

static bool has_failed(const struct sweep *sweep, struct port_ref ref)
{
    const struct node_work *work = node_work(sweep, ref.node);
    return work->ports[0].failed || work->ports[ref.port].failed;
}

bool sweep_may_write(const struct sweep *sweep, struct port_ref ref)
{
    const struct port *ports = map_node(sweep->draft, ref.node)->ports;
    return !has_failed(sweep, ref) && !exclusion_bars_writes(ports[0].exclusion) &&
           !exclusion_bars_writes(ports[ref.port].exclusion);
}

void sweep_stream(struct sweep *sweep, const struct planned_smp *smp)
{
    if (smp->is_set && sweep_options(sweep)->dry_run) {
        dry_run_note(sweep, smp);
        return;
    }
    if (exchange_outstanding(sweep->exchange) >= EXCHANGE_BACKLOG)
        while (exchange_outstanding(sweep->exchange) > EXCHANGE_BACKLOG / 2)
            sweep_take_facts(sweep, note_failure, NULL);

    struct query *query = sweep_query(sweep, smp->receiver, smp->about, smp->modifier);
    if (smp->is_set)
        query_make_set(query, smp->data, sizeof smp->data);
    if (sweep->is_interrupted || sweep_is_cancelled(sweep) || has_failed(sweep, smp->about))
        exchange_abandon(sweep->exchange, query);
    else
        exchange_send(sweep->exchange, query);
}

void sweep_get(struct sweep *sweep, const struct receiver *receiver, struct port_ref about,
               uint32_t modifier)
{
    VECTOR_PUSH(&sweep->plan,
                (struct planned_smp){.receiver = receiver, .about = about, .modifier = modifier});
}

void sweep_set(struct sweep *sweep, const struct receiver *receiver, struct port_ref about,
               uint32_t modifier, const void *data, size_t size)
{
    sweep_get(sweep, receiver, about, modifier);
    struct planned_smp *smp = &sweep->plan.items[sweep->plan.count - 1];
    smp->is_set = true;
    memcpy(smp->data, data, size);
}

bool sweep_commit(struct sweep *sweep)
{
    VECTOR_FOR_EACH(smp, &sweep->plan)
        sweep_stream(sweep, smp);
    VECTOR_FREE(&sweep->plan);
    while (sweep_take_facts(sweep, note_failure, NULL))
        continue;

    VECTOR_FOR_EACH(failed, &sweep->failed_queries) {
        (*failed)->receiver->forget(*failed);
        exchange_release(*failed);
    }
    VECTOR_FREE(&sweep->failed_queries);
    return sweep->failed_ports.count == 0 && !sweep_is_cancelled(sweep);
}

void sweep_begin_round(struct sweep *sweep)
{
    VECTOR_FOR_EACH(ref, &sweep->failed_ports)
        port_work(sweep, *ref)->failed = port_work(sweep, *ref)->is_blamed = false;
    sweep->failed_ports.count = 0;
    sweep->switches_timed_out = 0;
    sweep->is_interrupted = sweep->lost_a_link = false;
}
