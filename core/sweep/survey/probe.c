#include "core/sweep/survey/probe.h"

#include "core/sweep/holds.h"
#include "core/sweep/keys.h"
#include "core/sweep/survey/survey.h"
#include "core/wire/field.h"

enum { WAVES_FOR_A_CLAIM = 3 };

static bool is_about_peer(enum exclusion trouble)
{
    return trouble >= EXCLUDED_SILENT_PEER && trouble <= EXCLUDED_TOO_FAR;
}

static bool can_probe(const struct sweep *sweep, struct port_ref ref)
{
    return node_work(sweep, ref.node)->is_switch || port_ref_equal(ref, sweep->draft->local);
}

static void note_change(struct sweep *sweep, struct port_ref a, struct port_ref b, bool came_up)
{
    VECTOR_PUSH(&sweep->link_changes, (struct link_change){a, b, came_up});
    port_work(sweep, a)->was_armed = port_work(sweep, b)->was_armed = false;
    sweep_touch(sweep, a.node);
    sweep_touch(sweep, b.node);
}

/* A switch that keeps losing links is probably dead, and its other neighbours will know. */
static void doubt_neighbours(struct sweep *sweep, uint32_t id)
{
    const struct node *node = map_node(sweep->draft, id);
    FOR_EACH_PORT(number, node) {
        struct port_ref peer = node->ports[number].peer;
        if (peer.node && node_work(sweep, peer.node)->is_switch)
            survey_doubt(sweep, peer, READ_IF_CHANGED);
    }
}

void probe_drop_link(struct sweep *sweep, struct port_ref near)
{
    struct port_ref far = map_port(sweep->draft, near)->peer;
    if (!far.node)
        return;
    sweep->paths_are_stale |= port_ref_equal(node_work(sweep, far.node)->via, near) ||
                              port_ref_equal(node_work(sweep, near.node)->via, far);
    sweep->topology_changed = sweep->may_have_orphans = true;
    draft_unlink(sweep->draft, near);
    sweep_touch(sweep, near.node);
    sweep_touch(sweep, far.node);
}

static void lose_link(struct sweep *sweep, struct port_ref near)
{
    struct port_ref far = map_port(sweep->draft, near)->peer;
    if (!far.node)
        return;
    struct node_work *beyond = node_work(sweep, far.node);
    sweep->lost_a_link = true;
    probe_drop_link(sweep, near);
    note_change(sweep, near, far, false);
    if (!can_probe(sweep, far))
        return;
    survey_mark_visited(sweep, far.node);
    survey_doubt_link(sweep, far);
    if (beyond->is_switch && ++beyond->links_lost == 2)
        doubt_neighbours(sweep, far.node);
}

static void clear_peer_trouble(struct sweep *sweep, struct port_ref ref)
{
    if (is_about_peer(map_port(sweep->draft, ref)->exclusion))
        draft_edit_port(sweep->draft, ref)->exclusion = NOT_EXCLUDED;
    port_work(sweep, ref)->probe_strikes = 0;
}

static void make_link(struct sweep *sweep, struct port_ref near, struct port_ref far)
{
    clear_peer_trouble(sweep, near);
    clear_peer_trouble(sweep, far);
    if (port_ref_equal(map_port(sweep->draft, near)->peer, far))
        return;
    lose_link(sweep, far);
    draft_link(sweep->draft, near, far);
    sweep->topology_changed = true;
    /* The link may be all that joins a switch to the rest. */
    sweep->paths_are_stale |=
        node_work(sweep, far.node)->is_switch && !node_work(sweep, far.node)->reachable;
    if (!sweep->is_first)
        note_change(sweep, near, far, true);
}

static void send_probe(struct sweep *sweep, struct port_ref ref)
{
    struct port_work *work = port_work(sweep, ref);
    struct query *probe = exchange_query(sweep->exchange, &node_info_receiver, NULL, ref, 0);
    probe->smp.path = node_work(sweep, ref.node)->path;
    probe->smp.path.ports[++probe->smp.path.hops] = ref.port;
    probe->smp.m_key = keys_behind(sweep, ref, work->probe_strikes);
    /* A device that has been set aside may cost one timeout, not several. */
    probe->smp.once = is_about_peer(map_port(sweep->draft, ref)->exclusion);
    work->probe = PROBE_OUT;
    work->seen_guid = 0;
    exchange_send(sweep->exchange, probe);
}

void probe_examine_port(struct sweep *sweep, struct port_ref ref, enum read_depth depth)
{
    struct port *port = draft_edit_port(sweep->draft, ref);
    struct port_work *work = port_work(sweep, ref);
    bool must_probe = work->must_probe, was_armed = work->was_armed;
    work->must_probe = false;
    work->was_armed = port->state >= PORT_ARMED;
    work->is_active = port->state == PORT_ACTIVE;
    if (port->state == PORT_DOWN) {
        work->refuses_tuning = false;
        clear_peer_trouble(sweep, ref);
        port_forget_tables(port);
        lose_link(sweep, ref);
        return;
    }
    if (port->state != PORT_ACTIVE && (depth != READ_BEYOND_INIT || was_armed)) {
        /* The link has been down, so either end may have been reset, or the cable moved. */
        port_forget_tables(port);
        must_probe |= port->peer.node != NO_NODE;
        if (was_armed && port->state == PORT_INIT && port->peer.node) {
            note_change(sweep, ref, port->peer, false);
            note_change(sweep, ref, port->peer, true);
        }
    }

    bool is_unexplored = !port->peer.node && !is_about_peer(port->exclusion);
    if (!can_probe(sweep, ref) || work->probe != PROBE_NONE ||
        !(must_probe || is_unexplored || depth == READ_ALL))
        return;
    if (node_work(sweep, ref.node)->path.hops < MAX_HOPS)
        send_probe(sweep, ref);
    else if (!port->peer.node)
        holds_set_aside(sweep, ref, EXCLUDED_TOO_FAR, NULL);
}

static bool has_same_shape(const struct node *node, const uint8_t *info)
{
    return node->type == field_get(info, IB_NODE_TYPE_F) &&
           node->port_count == field_get(info, IB_NODE_NPORTS_F);
}

/* Makes the port that answered an endport of the subnet. */
static void admit(struct sweep *sweep, struct port_ref endport, const struct query *probe)
{
    uint64_t guid = field_get64(probe->smp.reply, IB_NODE_PORT_GUID_F);
    if (map_port(sweep->draft, endport)->guid == guid)
        return;
    draft_set_port_guid(sweep->draft, endport, guid);
    draft_edit_port(sweep->draft, endport)->m_key = keys_first(sweep, guid, probe);
    sweep->topology_changed = true;
}

static void meet_new_switch(struct sweep *sweep, const struct query *probe, struct port_ref far)
{
    struct node_work *work = node_work(sweep, far.node);
    work->via = probe->about;
    work->reachable = node_work(sweep, probe->about.node)->reachable ||
                      !node_work(sweep, probe->about.node)->is_switch;
    /* The probe came in by this port, so there is no need to send one back. */
    work->ports[far.port].probe = PROBE_DONE;
    work->ports[far.port].seen_guid = map_node(sweep->draft, probe->about.node)->guid;
    work->ports[far.port].seen_port = probe->about.port;
    survey_mark_visited(sweep, far.node);
    admit(sweep, port_ref(far.node, 0), probe);
    make_link(sweep, probe->about, far);
    survey_visit_now(sweep, port_ref(far.node, 0), READ_ALL);
}

static void meet_known_switch(struct sweep *sweep, struct port_ref near, struct port_ref far)
{
    const struct port_work *other = port_work(sweep, far);
    bool is_known = port_ref_equal(map_port(sweep->draft, near)->peer, far);
    bool is_mutual = other->seen_guid == map_node(sweep->draft, near.node)->guid &&
                     other->seen_port == near.port && !port_ref_equal(near, far);
    if (is_known || is_mutual)
        make_link(sweep, near, far);
    if (!is_known && other->probe == PROBE_NONE)
        survey_doubt_link(sweep, far);
    else if (!port_work(sweep, near)->is_active && !sweep->is_first)
        survey_doubt(sweep, far, READ_PORTS);
}

static void meet_adapter(struct sweep *sweep, const struct query *probe, struct port_ref far)
{
    struct port_ref rival = map_port(sweep->draft, far)->peer;
    if (port_ref_equal(far, sweep->draft->local) && !port_ref_equal(rival, probe->about))
        return;
    if (rival.node && !port_ref_equal(rival, probe->about))
        return;
    admit(sweep, far, probe);
    make_link(sweep, probe->about, far);
    if (!port_ref_equal(far, sweep->draft->local))
        survey_visit_now(sweep, far, READ_ALL);
}

static void meet(struct sweep *sweep, const struct query *probe)
{
    const uint8_t *info = probe->smp.reply;
    struct port_ref near = probe->about;
    struct port_work *work = port_work(sweep, near);
    work->seen_guid = field_get64(info, IB_NODE_GUID_F);
    work->seen_port = field_get(info, IB_NODE_LOCAL_PORT_F);

    const struct node *node = map_find_node(sweep->draft, work->seen_guid);
    struct port_ref far = port_ref(node ? node->id : NO_NODE, work->seen_port);
    struct port_ref owner = map_find_port(sweep->draft, field_get64(info, IB_NODE_PORT_GUID_F));
    bool fits = node ? has_same_shape(node, info) &&
                           (!owner.node ||
                            port_ref_equal(owner, port_ref(node->id, node_endport(node, far.port))))
                     : !owner.node;
    if (!fits || !port_ref_equal(map_port(sweep->draft, near)->peer, far))
        lose_link(sweep, near);
    if (!fits)
        return;

    bool is_switch = field_get(info, IB_NODE_TYPE_F) == NODE_SWITCH;
    if (!node)
        far.node = sweep_add_node(sweep, info)->id;
    if (!is_switch)
        meet_adapter(sweep, probe, far);
    else if (node)
        meet_known_switch(sweep, near, far);
    else
        meet_new_switch(sweep, probe, far);
}

void probe_handle_result(struct sweep *sweep, const struct query *probe)
{
    struct port_work *work = port_work(sweep, probe->about);
    work->probe = PROBE_DONE;
    if (sweep_is_cancelled(sweep))
        return;
    if (!probe->failed) {
        meet(sweep, probe);
        return;
    }
    work->probe = probe->smp.outcome == SMP_ANSWERED ? PROBE_NONSENSE : PROBE_UNANSWERED;
}

static void retry_claim(struct sweep *sweep, struct port_ref near, struct port_work *work)
{
    bool was_set_aside = map_port(sweep->draft, near)->exclusion == EXCLUDED_DUPLICATE_GUID;
    const struct node *node = map_find_node(sweep->draft, work->seen_guid);
    /* A switch that could not be read has had no chance to confirm the claim. */
    work->probe_strikes += !node || !port_work(sweep, port_ref(node->id, 0))->read_strikes;
    if (work->probe_strikes >= WAVES_FOR_A_CLAIM || (was_set_aside && node)) {
        work->probe_strikes = 0;
        holds_set_aside(sweep, near, EXCLUDED_DUPLICATE_GUID, node ? node_name(node).text : NULL);
        return;
    }
    survey_doubt_link(sweep, near);
    if (!node || work->seen_port > node->port_count)
        return;
    struct port_ref rival = node->ports[work->seen_port].peer;
    if (rival.node)
        survey_doubt_link(sweep, rival);
    if (node->type == NODE_SWITCH)
        survey_doubt_link(sweep, port_ref(node->id, work->seen_port));
}

static void retry_silence(struct sweep *sweep, struct port_ref near, enum probe_state outcome)
{
    struct port_work *work = port_work(sweep, near);
    const struct port *port = map_port(sweep->draft, near);
    bool was_set_aside = is_about_peer(port->exclusion);
    if (++work->probe_strikes < keys_attempts(sweep) && !was_set_aside) {
        survey_doubt_link(sweep, near);
        return;
    }
    struct name name = port_name(sweep->draft, port->peer);
    holds_set_aside(sweep, near,
                    outcome == PROBE_NONSENSE ? EXCLUDED_BAD_PEER : EXCLUDED_SILENT_PEER,
                    port->peer.node ? name.text : NULL);
    probe_drop_link(sweep, near);
}

void probe_end_wave(struct sweep *sweep, uint32_t id)
{
    FOR_EACH_PORT(number, map_node(sweep->draft, id)) {
        struct port_ref ref = port_ref(id, number);
        struct port_work *work = port_work(sweep, ref);
        const struct port *port = map_port(sweep->draft, ref);
        enum probe_state outcome = work->probe;
        work->probe = PROBE_NONE;
        if (outcome == PROBE_UNANSWERED || outcome == PROBE_NONSENSE)
            retry_silence(sweep, ref, outcome);
        else if (port->peer.node || port->state == PORT_DOWN || !can_probe(sweep, ref))
            work->must_probe &= node_work(sweep, id)->is_pending;
        else if (work->seen_guid)
            retry_claim(sweep, ref, work);
        else if (!is_about_peer(port->exclusion))
            survey_doubt_link(sweep, ref);
        work->seen_guid = 0;
    }
}

static void meet_local(struct sweep *sweep, const struct query *probe, void *unused)
{
    (void)unused;
    if (probe->failed)
        return;
    struct node *node = sweep_add_node(sweep, probe->smp.reply);
    unsigned arrival = field_get(probe->smp.reply, IB_NODE_LOCAL_PORT_F);
    sweep->draft->local = port_ref(node->id, node_endport(node, arrival));
    node_work(sweep, node->id)->reachable = true;
    admit(sweep, sweep->draft->local, probe);
    survey_doubt(sweep, sweep->draft->local, READ_ALL);
}

bool probe_find_local(struct sweep *sweep)
{
    for (unsigned attempt = 0; attempt < keys_attempts(sweep) && !sweep->draft->local.node;
         attempt++) {
        struct query *probe =
            exchange_query(sweep->exchange, &node_info_receiver, NULL, port_ref(NO_NODE, 0), 0);
        probe->smp.m_key = keys_candidate(sweep, sweep->identity->port_guid, attempt);
        exchange_send(sweep->exchange, probe);
        while (sweep_take_facts(sweep, meet_local, NULL))
            continue;
    }
    return sweep->draft->local.node != NO_NODE;
}
