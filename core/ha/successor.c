#include "core/ha/successor.h"

#include "core/ha/copying.h"
#include "core/sweep/ports/lids.h"
#include "core/sweep/ports/pkeys.h"
#include "sa/inspect.h"
#include "sa/state.h"
#include "sa/wire.h"

#define COPY_PATIENCE SECOND
#define COPY_CHECK_INTERVAL (10 * MILLISECOND)
/* A master shows everything only to an SM that it has heard of. */
#define INTRODUCTION_TIME (100 * MILLISECOND)

static uint16_t lid_of(const struct sm *sm, const struct peer *peer)
{
    return subnet_port(sm->subnet, election_port(&sm->election, peer))->lid;
}

static const struct port *own_port(const struct sm *sm)
{
    return subnet_port(sm->subnet, sm->subnet->draft->local);
}

void successor_observe_lids(struct sm *sm)
{
    port_list endports = {0};
    FOR_EACH_NODE(node, sm->subnet->draft)
        FOR_EACH_ENDPORT(number, node)
            VECTOR_PUSH(&endports, port_ref(node->id, number));
    lids_observe(sm->subnet, &endports);
    VECTOR_FREE(&endports);
}

bool successor_knows_own_pkeys(struct sm *sm)
{
    struct client *reads = &sm->successor.reads;
    const struct port *own = own_port(sm);
    if (!reads->count && own->state == PORT_ACTIVE && !own->pkeys && !sm->successor.has_read_pkeys)
        pkeys_get_table(sm->subnet, reads, sm->subnet->draft->local);
    sm->successor.has_read_pkeys = reads->count;
    return !reads->count;
}

void successor_mirror(struct sm *sm, const struct peer *master)
{
    sm->successor.copies_master = master;
    copying_tell_peers(sm);
    bool is_foreign =
        master && replication_peer_kind(sm->replication, master->sm.port_guid) == PEER_FOREIGN;
    if (is_foreign)
        replication_drop_copy(sm->replication);
    sa_mirror_master(sm->sa, sm->subnet->draft, is_foreign ? lid_of(sm, master) : 0);
}

/* A number that changes with each whole copy. */
static uint64_t copies_made(const struct sm *sm)
{
    struct sa_counters counters;
    sa_read_counters(sm->sa, &counters);
    struct master_copy copy = replication_hold_copy(sm->replication);
    uint64_t count = counters.mirror_copies + copy.current_at;
    master_copy_release(&copy);
    return count;
}

static void enter_phase(struct sm *sm, enum copy_phase phase, int64_t duration)
{
    sm->successor.phase = phase;
    sm->successor.phase_ends = clock_now() + duration;
}

/* False if there can be no copy. */
static bool await_own_port(struct sm *sm, const struct peer *master)
{
    struct successor *successor = &sm->successor;
    if (own_port(sm)->state != PORT_ACTIVE) {
        if (sm_is_due(sm, successor->read_at)) {
            discovery_read(sm_discovery(sm), sm->subnet->draft->local, READ_PORTS, PRIORITY_REPAIR);
            successor->read_at = clock_now() + COPY_CHECK_INTERVAL;
        }
        return !sm_is_due(sm, successor->phase_ends);
    }
    successor_observe_lids(sm);
    successor_mirror(sm, NULL);
    enter_phase(sm, COPY_INTRODUCING, INTRODUCTION_TIME);
    return election_send_trap(&sm->election, master);
}

bool successor_has_copied(struct sm *sm, const struct peer *master)
{
    struct successor *successor = &sm->successor;
    if (successor->phase == COPY_NONE)
        enter_phase(sm, COPY_AWAITING_PORT, COPY_PATIENCE);
    bool is_over = successor->phase == COPY_AWAITING_PORT && !await_own_port(sm, master);
    if (!is_over && successor->phase == COPY_INTRODUCING && sm_is_due(sm, successor->phase_ends) &&
        successor_knows_own_pkeys(sm)) {
        successor->copies_before = copies_made(sm);
        enter_phase(sm, COPY_RUNNING, COPY_PATIENCE);
    }
    if (successor->phase == COPY_RUNNING) {
        successor_mirror(sm, master);
        is_over =
            copies_made(sm) != successor->copies_before || sm_is_due(sm, successor->phase_ends);
        sm_turn_by(sm, clock_now() + COPY_CHECK_INTERVAL);
    }
    if (is_over)
        successor->phase = COPY_NONE;
    return is_over;
}

/* On a worker: notes the worst of the standbys that outrank us. */
static void receive_sm_records(void *context, const struct mad *reply)
{
    struct sm *sm = context;
    size_t stride = be16toh(reply->sa.attr_offset) * 8;
    if (reply->status || reply->header.status || stride < SM_RECORD_SIZE)
        return;
    struct peer_sm us = {sm->identity.port_guid, .priority = sm->identity.priority}, ahead = {0};
    for (size_t at = SA_HEADER_SIZE; at + SM_RECORD_SIZE <= reply->length; at += stride) {
        const uint8_t *record = mad_message(reply) + at;
        struct peer_sm other = {.port_guid = load64(record + SM_RECORD_GUID),
                                .state = record[SM_RECORD_PRIORITY_AND_STATE] & 0xf,
                                .priority = record[SM_RECORD_PRIORITY_AND_STATE] >> 4};
        if (other.state == SM_STANDBY && other.port_guid != us.port_guid &&
            election_ranks_higher(&other, &us) &&
            (!ahead.port_guid || election_ranks_higher(&ahead, &other)))
            ahead = other;
    }
    sm->rumoured_standby = ahead.port_guid;
}

void successor_ask_for_rivals(struct sm *sm, const struct peer *master)
{
    struct mad_address address = sa_default_address(sm->subnet->draft, lid_of(sm, master));
    struct umad_sa_packet query = sa_packet(UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_SM_INFO_REC);
    store64(query.sm_key, sm_options(sm)->sa_key);
    if (address.lid)
        pipeline_request(sm->pipeline, &address, &query, sizeof query, receive_sm_records, sm);
}
