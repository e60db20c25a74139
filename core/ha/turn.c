#include "core/ha/turn.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/thread.h"
#include "core/ha/candidate.h"
#include "core/ha/copying.h"
#include "core/ha/job_orders.h"
#include "core/ha/master.h"
#include "core/ha/orders.h"
#include "core/ha/standby.h"
#include "core/ha/state_machine.h"
#include "core/ha/status.h"

#define LOCAL_RETRY (SECOND / 2)
#define SHORTEST_STALL_PATIENCE (10 * SECOND)

/* A stall of the SM's own adapter changes nothing, until a standby would have taken over. */
static bool has_been_silent_too_long(struct sm *sm)
{
    const struct options *options = sm_options(sm);
    int64_t takeover =
        MILLISECOND * options->sminfo_polling_timeout * options->polling_retry_number;
    if (!sm->local_silent_since)
        sm->local_silent_since = clock_now();
    return !sm->subnet->draft->local.node || sm->role == ROLE_DISCOVERING ||
           sm_is_due(sm, sm->local_silent_since + MAX(takeover, SHORTEST_STALL_PATIENCE));
}

static void watch_local_port(struct sm *sm)
{
    enum local_port port = discovery_local_port(sm_discovery(sm));
    if (port != LOCAL_SILENT)
        sm->local_silent_since = 0;
    if (port == LOCAL_UP && sm->local_fault[0]) {
        sm->local_fault[0] = '\0';
        journal_add(LEVEL_INFO, "local-up", 0, 0, "the SM's own port is up again");
    }
    if (port == LOCAL_DOWN && sm_is_due(sm, sm->local_check_at)) {
        sm->local_check_at = clock_now() + LOCAL_RETRY;
        discovery_read(sm_discovery(sm), sm->subnet->draft->local, READ_PORTS, PRIORITY_REPAIR);
    }
    if (sm->local_fault[0] ||
        !(port == LOCAL_DOWN || (port == LOCAL_SILENT && has_been_silent_too_long(sm))))
        return;
    snprintf(sm->local_fault, sizeof sm->local_fault, "the SM's own port, %s, %s",
             sm->transport->name,
             port == LOCAL_DOWN ? "has no link; check its cable"
                                : "does not answer; it may hold another M_Key");
    journal_add(LEVEL_ERROR, "local-down", 0, 0, "%s", sm->local_fault);
    sm->has_tried = sm->has_seen_own_port = true;
    sm->identity.is_hidden = true;
    /* The master's silence counts only while we can listen. */
    sm->standby.silent_since = 0;
    state_machine_handle(sm, SM_PORT_DOWN);
}

static enum permission play_role(struct sm *sm, const struct observation *observation)
{
    switch (sm->role) {
    case ROLE_MASTER:
        return master_turn(sm, observation);
    case ROLE_HANDING_OVER:
        master_await_handover_reply(sm);
        break;
    case ROLE_DISCOVERING:
        candidate_turn(sm);
        break;
    case ROLE_STANDBY:
        standby_turn(sm, &observation->changes);
        break;
    case ROLE_NOT_ACTIVE:
        break;
    }
    return MAY_WRITE_NOTHING;
}

/* True if other SMs may have come, gone or moved. */
static bool sweep(struct sm *sm)
{
    const struct observation *observation = sweeper_observe(sm->sweeper, &sm->next_turn);
    bool has_read_ports = observation->changes.read.count || observation->changes.reset.count;
    election_follow(&sm->election, &observation->changes);
    watch_local_port(sm);
    if (sweeper_restore_stage(sm->sweeper) == RESTORE_STALE) {
        state_machine_handle(sm, SM_STALE_MAP);
        return false;
    }
    enum permission permission = play_role(sm, observation);
    /* A standby asks again soon enough, and must look at a silent master's port at once. */
    election_ask_due(&sm->election, sm->role == ROLE_STANDBY);
    sweeper_reconcile(sm->sweeper, permission, &sm->next_turn);
    port_orders_enforce(sm, permission);
    return has_read_ports && sm->election.peers.count;
}

static void take_turn(struct sm *sm)
{
    sm->next_turn = NEVER;
    if (!sm->master.successor)
        sm->identity.master_priority = sm_options(sm)->master_sm_priority;
    state_machine_take_events(sm);
    copying_follow_store(sm);
    job_orders_follow(sm);
    bool is_idle =
        !sm->has_begun || sm->role == ROLE_NOT_ACTIVE || (sm->has_tried && sm_options(sm)->once);
    bool peers_have_changed = !is_idle && sweep(sm);
    if (is_idle) {
        subnet_take_facts(sm->subnet);
        subnet_flush(sm->subnet);
    }
    orders_advance(sm);
    copying_follow_sweeper(sm);
    if (status_publish(sm) || peers_have_changed)
        copying_tell_peers(sm);
    orders_answer(sm);
}

void turns_run(void *context)
{
    struct sm *sm = context;
    sweeper_enter_thread(sm->sweeper);
    copying_restore_saved_map(sm);
    while (!sm->is_stopping) {
        thread_busy("sweeping");
        take_turn(sm);
        thread_idle();
        wakeup_wait(&sm->wakeup, sm->next_turn);
    }
    orders_advance(sm);
    orders_answer(sm);
    port_orders_destroy(sm);
    policy_watch_destroy(&sm->policy_watch);
    client_close(sm->subnet, &sm->successor.reads);
    election_destroy(&sm->election);
    sweeper_stop(sm->sweeper);
}
