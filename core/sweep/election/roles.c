/* The SM's state, and the decisions that change it. */
#include <inttypes.h>

#include "core/base/journal.h"
#include "core/sweep/manager.h"
#include "core/sweep/state.h"
#include "core/sweep/survey/probe.h"
#include "core/sweep/survey/survey.h"
#include "core/wire/field.h"
#include "sa/sa.h"

#define UNDECIDED_PEER_INTERVAL (SECOND / 4)
#define UNDECIDED_PEER_PATIENCE (2 * SECOND)

static void assume(struct sm *sm, enum sm_state role)
{
    if (role == sm->sweep.role)
        return;
    sm->sweep.role = role;
    if (role != SM_DISCOVERING)
        sm->identity.is_hidden = false;
    sm->subnet_up = false;
    sm->awaited_master = 0;
    sm->balance_advice[0] = '\0';
    if (role == SM_MASTER || role == SM_NOT_ACTIVE)
        sm->standby = (struct standby){0};
    if (role == SM_MASTER)
        copying_begin_term(sm);
    if (role == SM_NOT_ACTIVE)
        successor_mirror(sm, NULL);
    /* An SM that may be master in a moment keeps SA requests for then; the others drop them. */
    bool is_passive = role == SM_STANDBY || role == SM_NOT_ACTIVE;
    if (is_passive)
        sa_stop_serving(sm->sweep.sa);
    dispatcher_hold_sa(sm->pipeline->dispatcher, !is_passive);
    journal_add(role == SM_DISCOVERING ? LEVEL_INFO : LEVEL_SYSTEM, "state", 0, 0,
                "Entering %s state",
                role == SM_MASTER        ? "MASTER"
                : role == SM_STANDBY     ? "STANDBY"
                : role == SM_DISCOVERING ? "DISCOVERING"
                                         : "NOT-ACTIVE");
}

void role_begin(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    if (sweep->role != SM_DISCOVERING || sweep_options(sweep)->once)
        return;
    const struct port *own = probe_find_local(sweep) ? successor_read_own_port(sweep) : NULL;
    sm->identity.is_hidden =
        own && own->state == PORT_ACTIVE &&
        field_get(own->info, IB_PORT_SMLID_F) != field_get(own->info, IB_PORT_LID_F);
}

bool role_change(struct sm *sm, enum sm_state role)
{
    enum sm_state expected = sm->sweep.role;
    if (!atomic_compare_exchange_strong(&sm->identity.state, &expected, role))
        return false;
    assume(sm, role);
    return true;
}

void role_start_over(struct sm *sm, const char *cause)
{
    sweep_forget_fabric(&sm->sweep);
    found_partitions_survey_again(&sm->sweep.state->found);
    sm->election.peers.count = 0;
    if (sm->local_port_is_down)
        sm->identity.is_hidden = true;
    sm->awaited_master = 0;
    sm->subnet_up = false;
    sm->was_paused = false;
    sm->agenda.is_full = true;
    sm->agenda.cause[0] = '\0';
    sweeper_schedule(sm, "%s", cause);
}

void role_follow_state(struct sm *sm)
{
    enum sm_state state = sm->identity.state;
    if (state == sm->sweep.role)
        return;
    assume(sm, state);
    role_start_over(sm, state == SM_MASTER ? "a handover" : "a change of state");
}

static struct name peer_name(const struct sm *sm, const struct peer *peer)
{
    return port_name(sm->sweep.draft, map_find_port(sm->sweep.draft, peer->sm.port_guid));
}

bool role_hand_over(struct sm *sm, const struct peer *successor)
{
    struct sweep *sweep = &sm->sweep;
    uint64_t guid = successor->sm.port_guid;
    copying_tell_peers(sm);
    if (successor->sm.state == SM_STANDBY)
        replication_await_orders(sm->replication, clock_now() + SECOND, &(uint64_t){0});
    /* Step down first, so that the successor never finds two masters. */
    enum sm_state expected = SM_MASTER;
    if (!atomic_compare_exchange_strong(&sm->identity.state, &expected, SM_STANDBY))
        return false;
    sweep->role = SM_STANDBY;
    journal_add(LEVEL_INFO, "handover", 0, 0, "handing over to the SM at %s, with priority %u",
                peer_name(sm, successor).text, successor->sm.priority);
    bool is_taken = election_send(sweep, successor, CONTROL_HANDOVER, SM_MASTER);
    if (is_taken) {
        election_find(&sm->election, guid)->sm.state = SM_MASTER;
    } else {
        /* It may be only the reply that was lost. */
        election_find(&sm->election, guid)->is_due = true;
        election_poll(sweep, &sm->election);
        is_taken = election_best(&sm->election, SM_MASTER) != NULL;
    }

    sweep->role = SM_MASTER;
    expected = SM_STANDBY;
    if (!is_taken) {
        log_warning("the SM with port GUID 0x%016" PRIx64 " did not take the handover", guid);
        atomic_compare_exchange_strong(&sm->identity.state, &expected, SM_MASTER);
        return false;
    }
    assume(sm, SM_STANDBY);
    sm->standby.is_introduced = true;
    standby_begin(sm, guid);
    return true;
}

/*
 * Until the election is won, PortStateChange is left set on switches that may be another master's,
 * since that is how it learns of us. Left set for good, it would hide later changes.
 */
static void clear_port_changes(struct sweep *sweep)
{
    size_t ports_before = guid_table_count(sweep->draft->port_guids);
    FOR_EACH_TOUCHED(node, sweep)
        if (node->type == NODE_SWITCH && !node->ports[0].lid &&
            !exclusion_bars_writes(node->ports[0].exclusion) &&
            field_get(node->switch_info, IB_SW_STATE_CHANGE_F))
            survey_doubt(sweep, port_ref(node->id, 0), READ_BEYOND_INIT);
    sweep->claims_new_switches = true;
    survey_doubtful(sweep);
    sweep->claims_new_switches = false;
    /* Newcomers may be SMs, so the round must begin again. */
    if (guid_table_count(sweep->draft->port_guids) > ports_before)
        survey_doubt(sweep, sweep->draft->local, READ_PORTS);
}

static void stand_by(struct sm *sm, const struct peer *master, const struct peer *better)
{
    /* A run that is about to end must not be handed the subnet. */
    if (sweep_options(&sm->sweep)->once) {
        role_change(sm, SM_NOT_ACTIVE);
        return;
    }
    if (master && !election_outranks_us(&sm->sweep, master)) {
        sm->identity.is_hidden = true;
        successor_copy_now(sm, master);
    }
    const struct peer *leader = master ? master : better;
    sm->standby.is_introduced = false;
    if (role_change(sm, SM_STANDBY))
        standby_begin(sm, leader ? leader->sm.port_guid : sm->standby.master);
}

static bool elect_as_candidate(struct sm *sm, const struct peer *master, const struct peer *better)
{
    if (master || better || standby_master_may_live(sm)) {
        stand_by(sm, master, better);
        return false;
    }
    snprintf(sm->master_reason, sizeof sm->master_reason, "%s",
             sm->standby.master         ? "the former master is gone, and no better SM was found"
             : sm->election.peers.count ? "it outranks every other SM that answers"
                                        : "it is the only SM");
    if (!role_change(sm, SM_MASTER))
        return false;
    /* The watchdog unseats a master that was paused, so this covers a pause before the change. */
    if (sm->was_paused && role_change(sm, SM_DISCOVERING)) {
        role_start_over(sm, "a pause");
        return false;
    }
    return true;
}

/*
 * Whether another master may have come and gone unseen: our own link has been down, or that
 * master's LID is on our port or on one of our switches. A host's word is not enough.
 */
static bool may_have_been_overwritten(const struct sm *sm)
{
    const struct sweep *sweep = &sm->sweep;
    /* Starting over would only begin a fight with a master that takes no part in elections. */
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (peer->sm.state == SM_MASTER)
            return false;
    const struct port *own = map_port(sweep->draft, sweep->draft->local);
    if (sweep->is_first || !own->lid)
        return false;
    FOR_EACH_TOUCHED(node, sweep)
        if (node->type == NODE_SWITCH && node->ports[0].lid && !node->ports[0].exclusion &&
            election_names_other_sm(sweep, &node->ports[0]))
            return true;
    return own->state == PORT_INIT || election_names_other_sm(sweep, own);
}

static void await_handover(struct sm *sm, const struct peer *master)
{
    if (sm->awaited_master != master->sm.port_guid)
        journal_add(
            LEVEL_ERROR, "merge", 0, 0,
            "there is a second master at %s, of lower rank; writing nothing until it hands over",
            peer_name(sm, master).text);
    sm->awaited_master = master->sm.port_guid;
    sm->agenda.retry_at = clock_now() + SECOND;
    election_prod(&sm->sweep, master);
}

static bool elect_as_master(struct sm *sm, const struct peer *master, const struct peer *better)
{
    const struct peer *predecessor = election_find(&sm->election, sm->predecessor);
    if (predecessor)
        election_send(&sm->sweep, predecessor, CONTROL_ACKNOWLEDGE, SM_STANDBY);
    sm->predecessor = 0;

    if (master && !election_outranks_us(&sm->sweep, master)) {
        await_handover(sm, master);
        return false;
    }
    if (master || better) {
        bool is_other_master = master != NULL;
        if (role_hand_over(sm, master ? master : better))
            return false;
        sm->agenda.retry_at = clock_now() + SECOND;
        return !is_other_master;
    }
    if (sm->awaited_master || may_have_been_overwritten(sm)) {
        /* Whatever the other master wrote meanwhile is unknown. */
        role_start_over(sm, sm->awaited_master ? "the end of a second master"
                                               : "a spell out of touch with the subnet");
        return false;
    }
    /* It may yet become master too. */
    if (election_best(&sm->election, SM_DISCOVERING))
        sm->agenda.retry_at = clock_now() + UNDECIDED_PEER_INTERVAL;
    return true;
}

struct rivals {
    const struct peer *master, *better; /* the second is a standby, or discovering */
};

static struct rivals find_rivals(const struct sm *sm)
{
    const struct sweep *sweep = &sm->sweep;
    if (sweep_options(sweep)->ignore_other_sm || sweep_options(sweep)->dry_run)
        return (struct rivals){0};
    const struct peer *better = election_best(&sm->election, SM_STANDBY);
    if (!election_outranks_us(sweep, better))
        better = election_best(&sm->election, SM_DISCOVERING);
    return (struct rivals){election_best(&sm->election, SM_MASTER),
                           election_outranks_us(sweep, better) ? better : NULL};
}

/*
 * Before a candidate claims the subnet. Of two SMs that show themselves and then ask, at least one
 * sees the other. A worse one that is discovering may have passed our port before we started, so
 * it gets a moment to decide.
 */
static struct rivals confirm_no_rivals(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    if (atomic_exchange(&sm->identity.is_hidden, false))
        election_mark_all_due(&sm->election);
    for (int64_t end = clock_now() + UNDECIDED_PEER_PATIENCE;;) {
        election_ask_due(sweep, &sm->election);
        struct rivals rivals = find_rivals(sm);
        if (rivals.master || rivals.better || !election_best(&sm->election, SM_DISCOVERING) ||
            clock_now() >= end || sweep_is_cancelled(sweep))
            return rivals;
        wakeup_wait(&sm->wakeup, clock_now() + UNDECIDED_PEER_INTERVAL / 4);
        VECTOR_FOR_EACH(peer, &sm->election.peers)
            peer->is_due = peer->sm.state == SM_DISCOVERING;
    }
}

bool role_elect(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    struct rivals rivals = find_rivals(sm);
    copying_tell_peers(sm);
    if (sweep->role != SM_MASTER && !rivals.master && !rivals.better)
        rivals = confirm_no_rivals(sm);
    bool has_won = !sweep_is_cancelled(sweep) &&
                   (sweep->role == SM_MASTER ? elect_as_master : elect_as_candidate)(
                       sm, rivals.master, rivals.better);
    if (has_won)
        clear_port_changes(sweep);
    return has_won;
}
