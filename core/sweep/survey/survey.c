#include "core/sweep/survey/survey.h"

#include <sys/param.h>

#include "core/sweep/holds.h"
#include "core/sweep/keys.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/survey/changes.h"
#include "core/sweep/survey/paths.h"
#include "core/sweep/survey/probe.h"
#include "core/wire/field.h"

/* Each switch asks about all its ports at once, so this bounds the queries in memory. */
enum { SWITCHES_AT_ONCE = 256, MAX_WAVES = 16 };

void survey_mark_visited(struct sweep *sweep, uint32_t id)
{
    struct node_work *work = node_work(sweep, id);
    if (!work->is_visited)
        VECTOR_PUSH(&sweep->visited, id);
    work->is_visited = true;
}

/* False if the node has been read that deeply in this wave. */
static bool want(struct sweep *sweep, struct port_ref ref, enum read_depth depth)
{
    struct node_work *work = node_work(sweep, ref.node);
    if (work->is_switch && work->done >= depth)
        return false;
    work->wanted = MAX(work->wanted, depth);
    work->ports[ref.port].needs_read = !work->is_switch;
    return true;
}

static void add_pending(struct sweep *sweep, uint32_t id)
{
    if (!node_work(sweep, id)->is_pending)
        VECTOR_PUSH(&sweep->pending, id);
    node_work(sweep, id)->is_pending = true;
}

void survey_doubt(struct sweep *sweep, struct port_ref ref, enum read_depth depth)
{
    if (want(sweep, ref, depth))
        add_pending(sweep, ref.node);
}

void survey_doubt_link(struct sweep *sweep, struct port_ref ref)
{
    /* An adapter forwards nothing, so only the SM's own can look behind its port. */
    bool can_probe =
        node_work(sweep, ref.node)->is_switch || port_ref_equal(ref, sweep->draft->local);
    port_work(sweep, ref)->must_probe = can_probe && ref.port;
    survey_doubt(sweep, ref, READ_PORTS);
}

void survey_doubt_all(struct sweep *sweep, enum read_depth depth)
{
    struct port_ref local = sweep->draft->local;
    if (!local.node)
        return;
    survey_doubt(sweep, local, depth);
    /* With no switch nothing reports a change. */
    if (!map_next_switch(sweep->draft, NO_NODE))
        survey_doubt(sweep, local, READ_ALL);
    FOR_EACH_SWITCH(node, sweep->draft)
        survey_doubt(sweep, port_ref(node->id, 0), depth);
}

static bool is_reachable(const struct sweep *sweep, struct port_ref ref)
{
    const struct node_work *work = node_work(sweep, ref.node);
    if (work->is_switch)
        return work->reachable;
    struct port_ref link = path_last_link(sweep, ref);
    return port_ref_equal(ref, sweep->draft->local) || (link.node && is_reachable(sweep, link));
}

/* Whether every link on the way has been seen to stand in this wave. If not, asks for that. */
static bool path_is_confirmed(struct sweep *sweep, struct port_ref ref)
{
    for (ref = path_last_link(sweep, ref); ref.node; ref = path_last_link(sweep, ref)) {
        const struct node_work *work = node_work(sweep, ref.node);
        bool has_failed = work->get_failed || work->set_failed;
        if (!work->done && !work->is_reading && !has_failed)
            survey_doubt(sweep, ref, READ_IF_CHANGED);
        if (!work->done || has_failed || work->ports[ref.port].probe == PROBE_OUT ||
            (work->is_switch && (work->is_reading || work->wanted > work->done)))
            return false;
    }
    return true;
}

static void begin_visit(struct sweep *sweep, struct port_ref ref)
{
    struct node_work *work = node_work(sweep, ref.node);
    const struct node *node = map_node(sweep->draft, ref.node);
    survey_mark_visited(sweep, ref.node);
    work->is_reading = true;
    work->reading_port = ref.port;
    work->ports[ref.port].needs_read = false;
    work->visit.depth = work->wanted;
    work->visit.read_ports = false;
    work->visit.learns_key = sweep_options(sweep)->m_key_lookup;
    work->visit.clears_change =
        sweep->role == SM_MASTER && !sweep_options(sweep)->dry_run &&
        (sweep->is_first || node->ports[0].lid || sweep->claims_new_switches) &&
        !exclusion_bars_writes(node->ports[0].exclusion);
    sweep->switches_reading += work->is_switch;

    struct query *query = work->is_switch ? sweep_query(sweep, &switch_info_receiver, ref, 0)
                                          : sweep_query(sweep, &port_info_receiver, ref,
                                                        port_info_modifier(node, ref.port));
    work->path = query->smp.path;
    exchange_send(sweep->exchange, query);
}

/* Begins the node's next visit if it can. False if nothing more is wanted of the node. */
static bool advance(struct sweep *sweep, uint32_t id)
{
    struct node_work *work = node_work(sweep, id);
    if (work->is_reading || work->get_failed || work->set_failed)
        return false;
    if (sweep->paths_are_stale)
        paths_rebuild(sweep, NULL);

    bool is_waiting = false;
    unsigned last = work->is_switch ? 0 : map_node(sweep->draft, id)->port_count;
    for (unsigned number = !work->is_switch; number <= last; number++) {
        struct port_ref ref = port_ref(id, number);
        if (work->is_switch ? work->wanted <= work->done : !work->ports[number].needs_read)
            continue;
        bool has_room =
            !work->is_switch || (sweep->switches_reading < SWITCHES_AT_ONCE &&
                                 exchange_outstanding(sweep->exchange) < EXCHANGE_BACKLOG);
        if (has_room && is_reachable(sweep, ref) && path_is_confirmed(sweep, ref)) {
            begin_visit(sweep, ref);
            return false;
        }
        is_waiting = true;
    }
    return is_waiting;
}

void survey_visit_now(struct sweep *sweep, struct port_ref ref, enum read_depth depth)
{
    if (want(sweep, ref, depth) && advance(sweep, ref.node))
        add_pending(sweep, ref.node);
}

static void advance_pending(struct sweep *sweep)
{
    size_t kept = 0;
    for (size_t i = 0; i < sweep->pending.count; i++) {
        uint32_t id = sweep->pending.items[i];
        if (advance(sweep, id))
            sweep->pending.items[kept++] = id;
        else
            node_work(sweep, id)->is_pending = false;
    }
    sweep->pending.count = kept;
}

/* A switch that has lost its LID, or has no link in use, may have been reset. */
static void notice_reset(struct sweep *sweep, struct node *node)
{
    if (lids_port_is_live(node, 0) &&
        field_get(node->ports[0].info, IB_PORT_LID_F) == node->ports[0].lid)
        return;
    sweep->topology_changed |= node->lft != NULL;
    shared_unref(node->lft);
    shared_unref(node->mft);
    node->lft = NULL;
    node->mft = NULL;
    node_work(sweep, node->id)->mft_top_sent = 0;
    port_forget_tables(&node->ports[0]);
}

static void end_visit(struct sweep *sweep, uint32_t id)
{
    struct node_work *work = node_work(sweep, id);
    enum read_depth depth = work->visit.depth;
    work->visit.depth = READ_NOTHING;
    work->is_reading = false;
    sweep->switches_reading -= work->is_switch;
    if (work->get_failed || work->set_failed || sweep_is_cancelled(sweep))
        return;

    work->ports[work->reading_port].read_strikes = 0;
    if (work->visit.read_ports) {
        if (depth == READ_IF_CHANGED)
            depth = READ_PORTS;
        sweep_touch(sweep, id);
        if (work->is_switch && depth != READ_BEYOND_INIT)
            notice_reset(sweep, work->visit.node);
        unsigned last = work->is_switch ? work->visit.node->port_count : work->reading_port;
        /*
         * Neighbouring switches are cabled alike: in step, their probes would all hit one device.
         */
        unsigned first = work->is_switch ? 1 : last, count = last - first + 1;
        for (unsigned i = 0; i < count; i++)
            probe_examine_port(sweep, port_ref(id, first + (i + id) % count), depth);
    }
    work->done = MAX(work->done, depth);
    if (advance(sweep, id))
        add_pending(sweep, id);
}

static void handle_fact(struct sweep *sweep, const struct query *fact, void *unused)
{
    (void)unused;
    if (!fact->visit) {
        probe_handle_result(sweep, fact);
        return;
    }
    struct node_work *work = node_work(sweep, fact->about.node);
    if (fact->failed)
        *(fact->smp.is_set ? &work->set_failed : &work->get_failed) = true;
    if (fact->ends_visit)
        end_visit(sweep, fact->about.node);
}

/* Ports that found the switch wait for its own probes, and would take it for a duplicate. */
static void turn_away_claimants(struct sweep *sweep, uint64_t guid, const char *name)
{
    VECTOR_FOR_EACH(id, &sweep->visited) {
        FOR_EACH_PORT(number, map_node(sweep->draft, *id)) {
            struct port_ref near = port_ref(*id, number);
            if (port_work(sweep, near)->seen_guid != guid)
                continue;
            holds_set_aside(sweep, near, EXCLUDED_SILENT_PEER, name);
            port_work(sweep, near)->seen_guid = 0;
        }
    }
}

/* Cuts off a device that has failed in several waves. Its neighbours keep probing for it. */
static void give_up(struct sweep *sweep, struct port_ref endport)
{
    const struct node *node = map_node(sweep->draft, endport.node);
    struct name name = port_name(sweep->draft, endport);
    FOR_EACH_PORT(number, node) {
        struct port_ref near = map_port(sweep->draft, port_ref(endport.node, number))->peer;
        if (!near.node || node_endport(node, number) != endport.port)
            continue;
        holds_set_aside(sweep, near, EXCLUDED_SILENT_PEER, name.text);
        probe_drop_link(sweep, near);
        node = map_node(sweep->draft, endport.node);
        port_work(sweep, near)->seen_guid = 0;
    }
    if (node->type == NODE_SWITCH)
        turn_away_claimants(sweep, node->guid, name.text);
}

/* False if the device that failed is the SM's own. */
static bool judge_failure(struct sweep *sweep, uint32_t id)
{
    struct node_work *work = node_work(sweep, id);
    struct port_ref endport = port_ref(id, work->reading_port);
    struct port_work *strikes = port_work(sweep, endport);
    bool is_local = port_ref_equal(endport, sweep->draft->local);
    if (work->get_failed && keys_try_next(sweep, endport, ++strikes->read_strikes)) {
        strikes->needs_read = !work->is_switch;
    } else if (work->get_failed && is_local) {
        return false;
    } else if (work->get_failed) {
        strikes->read_strikes = 0;
        give_up(sweep, endport);
    } else {
        holds_strike(sweep, endport);
    }
    /* PortStateChange may have been cleared already, and would not tell of the change again. */
    work->wanted = MAX(work->wanted, READ_PORTS);
    add_pending(sweep, id);
    return true;
}

/* Only a node that has lost a link can have been cut off, and each of those is touched. */
static void drop_unreachable(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->touched.count; i++) {
        uint32_t id = sweep->touched.items[i];
        if (node_work(sweep, id)->is_switch && !node_work(sweep, id)->reachable)
            FOR_EACH_PORT(number, map_node(sweep->draft, id))
                probe_drop_link(sweep, port_ref(id, number));
    }
    sweep->paths_are_stale = sweep->may_have_orphans = false;
    for (size_t i = 0; i < sweep->touched.count; i++) {
        uint32_t id = sweep->touched.items[i];
        FOR_EACH_ENDPORT(number, map_node(sweep->draft, id)) {
            if (is_reachable(sweep, port_ref(id, number)))
                continue;
            changes_report_departure(sweep, port_ref(id, number));
            draft_set_port_guid(sweep->draft, port_ref(id, number), 0);
            struct port *port = draft_edit_port(sweep->draft, port_ref(id, number));
            port_forget_tables(port);
            *port = (struct port){0};
            *port_work(sweep, port_ref(id, number)) = (struct port_work){0};
        }
        if (node_next_endport(map_node(sweep->draft, id), 0) > MAX_PORTS)
            sweep_remove_node(sweep, id);
    }
}

static void keep_present(const struct sweep *sweep, id_list *ids)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(id, ids)
        if (node_work(sweep, *id))
            ids->items[kept++] = *id;
    ids->count = kept;
}

static void settle_topology(struct sweep *sweep)
{
    if (sweep->paths_are_stale)
        paths_rebuild(sweep, NULL);
    changes_report_links(sweep);
    if (!sweep->may_have_orphans)
        return;
    drop_unreachable(sweep);
    keep_present(sweep, &sweep->visited);
    keep_present(sweep, &sweep->pending);
    keep_present(sweep, &sweep->touched);
    VECTOR_FOR_EACH(suspect, &sweep->suspects)
        if (!node_work(sweep, suspect->node))
            suspect->node = NO_NODE;
}

static bool end_wave(struct sweep *sweep)
{
    bool local_answers = true;
    VECTOR_FOR_EACH(id, &sweep->visited) {
        struct node_work *work = node_work(sweep, *id);
        bool has_failed = work->get_failed || work->set_failed;
        if (has_failed)
            local_answers &= judge_failure(sweep, *id);
        else if (!work->is_pending)
            work->wanted = READ_NOTHING;
        work->done = READ_NOTHING;
        work->links_lost = 0;
        work->get_failed = work->set_failed = false;
    }
    settle_topology(sweep);
    VECTOR_FOR_EACH(id, &sweep->visited) {
        node_work(sweep, *id)->is_visited = false;
        probe_end_wave(sweep, *id);
    }
    sweep->visited.count = 0;
    settle_topology(sweep);
    return local_answers;
}

void survey_doubtful(struct sweep *sweep)
{
    if (!sweep->draft->local.node && !probe_find_local(sweep))
        return;
    for (unsigned wave = 0; wave < MAX_WAVES && sweep->pending.count; wave++) {
        do
            advance_pending(sweep);
        while (sweep_take_facts(sweep, handle_fact, NULL));
        if (sweep_is_cancelled(sweep))
            return;
        if (!end_wave(sweep)) {
            sweep_forget_fabric(sweep);
            return;
        }
    }
}
