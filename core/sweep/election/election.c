#include "core/sweep/election/election.h"

#include "core/base/journal.h"
#include "core/sweep/keys.h"
#include "core/sweep/survey/paths.h"
#include "core/wire/field.h"

enum { NOTICE_INFORMATIONAL = 4, CHANGED_SM_PRIORITY = 0x08 };

struct peer *election_find(const struct election *election, uint64_t port_guid)
{
    VECTOR_FOR_EACH(peer, &election->peers)
        if (peer->sm.port_guid == port_guid)
            return peer;
    return NULL;
}

void election_mark_all_due(struct election *election)
{
    VECTOR_FOR_EACH(peer, &election->peers)
        peer->is_due = true;
}

bool election_ranks_higher(const struct peer_sm *one, const struct peer_sm *other)
{
    return one->priority != other->priority ? one->priority > other->priority
                                            : one->port_guid < other->port_guid;
}

struct peer *election_best(const struct election *election, enum sm_state state)
{
    struct peer *best = NULL;
    VECTOR_FOR_EACH(peer, &election->peers)
        if (peer->sm.state == state && !peer->sm.key_differs &&
            (!best || election_ranks_higher(&peer->sm, &best->sm)))
            best = peer;
    return best;
}

bool election_outranks_us(const struct sweep *sweep, const struct peer *peer)
{
    struct peer_sm us = {sweep->identity->port_guid, .priority = sweep->identity->priority};
    return peer && election_ranks_higher(&peer->sm, &us);
}

bool election_names_other_sm(const struct sweep *sweep, const struct port *endport)
{
    unsigned named = field_get(endport->info, IB_PORT_SMLID_F);
    return named && named != map_port(sweep->draft, sweep->draft->local)->lid;
}

/* A standby may have taken over while this master was out of its reach. */
static bool may_have_been_replaced(const struct sweep *sweep)
{
    FOR_EACH_TOUCHED(node, sweep)
        FOR_EACH_ENDPORT(number, node)
            if (election_names_other_sm(sweep, &node->ports[number]))
                return true;
    return map_port(sweep->draft, sweep->draft->local)->state != PORT_ACTIVE;
}

static void follow_is_sm_bits(const struct sweep *sweep, struct election *election)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(peer, &election->peers) {
        const struct port *port =
            map_port(sweep->draft, map_find_port(sweep->draft, peer->sm.port_guid));
        if (port && port->capabilities & CAP_IS_SM)
            election->peers.items[kept++] = *peer;
    }
    election->peers.count = kept;

    FOR_EACH_TOUCHED(node, sweep) {
        FOR_EACH_ENDPORT(number, node) {
            const struct port *port = &node->ports[number];
            if (!(port->capabilities & CAP_IS_SM) || port->guid == sweep->identity->port_guid)
                continue;
            if (!election_find(election, port->guid))
                VECTOR_PUSH(&election->peers, (struct peer){.sm.port_guid = port->guid});
            election_find(election, port->guid)->is_due = true;
        }
    }
}

static struct query *query_for(struct sweep *sweep, const struct peer *peer, uint32_t modifier)
{
    struct port_ref ref = map_find_port(sweep->draft, peer->sm.port_guid);
    struct query *query = exchange_query(sweep->exchange, &sm_info_receiver, NULL, ref, modifier);
    path_to(sweep, ref, &query->smp.path);
    query->smp.m_key = map_port(sweep->draft, ref)->m_key;
    return query;
}

static void record_answer(struct sweep *sweep, const struct query *fact, void *election)
{
    struct peer *peer = election_find(election, map_port(sweep->draft, fact->about)->guid);
    struct peer_sm before = peer->sm;
    const uint8_t *info = fact->smp.reply;
    peer->is_silent = fact->failed;
    if (fact->failed) {
        peer->sm.state = SM_NOT_ACTIVE;
        return;
    }
    uint64_t our_key = sweep->identity->sm_key;
    peer->sm.state = field_get(info, IB_SMINFO_STATE_F);
    peer->sm.priority = field_get(info, IB_SMINFO_PRIO_F);
    peer->sm.activity = field_get(info, IB_SMINFO_ACT_F);
    peer->sm.key_differs = our_key && field_get64(info, IB_SMINFO_KEY_F) != our_key;
    peer->is_verified = !peer->sm.key_differs;

    uint64_t guid = map_node(sweep->draft, fact->about.node)->guid;
    if (peer->sm.key_differs && !before.key_differs)
        journal_add(LEVEL_ERROR, "sm-key", guid, fact->about.port,
                    "the SM at %s has another SM_Key and is ignored; give both the same sm_key",
                    port_name(sweep->draft, fact->about).text);
    if (peer->sm.state != before.state || peer->sm.priority != before.priority)
        journal_add(LEVEL_VERBOSE, "peer-sm", guid, fact->about.port,
                    "the SM at %s is %s, with priority %u",
                    port_name(sweep->draft, fact->about).text, sm_state_name(peer->sm.state),
                    peer->sm.priority);
}

void election_poll(struct sweep *sweep, struct election *election)
{
    keys_guard_sm_info(sweep);
    follow_is_sm_bits(sweep, election);
    if (sweep->role == SM_MASTER && election->peers.count && may_have_been_replaced(sweep))
        election_mark_all_due(election);
    election_ask_due(sweep, election);
}

void election_ask_due(struct sweep *sweep, struct election *election)
{
    VECTOR_FOR_EACH(peer, &election->peers) {
        if (!peer->is_due)
            continue;
        peer->is_due = false;
        struct query *query = query_for(sweep, peer, 0);
        /* A standby asks again soon enough, and must look at a silent master's port at once. */
        query->smp.once = peer->is_silent || sweep->role == SM_STANDBY;
        exchange_send(sweep->exchange, query);
    }
    while (sweep_take_facts(sweep, record_answer, election))
        continue;
}

static void record_acceptance(struct sweep *sweep, const struct query *fact, void *accepted)
{
    (void)sweep;
    *(bool *)accepted = !fact->failed;
}

bool election_send(struct sweep *sweep, const struct peer *peer, enum sm_control control,
                   enum sm_state state)
{
    uint8_t info[ATTRIBUTE_SIZE];
    identity_encode(sweep->identity, info);
    field_set(info, IB_SMINFO_STATE_F, state);
    struct query *query = query_for(sweep, peer, control);
    query_make_set(query, info, sizeof info);
    exchange_send(sweep->exchange, query);
    bool accepted = false;
    while (sweep_take_facts(sweep, record_acceptance, &accepted))
        continue;
    return accepted;
}

bool election_prod(struct sweep *sweep, const struct peer *peer)
{
    const struct map *map = sweep->draft;
    const struct port *own = map_port(map, map->local);
    const struct port *other = map_port(map, map_find_port(map, peer->sm.port_guid));
    uint16_t own_lid = field_get(own->info, IB_PORT_LID_F);
    struct mad trap = {
        .address.lid = field_get(other->info, IB_PORT_LID_F),
        .smp = {.base_version = UMAD_BASE_VERSION,
                .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                .class_version = 1,
                .method = UMAD_METHOD_TRAP,
                .tid = htobe64(++sweep->identity->activity),
                .attr_id = htobe16(UMAD_ATTR_NOTICE)},
    };
    uint8_t *notice = trap.smp.data;
    field_set(notice, IB_NOTICE_IS_GENERIC_F, 1);
    field_set(notice, IB_NOTICE_TYPE_F, NOTICE_INFORMATIONAL);
    field_set(notice, IB_NOTICE_PRODUCER_F, map_node(map, map->local.node)->type);
    field_set(notice, IB_NOTICE_TRAP_NUMBER_F, UMAD_SM_LOCAL_CHANGES_TRAP);
    field_set(notice, IB_NOTICE_ISSUER_LID_F, own_lid);
    field_set(notice, IB_NOTICE_DATA_144_LID_F, own_lid);
    field_set(notice, IB_NOTICE_DATA_144_CAPMASK_F, own->capabilities | CAP_IS_SM);
    /* The flag for "other local changes", and which one. */
    notice[15] = 1;
    store16(notice + 20, CHANGED_SM_PRIORITY);
    if (!own_lid || !trap.address.lid)
        return false;
    pipeline_reply(sweep->identity->pipeline, &trap, &trap.smp, sizeof trap.smp);
    return true;
}
