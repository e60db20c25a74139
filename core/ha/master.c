#include "core/ha/master.h"

#include <inttypes.h>

#include "core/base/journal.h"
#include "core/ha/candidate.h"
#include "core/ha/copying.h"
#include "core/ha/state_machine.h"
#include "core/wire/field.h"

#define UNDECIDED_PEER_INTERVAL (SECOND / 4)
#define ORDERS_PATIENCE SECOND

/* Whether the port named us as master when it was last published, and names another now. */
static bool has_changed_master(const struct sm *sm, struct port_ref ref)
{
    const struct subnet *subnet = sm->subnet;
    const struct port *port = subnet_port(subnet, ref);
    unsigned own_lid = subnet_port(subnet, subnet->draft->local)->lid;
    unsigned named = field_get(port->info, IB_PORT_SMLID_F);
    if (!named || named == own_lid)
        return false;
    const struct port *before =
        map_port(subnet->published, map_find_port(subnet->published, port->guid));
    return before && field_get(before->info, IB_PORT_SMLID_F) == own_lid;
}

/*
 * Another master may have come and gone unseen if our own link has been down, or if that master's
 * LID is on our port or on one of our switches. A host's word is enough only to ask the other SMs.
 */
static void look_for_other_master(struct sm *sm, const port_list *ports)
{
    const struct map *map = sm->subnet->draft;
    VECTOR_FOR_EACH(ref, ports) {
        const struct port *port = map_port(map, *ref);
        if (!port || !port->guid)
            continue;
        bool is_own = port_ref_equal(*ref, map->local);
        if (!(is_own && port->state == PORT_INIT) && !has_changed_master(sm, *ref))
            continue;
        sm->master.may_be_overwritten |= is_own || map_is_switch(map, ref->node);
        VECTOR_FOR_EACH(peer, &sm->election.peers)
            peer->is_due = peer->is_new = true;
    }
}

static void ask_again(struct sm *sm, int64_t delay)
{
    if (!sm->master.ask_again_at)
        sm->master.ask_again_at = clock_now() + delay;
    sm_turn_by(sm, sm->master.ask_again_at);
}

void master_begin_handover(struct sm *sm, const struct peer *successor)
{
    bool awaits_orders = successor->sm.state == SM_STANDBY;
    sm->master.successor = successor->sm.port_guid;
    sm->master.hand_over_by = awaits_orders ? clock_now() + ORDERS_PATIENCE : 0;
    copying_tell_peers(sm);
    sm_turn_by(sm, 0);
}

static void hand_over_when_ready(struct sm *sm)
{
    struct master *master = &sm->master;
    const struct peer *successor = election_find(&sm->election, master->successor);
    if (!successor) {
        master->successor = 0;
        return;
    }
    if (replication_peer_kind(sm->replication, master->successor) != PEER_FOREIGN &&
        !replication_peer_has_orders(sm->replication, master->successor) &&
        !sm_is_due(sm, master->hand_over_by))
        return;
    journal_add(LEVEL_INFO, "handover", 0, 0, "handing over to the SM at %s, with priority %u",
                election_name(&sm->election, successor).text, successor->sm.priority);
    master->is_checking_handover = false;
    state_machine_handle(sm, SM_SENT_HANDOVER);
    election_send(&sm->election, successor, CONTROL_HANDOVER, SM_MASTER);
}

void master_await_handover_reply(struct sm *sm)
{
    struct master *master = &sm->master;
    struct election *election = &sm->election;
    struct peer *successor = election_find(election, master->successor);
    if (successor && election->handover == SET_PENDING && election->client.count)
        return;
    if (successor && election->handover == SET_ACCEPTED) {
        successor->sm.state = SM_MASTER;
    } else if (!master->is_checking_handover) {
        /* It may be only the reply that was lost, or a third SM has found no master meanwhile. */
        election->handover = SET_FAILED;
        election_mark_all_due(election);
        master->is_checking_handover = true;
        sm_turn_by(sm, 0);
        return;
    } else if (election_is_busy(election, false)) {
        return;
    }
    if (election_best(election, SM_MASTER)) {
        state_machine_handle(sm, SM_HANDOVER_TAKEN);
        return;
    }
    log_warning("the SM with port GUID 0x%016" PRIx64 " did not take the handover",
                master->successor);
    master->successor = 0;
    master->handover_has_failed = true;
    ask_again(sm, SECOND);
    state_machine_handle(sm, SM_HANDOVER_REFUSED);
}

static void await_handover(struct sm *sm, const struct peer *rival)
{
    if (sm->master.awaited != rival->sm.port_guid)
        journal_add(
            LEVEL_ERROR, "merge", 0, 0,
            "there is a second master at %s, of lower rank; writing nothing until it hands over",
            election_name(&sm->election, rival).text);
    if (!sm->master.ask_again_at || sm->master.awaited != rival->sm.port_guid)
        election_send_trap(&sm->election, rival);
    sm->master.awaited = rival->sm.port_guid;
    sm->has_tried = true;
    ask_again(sm, SECOND);
}

static void acknowledge_handover(struct sm *sm)
{
    const struct peer *predecessor = election_find(&sm->election, sm->predecessor);
    if (predecessor) {
        copying_tell_peers(sm);
        election_send(&sm->election, predecessor, CONTROL_ACKNOWLEDGE, SM_STANDBY);
    }
    sm->predecessor = 0;
}

/* Starting over would only begin a fight with a master that takes no part in elections. */
static bool has_ignored_master(const struct sm *sm)
{
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (peer->sm.state == SM_MASTER)
            return true;
    return false;
}

static enum permission judge_rivals(struct sm *sm)
{
    struct master *master = &sm->master;
    struct rivals rivals = election_rivals(&sm->election);
    if (rivals.master && !election_outranks_us(&sm->election, rivals.master)) {
        await_handover(sm, rivals.master);
        return MAY_WRITE_NOTHING;
    }
    if (rivals.master || rivals.better) {
        if (!master->handover_has_failed && !election_is_busy(&sm->election, false))
            master_begin_handover(sm, rivals.master ? rivals.master : rivals.better);
        return rivals.master ? MAY_WRITE_NOTHING : master->successor ? MAY_REPAIR : MAY_WRITE_ALL;
    }
    if (master->awaited || (master->may_be_overwritten && !has_ignored_master(sm))) {
        /* Whatever the other master wrote meanwhile is unknown. */
        state_machine_handle(sm, master->awaited ? SM_RIVAL_GONE : SM_OVERWRITTEN);
        return MAY_WRITE_NOTHING;
    }
    master->may_be_overwritten = false;
    /* It may yet become master too. */
    if (election_best(&sm->election, SM_DISCOVERING))
        ask_again(sm, UNDECIDED_PEER_INTERVAL);
    return MAY_WRITE_ALL;
}

enum permission master_turn(struct sm *sm, const struct observation *observation)
{
    struct master *master = &sm->master;
    bool is_time_to_ask = master->ask_again_at && sm_is_due(sm, master->ask_again_at);
    if (is_time_to_ask)
        master->ask_again_at = master->handover_has_failed = 0;
    if (is_time_to_ask || observation->is_light_sweep)
        election_mark_all_due(&sm->election);
    if (sweeper_status(sm->sweeper).subnet_up) {
        look_for_other_master(sm, &observation->changes.reset);
        look_for_other_master(sm, &observation->changes.read);
    }

    if (!master->has_seen_fabric &&
        (!candidate_has_seen_fabric(sm) || election_is_busy(&sm->election, true)))
        return MAY_WRITE_NOTHING;
    master->has_seen_fabric = true;
    acknowledge_handover(sm);
    bool has_rival_master = election_rivals(&sm->election).master != NULL;
    if (master->successor)
        hand_over_when_ready(sm);
    if (sm->role != ROLE_MASTER)
        return MAY_WRITE_NOTHING;
    if (master->successor || election_is_busy(&sm->election, !master->awaited))
        return has_rival_master || master->awaited || master->may_be_overwritten ? MAY_WRITE_NOTHING
                                                                                 : MAY_REPAIR;
    return judge_rivals(sm);
}
