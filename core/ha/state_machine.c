#include "core/ha/state_machine.h"

#include <assert.h>

#include "core/base/journal.h"
#include "core/ha/copying.h"
#include "core/ha/successor.h"
#include "core/wire/field.h"
#include "sa/sa.h"

static const struct transition {
    enum role from;
    enum sm_event event;
    enum role to;
    const char *cause; /* if not NULL: the fabric is forgotten, and read again for this reason */
} transitions[] = {
    {ROLE_NOT_ACTIVE, SM_GOT_STANDBY, ROLE_STANDBY, "a change of state"},

    {ROLE_DISCOVERING, SM_ELECTED, ROLE_MASTER, NULL},
    {ROLE_DISCOVERING, SM_OUTRANKED, ROLE_STANDBY, NULL},
    {ROLE_DISCOVERING, SM_GAVE_UP, ROLE_NOT_ACTIVE, NULL},
    {ROLE_DISCOVERING, SM_LOST_MASTER, ROLE_DISCOVERING, "the loss of the master"},
    {ROLE_DISCOVERING, SM_STALE_MAP, ROLE_DISCOVERING, "a map that was out of date"},
    {ROLE_DISCOVERING, SM_PORT_DOWN, ROLE_DISCOVERING, "the return of the local port"},
    {ROLE_DISCOVERING, SM_PAUSED, ROLE_DISCOVERING, "a pause"},
    {ROLE_DISCOVERING, SM_UNSTUCK, ROLE_DISCOVERING, "a stall of the sweeper"},
    {ROLE_DISCOVERING, SM_GOT_HANDOVER, ROLE_DISCOVERING, "a handover"},

    {ROLE_STANDBY, SM_LOST_MASTER, ROLE_DISCOVERING, "the loss of the master"},
    {ROLE_STANDBY, SM_HEARD_OF_SM, ROLE_STANDBY, "another SM on a new host"},
    {ROLE_STANDBY, SM_PORT_DOWN, ROLE_DISCOVERING, "the return of the local port"},
    {ROLE_STANDBY, SM_UNSTUCK, ROLE_DISCOVERING, "a stall of the sweeper"},
    {ROLE_STANDBY, SM_GOT_HANDOVER, ROLE_MASTER, "a handover"},
    {ROLE_STANDBY, SM_GOT_ACKNOWLEDGE, ROLE_STANDBY, NULL},
    {ROLE_STANDBY, SM_GOT_DISABLE, ROLE_NOT_ACTIVE, "a change of state"},
    {ROLE_STANDBY, SM_GOT_DISCOVER, ROLE_DISCOVERING, "a change of state"},

    {ROLE_MASTER, SM_SENT_HANDOVER, ROLE_HANDING_OVER, NULL},
    {ROLE_MASTER, SM_RIVAL_GONE, ROLE_MASTER, "the end of a second master"},
    {ROLE_MASTER, SM_OVERWRITTEN, ROLE_MASTER, "a spell out of touch with the subnet"},
    {ROLE_MASTER, SM_STALE_MAP, ROLE_MASTER, "a map that was out of date"},
    {ROLE_MASTER, SM_PORT_DOWN, ROLE_DISCOVERING, "the return of the local port"},
    {ROLE_MASTER, SM_PAUSED, ROLE_DISCOVERING, "a pause"},
    {ROLE_MASTER, SM_UNSTUCK, ROLE_DISCOVERING, "a stall of the sweeper"},
    {ROLE_MASTER, SM_GOT_HANDOVER, ROLE_MASTER, "a handover"},

    {ROLE_HANDING_OVER, SM_HANDOVER_TAKEN, ROLE_STANDBY, NULL},
    {ROLE_HANDING_OVER, SM_HANDOVER_REFUSED, ROLE_MASTER, NULL},
    {ROLE_HANDING_OVER, SM_PORT_DOWN, ROLE_DISCOVERING, "the return of the local port"},
    {ROLE_HANDING_OVER, SM_PAUSED, ROLE_DISCOVERING, "a pause"},
    {ROLE_HANDING_OVER, SM_UNSTUCK, ROLE_DISCOVERING, "a stall of the sweeper"},
    {ROLE_HANDING_OVER, SM_GOT_HANDOVER, ROLE_MASTER, "a handover"},
    {ROLE_HANDING_OVER, SM_GOT_ACKNOWLEDGE, ROLE_STANDBY, NULL},
};

static const struct {
    enum sm_state shown;
    const char *name;
} roles[] = {
    [ROLE_NOT_ACTIVE] = {SM_NOT_ACTIVE, "NOT-ACTIVE"},
    [ROLE_DISCOVERING] = {SM_DISCOVERING, "DISCOVERING"},
    [ROLE_STANDBY] = {SM_STANDBY, "STANDBY"},
    [ROLE_MASTER] = {SM_MASTER, "MASTER"},
    [ROLE_HANDING_OVER] = {SM_STANDBY, NULL},
};

static void set_role(struct sm *sm, enum role role)
{
    assert(pthread_equal(sm->subnet->sweeper, pthread_self()));
    sm->role = role;
    sm->identity.state = roles[role].shown;
}

/* An SM that may be master in a moment keeps SA requests for then; the others drop them. */
static void hold_or_drop_sa_requests(struct sm *sm)
{
    bool is_passive = sm->role == ROLE_STANDBY || sm->role == ROLE_NOT_ACTIVE;
    if (is_passive)
        sa_stop_serving(sm->sa);
    dispatcher_hold_sa(sm->pipeline->dispatcher, !is_passive);
}

static void enter(struct sm *sm, enum role from)
{
    enum role role = sm->role;
    if (role != ROLE_DISCOVERING)
        sm->identity.is_hidden = false;
    if (role != ROLE_MASTER)
        sweeper_end_term(sm->sweeper);
    if (role == ROLE_MASTER || role == ROLE_NOT_ACTIVE) {
        sm->standby = (struct standby){0};
        policy_watch_reset(&sm->policy_watch);
    }
    if (role == ROLE_MASTER)
        copying_begin_term(sm);
    if (role == ROLE_NOT_ACTIVE)
        successor_mirror(sm, NULL);
    if (from == ROLE_HANDING_OVER && role == ROLE_STANDBY)
        sm->standby = (struct standby){.watched = sm->master.successor, .is_introduced = true};
    hold_or_drop_sa_requests(sm);
    /* A dry run only works out what a master would do. */
    if (!sm_options(sm)->dry_run)
        journal_add(role == ROLE_DISCOVERING ? LEVEL_INFO : LEVEL_SYSTEM, "state", 0, 0,
                    "Entering %s state", roles[role].name);
}

static void change_state(struct sm *sm, const struct transition *transition)
{
    /* The term goes on through a handover that is refused. */
    bool stays = transition->to == transition->from || transition->to == ROLE_HANDING_OVER ||
                 (transition->to == ROLE_MASTER && transition->from == ROLE_HANDING_OVER);
    bool succeeds_master = transition->from == ROLE_STANDBY &&
                           (transition->event == SM_LOST_MASTER || transition->to == ROLE_MASTER);
    struct master_copy copy =
        succeeds_master ? replication_hold_copy(sm->replication) : (struct master_copy){0};
    set_role(sm, transition->to);
    if (!stays)
        enter(sm, transition->from);
    if (transition->cause) {
        sweeper_start_over(sm->sweeper, transition->cause);
        election_forget(&sm->election);
        copying_restore_map(sm, &copy);
    }
    master_copy_release(&copy);
    if (transition->cause || !stays) {
        sm->candidate = (struct candidate){0};
        sm->master = (struct master){.has_seen_fabric = !transition->cause};
        sm->standby.phase = STANDBY_NEW;
        sm->successor.phase = COPY_NONE;
    }
    if (sm->role == ROLE_MASTER)
        sweeper_begin_term(sm->sweeper);
    sm_turn_by(sm, 0);
}

void state_machine_start(struct sm *sm)
{
    set_role(sm, sm_options(sm)->sm_inactive ? ROLE_NOT_ACTIVE : ROLE_DISCOVERING);
    sm->identity.is_hidden = true;
    dispatcher_hold_sa(sm->pipeline->dispatcher, true);
}

bool state_machine_handle(struct sm *sm, enum sm_event event)
{
    for (size_t i = 0; i < ARRAY_SIZE(transitions); i++) {
        if (transitions[i].from == sm->role && transitions[i].event == event) {
            change_state(sm, &transitions[i]);
            return true;
        }
    }
    return false;
}

static bool obey(struct sm *sm, const struct umad_smp *set)
{
    static const enum sm_event events[] = {
        [CONTROL_HANDOVER] = SM_GOT_HANDOVER, [CONTROL_ACKNOWLEDGE] = SM_GOT_ACKNOWLEDGE,
        [CONTROL_DISABLE] = SM_GOT_DISABLE,   [CONTROL_STANDBY] = SM_GOT_STANDBY,
        [CONTROL_DISCOVER] = SM_GOT_DISCOVER,
    };
    uint32_t control = be32toh(set->attr_mod);
    unsigned sender = field_get(set->data, IB_SMINFO_STATE_F);
    /* A new master may acknowledge as the standby that it was, or as the master that it is. */
    if (sm->refusal[0] || control < CONTROL_HANDOVER || control >= ARRAY_SIZE(events) ||
        (sender != SM_MASTER && (sender != SM_STANDBY || control != CONTROL_ACKNOWLEDGE)))
        return false;
    if (!options_allow_sm(sm_options(sm), field_get64(set->data, IB_SMINFO_GUID_F)))
        return false;
    bool makes_master = control == CONTROL_HANDOVER && sm->role >= ROLE_STANDBY;
    if (makes_master) {
        sm->predecessor = field_get64(set->data, IB_SMINFO_GUID_F);
        snprintf(sm->master_reason, sizeof sm->master_reason,
                 "the former master handed over to it");
    }
    return state_machine_handle(sm, events[control]);
}

void state_machine_take_events(struct sm *sm)
{
    /* Each flag hides the state until it is cleared, so the state changes first. */
    bool is_stuck = sm->identity.is_stuck, was_paused = sm->identity.was_paused;
    if (is_stuck || was_paused) {
        state_machine_handle(sm, is_stuck ? SM_UNSTUCK : SM_PAUSED);
        sm->identity.is_stuck = sm->identity.was_paused = false;
        hold_or_drop_sa_requests(sm);
    }
    /* The state changes before the reply leaves, so the sender never sees the old one again. */
    mad_list sets = event_queue_take_sm_info_sets(&sm->events);
    VECTOR_FOR_EACH(set, &sets)
        sm_info_reply(&sm->identity, set, obey(sm, &set->smp));
    VECTOR_FREE(&sets);
}
