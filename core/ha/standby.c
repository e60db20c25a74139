#include "core/ha/standby.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/ha/state_machine.h"
#include "core/ha/successor.h"
#include "core/sweep/ports/lids.h"

enum { SEARCHES_AMONG_PEERS = 3, MAX_SEARCHES = 6, POLLS_BETWEEN_FAR_READS = 6 };

#define FAST_POLL_INTERVAL (100 * MILLISECOND)

static int64_t slow_interval(const struct sm *sm)
{
    return MAX(sm_options(sm)->sminfo_polling_timeout * MILLISECOND, FAST_POLL_INTERVAL);
}

static int64_t silence_patience(const struct sm *sm)
{
    return slow_interval(sm) * MAX(sm_options(sm)->polling_retry_number, 1);
}

/* The switch port that faced the master, if it is still in the map. */
static struct port_ref master_location(const struct sm *sm)
{
    const struct node *node = map_find_node(sm->subnet->draft, sm->standby.master_switch);
    return node && sm->standby.master_switch_port <= node->port_count
               ? port_ref(node->id, sm->standby.master_switch_port)
               : port_ref(NO_NODE, 0);
}

static bool has_silent_link(const struct map *map)
{
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node)
            if (node->ports[number].exclusion == EXCLUDED_SILENT_PEER)
                return true;
    return false;
}

bool standby_master_may_live(const struct sm *sm)
{
    const struct standby *standby = &sm->standby;
    const struct map *map = sm->subnet->draft;
    if (!standby->master ||
        (standby->silent_since && clock_now() - standby->silent_since >= silence_patience(sm)))
        return false;
    if (map_find_port(map, standby->master).node) {
        const struct peer *peer = election_find(&sm->election, standby->master);
        return peer && peer->is_silent;
    }
    const struct port *location = map_port(map, master_location(sm));
    return location ? location->exclusion == EXCLUDED_SILENT_PEER : has_silent_link(map);
}

static void remember_as_master(struct sm *sm, uint64_t port_guid)
{
    const struct map *map = sm->subnet->draft;
    struct port_ref location =
        paths_last_link(&sm->subnet->paths, map, map_find_port(map, port_guid));
    sm->standby.master = sm->standby.watched = port_guid;
    sm->standby.master_switch = location.node ? map_node(map, location.node)->guid : 0;
    sm->standby.master_switch_port = location.port;
}

static void note_master(struct sm *sm, const struct peer *master)
{
    struct standby *standby = &sm->standby;
    const struct map *map = sm->subnet->draft;
    struct port_ref ref = map_find_port(map, master->sm.port_guid);
    bool outranks_us = election_outranks_us(&sm->election, master);
    if (standby->master != master->sm.port_guid || standby->silent_since)
        journal_add(LEVEL_INFO, "master", map_node(map, ref.node)->guid, ref.port,
                    "the master is the SM at %s, with priority %u", port_name(map, ref).text,
                    master->sm.priority);
    /* A new master may have last seen us before we were a standby. */
    standby->is_introduced &= standby->master == master->sm.port_guid;
    if (standby->master != master->sm.port_guid)
        standby->rivals_at = standby->rivals_interval = 0;
    remember_as_master(sm, master->sm.port_guid);
    standby->silent_since = standby->searches = 0;
    snprintf(sm->master_reason, sizeof sm->master_reason, "%s",
             !outranks_us ? "it was master first, and has not handed over yet"
             : master->sm.priority > sm->identity.priority
                 ? "its priority is higher than ours"
                 : "its priority equals ours, and its port GUID is lower");
}

/* The worst of the standbys that outrank us: while it lives, we are not next in line. */
static struct peer *standby_ahead(const struct sm *sm)
{
    struct peer *ahead = NULL;
    VECTOR_FOR_EACH(peer, &sm->election.peers) {
        bool is_candidate = peer->sm.state == SM_STANDBY || peer->sm.state == SM_DISCOVERING;
        if (is_candidate && !peer->sm.key_differs && election_outranks_us(&sm->election, peer) &&
            (!ahead || election_ranks_higher(&ahead->sm, &peer->sm)))
            ahead = peer;
    }
    return ahead;
}

/* A trap needs both LIDs, and a new host may not have its own yet. */
static void introduce(struct sm *sm, const struct peer *master)
{
    const struct port *own = map_port(sm->subnet->draft, sm->subnet->draft->local);
    if (!sm->standby.is_introduced && own->state == PORT_ACTIVE)
        sm->standby.is_introduced = election_send_trap(&sm->election, master);
}

static void begin(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    const struct peer *master = election_best(&sm->election, SM_MASTER);
    const struct peer *better = election_rivals(&sm->election).better;
    if (master || better)
        standby->watched = (master ? master : better)->sm.port_guid;
    else if (standby->master)
        standby->watched = standby->master;
    standby->phase = STANDBY_IDLE;
    standby->poll_at = clock_now() + FAST_POLL_INTERVAL;
    standby->slow_poll_at = clock_now() + slow_interval(sm);
    standby->searches = 0;
    draft_set_routes(sm->subnet->draft, NULL);
    successor_observe_lids(sm);
    subnet_publish(sm->subnet);
    if (master) {
        note_master(sm, master);
        introduce(sm, master);
    }
}

/* A master that answers but does no work leaves new ports in Init. */
static void look_for_idle_master(struct sm *sm)
{
    unsigned count = 0;
    FOR_EACH_NODE(node, sm->subnet->draft)
        FOR_EACH_ENDPORT(number, node)
            count += node->ports[number].state == PORT_INIT;
    unsigned stuck = MIN(count, sm->standby.ports_in_init);
    if (stuck && !sm->standby.ports_stuck_in_init)
        journal_add(
            LEVEL_ERROR, "idle-master", 0, 0,
            "%u %s stayed in Init although the master at %s answers; it may be hung", stuck,
            stuck == 1 ? "port has" : "ports have",
            port_name(sm->subnet->draft, map_find_port(sm->subnet->draft, sm->standby.master))
                .text);
    sm->standby.ports_in_init = count;
    sm->standby.ports_stuck_in_init = stuck;
}

/* Only the next in line reads the fabric, so that a hundred standbys cost little. */
static void read_fabric(struct sm *sm)
{
    discovery_read_all(sm_discovery(sm), READ_IF_CHANGED, PRIORITY_BACKGROUND);
    FOR_EACH_NODE(node, sm->subnet->draft)
        FOR_EACH_ENDPORT(number, node)
            if (node->ports[number].state == PORT_INIT)
                discovery_read(sm_discovery(sm), port_ref(node->id, number), READ_PORTS,
                               PRIORITY_BACKGROUND);
    sm->standby.is_reading_fabric = true;
}

static void read_end(struct sm *sm, struct port_ref ref, bool is_due)
{
    const struct port *port = subnet_port(sm->subnet, ref);
    if (port && (is_due || !port->lid || port->state != PORT_ACTIVE))
        discovery_read(sm_discovery(sm), ref, READ_PORTS, PRIORITY_REPAIR);
}

/*
 * Copying needs the master's LID and our own port in use, and the master may change either. To read
 * its port is to read every link on the way, so those further back do that seldom.
 */
static void read_both_ends(struct sm *sm, bool is_next)
{
    struct standby *standby = &sm->standby;
    struct map *draft = sm->subnet->draft;
    read_end(sm, draft->local, standby->is_slow_poll);
    read_end(sm, map_find_port(draft, standby->master),
             standby->is_slow_poll &&
                 (is_next || ++standby->slow_polls % POLLS_BETWEEN_FAR_READS == 0));
    if (standby->is_slow_poll && is_next)
        port_forget_tables(draft_edit_port(draft, draft->local));
}

static void begin_poll(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    struct peer *watched = election_find(&sm->election, standby->watched),
                *ahead = standby_ahead(sm);
    standby->is_slow_poll = clock_now() >= standby->slow_poll_at;
    if (standby->is_slow_poll)
        standby->slow_poll_at = clock_now() + slow_interval(sm);
    standby->was_ahead = ahead ? ahead->sm.port_guid : 0;
    if (watched)
        watched->is_due = true;
    if (standby->is_slow_poll && ahead)
        ahead->is_due = true;
    if (standby->is_slow_poll && !ahead)
        read_fabric(sm);
    read_both_ends(sm, !ahead);
    standby->phase = STANDBY_POLLING;
}

/* Those further back only poll slowly, except that they want to hear soon of a new master. */
static int64_t next_fast_poll(struct sm *sm)
{
    if (!standby_ahead(sm))
        return clock_now() + FAST_POLL_INTERVAL;
    if (election_best(&sm->election, SM_MASTER) || sm->standby.searches == MAX_SEARCHES)
        return NEVER;
    return clock_now() + (FAST_POLL_INTERVAL << sm->standby.searches++);
}

static void end_poll(struct sm *sm)
{
    sm->standby.phase = STANDBY_IDLE;
    sm->standby.poll_at = next_fast_poll(sm);
}

/* The watched SM did not answer as master. Reading its port reads each link on the way too. */
static void look_around(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    struct subnet *subnet = sm->subnet;
    if (standby->master && !standby->silent_since) {
        standby->silent_since = clock_now();
        log_info("the master has stopped answering as one");
    }
    struct port_ref port = map_find_port(subnet->draft, standby->master),
                    location = master_location(sm);
    if (port.node)
        discovery_read(sm_discovery(sm), port, READ_PORTS, PRIORITY_REPAIR);
    else if (location.node)
        discovery_read_link(sm_discovery(sm), location, PRIORITY_REPAIR);
    if (standby->searches >= SEARCHES_AMONG_PEERS)
        read_end(sm, subnet->draft->local, true);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        peer->is_due = peer->sm.port_guid != standby->watched;
    standby->phase = STANDBY_LOOKING_AROUND;
}

/*
 * Nothing tells a standby further back of an SM that starts later, or that a merge brings. If its
 * master is gone and no SM that it knows takes over, such an SM is master. The LID on its own port
 * mostly leads there. Otherwise it must read the whole fabric.
 */
static void seek_unknown_master(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    if (standby->searches < SEARCHES_AMONG_PEERS || standby_master_may_live(sm) ||
        election_best(&sm->election, SM_DISCOVERING))
        return;
    struct port_ref named = map_find_lid(sm->subnet->draft, sm_named_lid(sm));
    if (named.node && standby->searches < MAX_SEARCHES) {
        discovery_read(sm_discovery(sm), named, READ_PORTS, PRIORITY_REPAIR);
    } else if (standby->searches == MAX_SEARCHES && clock_now() >= standby->may_seek_at) {
        standby->may_seek_at = clock_now() + silence_patience(sm);
        state_machine_handle(sm, SM_HEARD_OF_SM);
    }
}

static void find_master(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    const struct peer *master = election_best(&sm->election, SM_MASTER), *ahead = standby_ahead(sm);
    const struct peer *heir = election_find(&sm->election, standby->was_ahead);
    if (!master && heir && heir->is_silent && !standby_master_may_live(sm)) {
        /* It may have taken over since we last asked, so its silence is a master's. */
        remember_as_master(sm, standby->was_ahead);
        standby->silent_since = clock_now();
    }
    end_poll(sm);
    if (master) {
        note_master(sm, master);
    } else if (ahead) {
        standby->watched = ahead->sm.port_guid;
        seek_unknown_master(sm);
    } else if (standby_master_may_live(sm)) {
        standby->watched = standby->master;
    } else {
        state_machine_handle(sm, SM_LOST_MASTER);
    }
}

/* Often at first, since SMs tend to start together and are hidden from each other meanwhile. */
static void ask_for_rivals(struct sm *sm, const struct peer *master)
{
    struct standby *standby = &sm->standby;
    if (!standby->is_slow_poll &&
        (clock_now() < standby->rivals_at || standby->rivals_interval >= slow_interval(sm)))
        return;
    standby->rivals_interval =
        MIN(MAX(2 * standby->rivals_interval, FAST_POLL_INTERVAL), slow_interval(sm));
    standby->rivals_at = clock_now() + standby->rivals_interval;
    successor_ask_for_rivals(sm, master);
}

static void follow_master(struct sm *sm, const struct peer *master)
{
    bool is_next = !standby_ahead(sm);
    note_master(sm, master);
    introduce(sm, master);
    if (sm->successor.phase == COPY_NONE)
        successor_mirror(sm, is_next ? master : NULL);
    if (sm->successor.phase == COPY_NONE && !is_next)
        replication_drop_copy(sm->replication);
    policy_watch_step(&sm->policy_watch, master->sm.port_guid, !is_next);
    if (is_next)
        ask_for_rivals(sm, master);
    if (!sm->standby.is_slow_poll)
        return;
    if (!election_outranks_us(&sm->election, master))
        election_send_trap(&sm->election, master);
    if (!is_next)
        sm->standby.ports_in_init = sm->standby.ports_stuck_in_init = 0;
    subnet_publish(sm->subnet);
}

static void judge_poll(struct sm *sm)
{
    const struct peer *master = election_best(&sm->election, SM_MASTER);
    const struct peer *watched = election_find(&sm->election, sm->standby.watched);
    bool is_about_to_lead = watched && watched->sm.state == SM_DISCOVERING &&
                            election_outranks_us(&sm->election, watched);
    if (master && !successor_knows_own_pkeys(sm))
        return;
    if (master)
        follow_master(sm, master);
    if (master || (is_about_to_lead && !sm->standby.is_slow_poll))
        end_poll(sm);
    else
        look_around(sm);
}

/* True if the fabric had to be forgotten to find the standby. */
static bool heed_rumour(struct sm *sm)
{
    uint64_t guid = atomic_exchange(&sm->rumoured_standby, 0);
    struct port_ref ref = map_find_port(sm->subnet->draft, guid);
    if (ref.node)
        discovery_read(sm_discovery(sm), ref, READ_PORTS, PRIORITY_REPAIR);
    if (!guid || ref.node || guid == sm->standby.sought)
        return false;
    sm->standby.sought = guid;
    return state_machine_handle(sm, SM_HEARD_OF_SM);
}

static bool has_answers(struct sm *sm, enum priority priority)
{
    return discovery_is_done(sm_discovery(sm), priority) && !election_is_busy(&sm->election, false);
}

void standby_turn(struct sm *sm, const struct changes *changes)
{
    struct standby *standby = &sm->standby;
    lids_observe(sm->subnet, &changes->reset);
    lids_observe(sm->subnet, &changes->read);
    /* The master's silence counts only while we can listen. */
    if (discovery_local_port(sm_discovery(sm)) != LOCAL_UP) {
        standby->silent_since = standby->silent_since ? clock_now() : 0;
        return;
    }
    if (standby->phase == STANDBY_NEW && has_answers(sm, PRIORITY_BRING_UP) &&
        successor_knows_own_pkeys(sm))
        begin(sm);
    if (standby->is_reading_fabric && discovery_is_done(sm_discovery(sm), PRIORITY_BACKGROUND)) {
        standby->is_reading_fabric = false;
        if (!standby->silent_since)
            look_for_idle_master(sm);
        subnet_publish(sm->subnet);
    }
    if (standby->phase == STANDBY_POLLING && has_answers(sm, PRIORITY_REPAIR))
        judge_poll(sm);
    else if (standby->phase == STANDBY_LOOKING_AROUND && has_answers(sm, PRIORITY_BRING_UP))
        find_master(sm);
    if (standby->phase == STANDBY_IDLE && sm->role == ROLE_STANDBY && !heed_rumour(sm) &&
        sm_is_due(sm, MIN(standby->poll_at, standby->slow_poll_at)))
        begin_poll(sm);
    if (standby->phase != STANDBY_IDLE && standby->phase != STANDBY_NEW &&
        !sm->successor.reads.count && has_answers(sm, PRIORITY_BRING_UP))
        sm_turn_by(sm, 0);
}
