#include "core/ha/election.h"

#include "core/base/journal.h"
#include "core/wire/field.h"

enum { NOTICE_INFORMATIONAL = 4, CHANGED_SM_PRIORITY = 0x08 };
/* Offsets in the Notice of trap 144. */
enum { NOTICE_144_HAS_OTHER_CHANGES = 15, NOTICE_144_CHANGE_FLAGS = 20 };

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

bool election_outranks_us(const struct election *election, const struct peer *peer)
{
    const struct identity *identity = election->subnet->identity;
    struct peer_sm us = {identity->port_guid, .priority = identity_priority(identity)};
    return peer && election_ranks_higher(&peer->sm, &us);
}

struct rivals election_rivals(const struct election *election)
{
    const struct options *options = subnet_options(election->subnet);
    if (options->ignore_other_sm || options->dry_run)
        return (struct rivals){0};
    const struct peer *better = election_best(election, SM_STANDBY);
    if (!election_outranks_us(election, better))
        better = election_best(election, SM_DISCOVERING);
    return (struct rivals){election_best(election, SM_MASTER),
                           election_outranks_us(election, better) ? better : NULL};
}

struct port_ref election_port(const struct election *election, const struct peer *peer)
{
    return map_find_port(election->subnet->draft, peer->sm.port_guid);
}

struct name election_name(const struct election *election, const struct peer *peer)
{
    return port_name(election->subnet->draft, election_port(election, peer));
}

static void follow_ports(struct election *election, const port_list *ports)
{
    VECTOR_FOR_EACH(ref, ports) {
        const struct port *port = subnet_port(election->subnet, *ref);
        if (!port || !port->guid || !(port->capabilities & CAP_IS_SM) ||
            port->guid == election->subnet->identity->port_guid)
            continue;
        if (!election_find(election, port->guid))
            VECTOR_PUSH(&election->peers,
                        (struct peer){.sm.port_guid = port->guid, .is_new = true});
        election_find(election, port->guid)->is_due = true;
    }
}

void election_follow(struct election *election, const struct changes *changes)
{
    size_t kept = 0;
    VECTOR_FOR_EACH(peer, &election->peers) {
        struct port_ref ref = election_port(election, peer);
        if (!ref.node || !(subnet_port(election->subnet, ref)->capabilities & CAP_IS_SM))
            continue;
        /* Its node left and came back, and the answer will not be told. */
        peer->is_asked &= election->client.count > 0;
        election->peers.items[kept++] = *peer;
    }
    election->peers.count = kept;
    follow_ports(election, &changes->reset);
    follow_ports(election, &changes->read);
}

static bool can_ask(const struct election *election, const struct peer *peer)
{
    struct port_ref ref = election_port(election, peer);
    return ref.node && subnet_reaches(election->subnet, ref);
}

void election_ask_due(struct election *election, bool once)
{
    VECTOR_FOR_EACH(peer, &election->peers) {
        if (!peer->is_due || peer->is_asked || !can_ask(election, peer))
            continue;
        peer->is_due = false;
        peer->is_asked = true;
        subnet_get(election->subnet, &election->client, &sm_info_receiver,
                   election_port(election, peer), 0)
            ->smp.once = once || peer->is_silent;
    }
}

bool election_is_busy(const struct election *election, bool only_new)
{
    VECTOR_FOR_EACH(peer, &election->peers)
        if ((peer->is_asked || peer->is_due) && (peer->is_new || !only_new))
            return true;
    return false;
}

static void record_answer(struct subnet *subnet, struct peer *peer, const struct query *query)
{
    struct peer_sm before = peer->sm;
    const uint8_t *info = query->smp.reply;
    uint64_t our_key = subnet->identity->sm_key;
    peer->sm.state = field_get(info, IB_SMINFO_STATE_F);
    peer->sm.priority = field_get(info, IB_SMINFO_PRIO_F);
    peer->sm.activity = field_get(info, IB_SMINFO_ACT_F);
    peer->sm.is_barred = !options_allow_sm(subnet_options(subnet), peer->sm.port_guid);
    peer->sm.key_differs =
        peer->sm.is_barred || (our_key && field_get64(info, IB_SMINFO_KEY_F) != our_key);
    peer->is_verified = !peer->sm.key_differs;

    uint64_t guid = map_node(subnet->draft, query->about.node)->guid;
    if (peer->sm.is_barred && !before.is_barred)
        journal_add(LEVEL_ERROR, "sm-barred", guid, query->about.port,
                    "the SM at %s is not in allowed_sm_guids and is ignored",
                    port_name(subnet->draft, query->about).text);
    else if (peer->sm.key_differs && !before.key_differs)
        journal_add(LEVEL_ERROR, "sm-key", guid, query->about.port,
                    "the SM at %s has another SM_Key and is ignored; give both the same sm_key",
                    port_name(subnet->draft, query->about).text);
    if (peer->sm.state != before.state || peer->sm.priority != before.priority)
        journal_add(LEVEL_VERBOSE, "peer-sm", guid, query->about.port,
                    "the SM at %s is %s, with priority %u",
                    port_name(subnet->draft, query->about).text, sm_state_name(peer->sm.state),
                    peer->sm.priority);
}

static void query_done(void *context, const struct query *query)
{
    struct election *election = context;
    bool is_answered = query->sent.result == RESULT_OK;
    if (query->smp.is_set) {
        if (query->smp.modifier == CONTROL_HANDOVER)
            election->handover = is_answered ? SET_ACCEPTED : SET_FAILED;
        return;
    }
    struct peer *peer = election_find(election, subnet_port(election->subnet, query->about)->guid);
    if (!peer)
        return;
    peer->is_asked = false;
    if (query->sent.result == RESULT_ABANDONED) {
        peer->is_due = true;
        return;
    }
    peer->is_new = false;
    peer->is_silent = !is_answered;
    if (is_answered)
        record_answer(election->subnet, peer, query);
    else
        peer->sm.state = SM_NOT_ACTIVE;
}

void election_init(struct election *election, struct subnet *subnet)
{
    *election =
        (struct election){subnet, .client = {query_done, election, .priority = PRIORITY_REPAIR}};
    client_open(subnet, &election->client);
}

void election_destroy(struct election *election)
{
    client_close(election->subnet, &election->client);
    VECTOR_FREE(&election->peers);
}

void election_forget(struct election *election)
{
    election->peers.count = 0;
}

void election_send(struct election *election, const struct peer *peer, enum sm_control control,
                   enum sm_state state)
{
    uint8_t info[ATTRIBUTE_SIZE];
    identity_encode(election->subnet->identity, info);
    field_set(info, IB_SMINFO_STATE_F, state);
    bool is_sent = can_ask(election, peer) &&
                   subnet_set(election->subnet, &election->client, &sm_info_receiver,
                              election_port(election, peer), control, info, sizeof info);
    if (control == CONTROL_HANDOVER)
        election->handover = is_sent ? SET_PENDING : SET_FAILED;
}

bool election_send_trap(struct election *election, const struct peer *peer)
{
    const struct map *map = election->subnet->draft;
    const struct port *own = map_port(map, map->local);
    const struct port *other = map_port(map, map_find_port(map, peer->sm.port_guid));
    uint16_t own_lid = field_get(own->info, IB_PORT_LID_F);
    struct mad trap = {
        .address.lid = field_get(other->info, IB_PORT_LID_F),
        .smp = {.base_version = UMAD_BASE_VERSION,
                .mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
                .class_version = 1,
                .method = UMAD_METHOD_TRAP,
                .tid = htobe64(++election->subnet->identity->activity),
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
    notice[NOTICE_144_HAS_OTHER_CHANGES] = 1;
    store16(notice + NOTICE_144_CHANGE_FLAGS, CHANGED_SM_PRIORITY);
    if (!own_lid || !trap.address.lid)
        return false;
    pipeline_reply(election->subnet->identity->pipeline, &trap, &trap.smp, sizeof trap.smp);
    return true;
}
