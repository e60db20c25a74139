/*
 * The duties of the standby that is next in line. It keeps a copy of the master's SA, and asks that
 * SA whether a better standby has started since, which nothing else would tell it.
 */
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/steps.h"
#include "core/sweep/survey/survey.h"
#include "sa/inspect.h"
#include "sa/state.h"
#include "sa/wire.h"

#define COPY_PATIENCE SECOND
#define COPY_CHECK_INTERVAL (10 * MILLISECOND)
/* A master shows everything only to an SM that it has heard of. */
#define INTRODUCTION_TIME (100 * MILLISECOND)

static uint16_t lid_of(const struct sweep *sweep, const struct peer *peer)
{
    return map_port(sweep->draft, map_find_port(sweep->draft, peer->sm.port_guid))->lid;
}

static void commit_blaming_nobody(struct sweep *sweep)
{
    sweep_commit(sweep);
    sweep_begin_round(sweep);
    sweep->suspects.count = 0;
}

const struct port *successor_read_own_port(struct sweep *sweep)
{
    struct port_ref local = sweep->draft->local;
    sweep_get(sweep, &port_info_receiver, local,
              port_info_modifier(map_node(sweep->draft, local.node), local.port));
    commit_blaming_nobody(sweep);
    return map_port(sweep->draft, local);
}

/* The SA is addressed by the index of the default partition, which the master chose. */
static void read_own_partitions(struct sweep *sweep)
{
    struct port_ref local = sweep->draft->local;
    const struct node *node = map_node(sweep->draft, local.node);
    for (unsigned block = 0; block * PKEY_BLOCK_SIZE < node_pkey_capacity(node, local.port);
         block++)
        sweep_get(sweep, &pkey_receiver, local, pkey_modifier(node, local.port, block));
    commit_blaming_nobody(sweep);
}

void successor_mirror(struct sm *sm, const struct peer *master)
{
    struct sweep *sweep = &sm->sweep;
    const struct port *own = map_port(sweep->draft, sweep->draft->local);
    if (master && own->state == PORT_ACTIVE && !own->pkeys)
        read_own_partitions(sweep);
    sm->copies_master = master;
    copying_tell_peers(sm);
    bool is_foreign =
        master && replication_peer_kind(sm->replication, master->sm.port_guid) == PEER_FOREIGN;
    if (is_foreign)
        replication_drop_copy(sm->replication);
    sa_mirror_master(sweep->sa, sweep->draft, is_foreign ? lid_of(sweep, master) : 0);
}

/* A number that changes with each whole copy. */
static uint64_t copies_made(const struct sm *sm)
{
    struct sa_counters counters;
    sa_read_counters(sm->sweep.sa, &counters);
    struct master_copy copy = replication_hold_copy(sm->replication);
    uint64_t count = counters.mirror_copies + copy.current_at;
    master_copy_release(&copy);
    return count;
}

/* Lets a moment pass. False, at once, if the time is up. */
static bool linger(struct sweep *sweep, int64_t end)
{
    if (clock_now() >= end || sweep_is_cancelled(sweep))
        return false;
    wakeup_wait(&sweep->wakeup, clock_now() + COPY_CHECK_INTERVAL);
    return true;
}

void successor_copy_now(struct sm *sm, const struct peer *master)
{
    struct sweep *sweep = &sm->sweep;
    int64_t end = clock_now() + COPY_PATIENCE;
    while (successor_read_own_port(sweep)->state != PORT_ACTIVE)
        if (!linger(sweep, end))
            return;
    lids_observe(sweep);
    successor_mirror(sm, NULL);
    if (!election_prod(sweep, master))
        return;
    for (end = clock_now() + INTRODUCTION_TIME; linger(sweep, end);)
        continue;

    uint64_t before = copies_made(sm);
    end = clock_now() + COPY_PATIENCE;
    do
        successor_mirror(sm, master);
    while (copies_made(sm) == before && linger(sweep, end));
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
    struct sweep *sweep = &sm->sweep;
    struct mad_address address = sa_default_address(sweep->draft, lid_of(sweep, master));
    struct umad_sa_packet query = sa_packet(UMAD_SA_METHOD_GET_TABLE, UMAD_SA_ATTR_SM_INFO_REC);
    store64(query.sm_key, sweep_options(sweep)->sa_key);
    if (address.lid)
        pipeline_request(sm->pipeline, &address, &query, sizeof query, receive_sm_records, sm);
}

bool successor_heed_rumour(struct sm *sm)
{
    uint64_t guid = atomic_exchange(&sm->rumoured_standby, 0);
    struct port_ref ref = map_find_port(sm->sweep.draft, guid);
    if (ref.node)
        survey_doubt(&sm->sweep, ref, READ_PORTS);
    if (!guid || ref.node || guid == sm->standby.sought)
        return false;
    sm->standby.sought = guid;
    role_start_over(sm, "a better standby on a new host");
    return true;
}
