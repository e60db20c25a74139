/* One round of the reconciler. A cold start, a repair, a reload and a takeover all come here. */
#include "core/sweep/holds.h"
#include "core/sweep/keys.h"
#include "core/sweep/reconcile/congestion.h"
#include "core/sweep/reconcile/dry_run.h"
#include "core/sweep/reconcile/port_settings.h"
#include "core/sweep/reconcile/steps.h"
#include "sa/sa.h"

static void forgive_touched(struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep)
        for (unsigned number = 0; number <= node->port_count; number++)
            node_work(sweep, node->id)->ports[number].set_strikes = 0;
    holds_forgive(sweep);
    sweep_clear_touched(sweep);
}

static bool serve_hosts(struct sweep *sweep)
{
    sa_start_serving(sweep->sa);
    dispatcher_hold_sa(sweep->identity->pipeline->dispatcher, false);
    return multicast_reconcile(sweep) && alias_guids_reconcile(sweep);
}

static void congestion_reconcile(struct sweep *sweep)
{
    port_list written = {0};
    FOR_EACH_TOUCHED(node, sweep)
        FOR_EACH_ENDPORT(number, node)
            if (port_work(sweep, port_ref(node->id, number))->written)
                VECTOR_PUSH(&written, port_ref(node->id, number));
    congestion_configure(sweep->congestion, sweep->draft, sweep->is_first, written.items,
                         written.count);
    VECTOR_FREE(&written);
    while (sweep_options(sweep)->once && congestion_is_busy(sweep->congestion) &&
           !sweep_is_cancelled(sweep))
        wakeup_wait(&sweep->wakeup, clock_now() + SECOND);
    for (struct port_ref ref; congestion_take_differing(sweep->congestion, &ref);)
        dry_run_note_congestion(sweep, ref);
}

bool reconcile(struct sweep *sweep)
{
    holds_apply(sweep);
    sweep->may_change_keys = keys_record(sweep);

    sweep_enter_phase(sweep, PHASE_PARTITIONS);
    sa_expect_policy(sweep->sa, sweep->policy);
    if (!links_isolate(sweep) || !partitions_reconcile(sweep))
        return false;
    sweep_enter_phase(sweep, PHASE_LIDS);
    if (!lids_reconcile(sweep) || !tables_reconcile(sweep))
        return false;

    /* A host asks the SA at the instant that it turns Active, so the SA must know it by then. */
    sweep_publish(sweep);
    /* In a dry run the SA stays off, or it would report to hosts and overwrite its database. */
    if (!sweep_options(sweep)->dry_run && !serve_hosts(sweep))
        return false;

    sweep_enter_phase(sweep, PHASE_LINKS);
    bool is_complete = links_reconcile(sweep);
    if (is_complete) {
        congestion_reconcile(sweep);
        port_settings_review(sweep);
        forgive_touched(sweep);
    }
    if (!sweep_is_cancelled(sweep))
        sweep_publish(sweep);
    return is_complete;
}
