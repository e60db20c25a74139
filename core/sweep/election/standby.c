/*
 * A standby writes nothing, and watches one SM. The next in line polls the master several times a
 * second, and takes over early only on proof: the master's link is down, or its IsSM bit is clear.
 * A master that is merely silent may be about to resume, and gets the configured time in full.
 */
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/survey/paths.h"
#include "core/sweep/survey/survey.h"

enum { MAX_SEARCHES = 6 };

#define FAST_POLL_INTERVAL (150 * MILLISECOND)

static int64_t slow_interval(const struct sm *sm)
{
    return MAX(sweep_options(&sm->sweep)->sminfo_polling_timeout * MILLISECOND, FAST_POLL_INTERVAL);
}

/* The switch port that faced the master, if it is still in the map. */
static struct port_ref master_location(const struct sm *sm)
{
    const struct node *node = map_find_node(sm->sweep.draft, sm->standby.master_switch);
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
    const struct map *map = sm->sweep.draft;
    int64_t patience = slow_interval(sm) * MAX(sweep_options(&sm->sweep)->polling_retry_number, 1);
    if (!standby->master ||
        (standby->silent_since && clock_now() - standby->silent_since >= patience))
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
    const struct map *map = sm->sweep.draft;
    struct port_ref location = path_last_link(&sm->sweep, map_find_port(map, port_guid));
    sm->standby.master = sm->standby.watched = port_guid;
    sm->standby.master_switch = map_node(map, location.node)->guid;
    sm->standby.master_switch_port = location.port;
}

static void note_master(struct sm *sm, const struct peer *master)
{
    struct standby *standby = &sm->standby;
    const struct map *map = sm->sweep.draft;
    struct port_ref ref = map_find_port(map, master->sm.port_guid);
    bool outranks_us = election_outranks_us(&sm->sweep, master);
    if (standby->master != master->sm.port_guid || standby->silent_since)
        journal_add(LEVEL_INFO, "master", map_node(map, ref.node)->guid, ref.port,
                    "the master is the SM at %s, with priority %u", port_name(map, ref).text,
                    master->sm.priority);
    /* A new master may have last seen us before we were a standby. */
    standby->is_introduced &= standby->master == master->sm.port_guid;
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
        if (is_candidate && !peer->sm.key_differs && election_outranks_us(&sm->sweep, peer) &&
            (!ahead || election_ranks_higher(&ahead->sm, &peer->sm)))
            ahead = peer;
    }
    return ahead;
}

/* Brings the draft up to date with what is in doubt. False if the SM's own port is lost. */
static bool observe(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    sweep_begin_round(sweep);
    survey_doubtful(sweep);
    if (sweep_is_cancelled(sweep))
        return false;
    const struct port *own = map_port(sweep->draft, sweep->draft->local);
    if (!own || (own->state == PORT_DOWN && sweep->draft->local.port)) {
        /* The master's silence counts only while we can listen. */
        sm->standby.silent_since = 0;
        if (role_change(sm, SM_DISCOVERING))
            role_start_over(sm, "the loss of the local port");
        return false;
    }
    election_poll(sweep, &sm->election);
    lids_observe(sweep);
    sweep_clear_touched(sweep);
    return !sweep_is_cancelled(sweep);
}

/* A trap needs both LIDs, and a new host may not have its own yet. */
static void introduce(struct sm *sm, const struct peer *master)
{
    const struct port *own = map_port(sm->sweep.draft, sm->sweep.draft->local);
    if (!sm->standby.is_introduced && own->state == PORT_ACTIVE)
        sm->standby.is_introduced = election_prod(&sm->sweep, master);
}

void standby_begin(struct sm *sm, uint64_t watched)
{
    struct sweep *sweep = &sm->sweep;
    sm->standby.watched = watched;
    sm->standby.poll_at = clock_now() + FAST_POLL_INTERVAL;
    sm->standby.slow_poll_at = clock_now() + slow_interval(sm);
    sm->standby.searches = 0;
    sweep->next_progress = NEVER;
    draft_set_routes(sweep->draft, NULL);
    lids_observe(sweep);
    sweep_clear_touched(sweep);
    sweep_publish(sweep);
    const struct peer *peer = election_find(&sm->election, watched);
    if (peer && peer->sm.state == SM_MASTER) {
        note_master(sm, peer);
        introduce(sm, peer);
    }
}

void standby_set_priority(struct sm *sm, uint8_t priority)
{
    const struct peer *master = election_best(&sm->election, SM_MASTER);
    if (sm->sweep.role == SM_STANDBY && master && priority > sm->identity.priority &&
        priority >= master->sm.priority)
        successor_copy_now(sm, master);
    sm->identity.priority = priority;
    sm->standby.slow_poll_at = 0;
    sm->agenda.polls_sms = true;
    /* Those behind us learn of it from the master. */
    if (sm->sweep.role == SM_STANDBY && master)
        election_prod(&sm->sweep, master);
}

/* A master that answers but does no work leaves new ports in Init. */
static void look_for_idle_master(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    unsigned count = 0;
    FOR_EACH_NODE(node, sweep->draft)
        FOR_EACH_ENDPORT(number, node)
            count += node->ports[number].state == PORT_INIT;
    unsigned stuck = MIN(count, sm->standby.ports_in_init);
    if (stuck && !sm->standby.ports_stuck_in_init)
        journal_add(LEVEL_ERROR, "idle-master", 0, 0,
                    "%u %s stayed in Init although the master at %s answers; it may be hung", stuck,
                    stuck == 1 ? "port has" : "ports have",
                    port_name(sweep->draft, map_find_port(sweep->draft, sm->standby.master)).text);
    sm->standby.ports_in_init = count;
    sm->standby.ports_stuck_in_init = stuck;
}

/* Only the next in line reads the fabric, so that a hundred standbys cost little. */
static void doubt_fabric(struct sweep *sweep)
{
    survey_doubt_all(sweep, READ_IF_CHANGED);
    FOR_EACH_NODE(node, sweep->draft)
        FOR_EACH_ENDPORT(number, node)
            if (node->ports[number].state == PORT_INIT)
                survey_doubt(sweep, port_ref(node->id, number), READ_PORTS);
}

/* The mirror needs the master's LID and our own port in use, and the master may change either. */
static void doubt_both_ends(struct sm *sm, bool is_slow_poll)
{
    struct sweep *sweep = &sm->sweep;
    struct port_ref ends[] = {sweep->draft->local, map_find_port(sweep->draft, sm->standby.master)};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        const struct port *port = map_port(sweep->draft, ends[i]);
        if (port && (is_slow_poll || !port->lid || port->state != PORT_ACTIVE))
            survey_doubt(sweep, ends[i], READ_PORTS);
    }
    if (is_slow_poll)
        port_forget_tables(draft_edit_port(sweep->draft, sweep->draft->local));
}

/* The master has cleared PortStateChange behind our back, so each switch on the way is read. */
static void doubt_way_to(struct sm *sm, struct port_ref ref)
{
    for (; ref.node; ref = path_last_link(&sm->sweep, ref))
        survey_doubt(&sm->sweep, ref, READ_PORTS);
}

/* Asks every SM but the watched one, which has just had its chance unless the way to it changes. */
static bool look_around(struct sm *sm)
{
    struct sweep *sweep = &sm->sweep;
    struct port_ref port = map_find_port(sweep->draft, sm->standby.master),
                    location = master_location(sm);
    doubt_way_to(sm, port.node ? port : location);
    if (!port.node && location.node)
        survey_doubt_link(sweep, location);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        peer->is_due = peer->sm.port_guid != sm->standby.watched;
    return observe(sm);
}

/* The watched SM did not answer as master. `was_ahead` is the standby that was ahead, or 0. */
static void find_master(struct sm *sm, uint64_t was_ahead)
{
    struct standby *standby = &sm->standby;
    if (standby->master && !standby->silent_since) {
        standby->silent_since = clock_now();
        log_info("the master has stopped answering as one");
    }
    if (!look_around(sm))
        return;

    const struct peer *master = election_best(&sm->election, SM_MASTER), *ahead = standby_ahead(sm);
    const struct peer *heir = election_find(&sm->election, was_ahead);
    if (!master && heir && heir->is_silent && !standby_master_may_live(sm)) {
        /* It may have taken over since we last asked, so its silence is a master's. */
        remember_as_master(sm, was_ahead);
        standby->silent_since = clock_now();
    }
    if (master)
        note_master(sm, master);
    else if (ahead)
        standby->watched = ahead->sm.port_guid;
    else if (standby_master_may_live(sm))
        standby->watched = standby->master;
    else if (role_change(sm, SM_DISCOVERING))
        role_start_over(sm, "the loss of the master");
}

static void follow_master(struct sm *sm, const struct peer *master, bool is_slow_poll)
{
    bool is_next = !standby_ahead(sm);
    note_master(sm, master);
    introduce(sm, master);
    successor_mirror(sm, is_next ? master : NULL);
    if (!is_slow_poll)
        return;
    if (!election_outranks_us(&sm->sweep, master))
        election_prod(&sm->sweep, master);
    if (is_next) {
        successor_ask_for_rivals(sm, master);
        look_for_idle_master(sm);
    } else {
        sm->standby.ports_in_init = sm->standby.ports_stuck_in_init = 0;
    }
    sweep_publish(&sm->sweep);
}

static void poll_master(struct sm *sm, bool is_slow_poll)
{
    struct peer *watched = election_find(&sm->election, sm->standby.watched),
                *ahead = standby_ahead(sm);
    uint64_t was_ahead = ahead ? ahead->sm.port_guid : 0;
    if (watched)
        watched->is_due = true;
    if (is_slow_poll && ahead)
        ahead->is_due = true;
    if (is_slow_poll && !ahead)
        doubt_fabric(&sm->sweep);
    doubt_both_ends(sm, is_slow_poll);
    if (!observe(sm))
        return;

    const struct peer *master = election_best(&sm->election, SM_MASTER);
    watched = election_find(&sm->election, sm->standby.watched);
    bool is_about_to_lead =
        watched && watched->sm.state == SM_DISCOVERING && election_outranks_us(&sm->sweep, watched);
    if (master)
        follow_master(sm, master, is_slow_poll);
    else if (is_slow_poll || !is_about_to_lead)
        find_master(sm, was_ahead);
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

int64_t standby_turn(struct sm *sm)
{
    struct standby *standby = &sm->standby;
    if (successor_heed_rumour(sm))
        return 0;
    int64_t now = clock_now();
    bool is_slow_poll = now >= standby->slow_poll_at;
    if (is_slow_poll)
        standby->slow_poll_at = now + slow_interval(sm);
    if (is_slow_poll || now >= standby->poll_at) {
        poll_master(sm, is_slow_poll);
        if (sm->sweep.role == SM_STANDBY && standby->master && !standby->silent_since)
            policy_watch_step(&sm->sweep, &sm->policy_watch, standby->master, standby_ahead(sm));
        standby->poll_at = next_fast_poll(sm);
    }
    return MIN(standby->poll_at, standby->slow_poll_at);
}
