#include "core/ha/candidate.h"

#include "core/ha/planes.h"
#include "core/ha/standby.h"
#include "core/ha/state_machine.h"
#include "core/ha/successor.h"
#include "core/wire/field.h"

#define UNDECIDED_PEER_INTERVAL (SECOND / 16)
#define UNDECIDED_PEER_PATIENCE (2 * SECOND)
/* A master may be behind a device that is late, but one slow device must not hold up the rest. */
#define LATE_DEVICE_PATIENCE (3 * SECOND)

bool candidate_has_seen_fabric(struct sm *sm)
{
    struct discovery *discovery = sm_discovery(sm);
    enum restore_stage stage = sweeper_restore_stage(sm->sweeper);
    if (stage && stage < RESTORE_CONFIRMED)
        return false;
    /* A map that is confirmed shows where the SMs are, and the way to each is read as a repair. */
    if (stage ? discovery_is_done(discovery, PRIORITY_REPAIR)
              : discovery_is_done(discovery, PRIORITY_BRING_UP))
        return true;
    if (!discovery_is_quiet(discovery, PRIORITY_BRING_UP))
        return false;
    if (!sm->candidate.late_since)
        sm->candidate.late_since = clock_now();
    return sm_is_due(sm, sm->candidate.late_since + LATE_DEVICE_PATIENCE);
}

/* An SM that starts where no master has been need not hide. */
static void look_at_own_port(struct sm *sm)
{
    const struct port *own = subnet_port(sm->subnet, sm->subnet->draft->local);
    if (!sm->has_seen_own_port && !sm_options(sm)->once)
        sm->identity.is_hidden =
            own->state == PORT_ACTIVE && sm_named_lid(sm) != field_get(own->info, IB_PORT_LID_F);
    sm->has_seen_own_port = true;
}

static void stand_by(struct sm *sm, const struct peer *master)
{
    /* A run that is about to end must not be handed the subnet. */
    if (sm_options(sm)->once) {
        sm->has_tried = state_machine_handle(sm, SM_GAVE_UP);
        return;
    }
    if (master && !election_outranks_us(&sm->election, master)) {
        sm->identity.is_hidden = sm->candidate.is_copying = true;
        if (!successor_has_copied(sm, master))
            return;
    }
    sm->standby.is_introduced = false;
    sm->has_tried = state_machine_handle(sm, SM_OUTRANKED);
}

/*
 * Of two SMs that show themselves and then ask, at least one sees the other. A worse one that is
 * discovering may have passed our port before we started, so it gets a moment to decide. One that
 * started after we passed its port, and found us hidden, has left its LID on our own port.
 */
static bool has_confirmed_no_rivals(struct sm *sm)
{
    struct candidate *candidate = &sm->candidate;
    if (atomic_exchange(&sm->identity.is_hidden, false)) {
        candidate->has_come_out = true;
        candidate->named_lid = sm_named_lid(sm);
        discovery_read(sm_discovery(sm), sm->subnet->draft->local, READ_PORTS, PRIORITY_REPAIR);
        election_mark_all_due(&sm->election);
        return false;
    }
    if (candidate->has_come_out && candidate->named_lid != sm_named_lid(sm)) {
        state_machine_handle(sm, SM_STALE_MAP);
        return false;
    }
    if (!candidate->undecided_until)
        candidate->undecided_until = clock_now() + UNDECIDED_PEER_PATIENCE;
    if (!election_best(&sm->election, SM_DISCOVERING) || sm_is_due(sm, candidate->undecided_until))
        return true;
    if (sm_is_due(sm, candidate->ask_again_at)) {
        candidate->ask_again_at = clock_now() + UNDECIDED_PEER_INTERVAL;
        VECTOR_FOR_EACH(peer, &sm->election.peers)
            peer->is_due = peer->sm.state == SM_DISCOVERING;
    }
    return false;
}

void candidate_turn(struct sm *sm)
{
    if (discovery_local_port(sm_discovery(sm)) != LOCAL_UP ||
        sweeper_restore_stage(sm->sweeper) == RESTORE_READING_OWN_PORT)
        return;
    look_at_own_port(sm);
    if (!candidate_has_seen_fabric(sm) || election_is_busy(&sm->election, false))
        return;

    if (planes_refuse(sm))
        return;
    struct rivals rivals = election_rivals(&sm->election);
    if (rivals.master || rivals.better || standby_master_may_live(sm)) {
        stand_by(sm, rivals.master);
    } else if (sm->candidate.is_copying) {
        /* The draft has the LIDs of a standby's by now. */
        state_machine_handle(sm, SM_LOST_MASTER);
    } else if (has_confirmed_no_rivals(sm)) {
        snprintf(sm->master_reason, sizeof sm->master_reason, "%s",
                 sm->standby.master ? "the former master is gone, and no better SM was found"
                 : sm->election.peers.count ? "it outranks every other SM that answers"
                                            : "it is the only SM");
        state_machine_handle(sm, SM_ELECTED);
    }
}
