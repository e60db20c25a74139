#include "core/ha/copying.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/ha/relay.h"
#include "core/ha/replication/saved_map.h"
#include "core/ha/store/kinds.h"
#include "sa/state.h"

#define DISK_PATIENCE (5 * SECOND)
#define PEER_PATIENCE (3 * SECOND)

static void put_in_force(struct sm *sm, const struct policy *policy)
{
    if (sm->role == ROLE_MASTER && policy != sm->subnet->policy)
        sweeper_note_cause(sm->sweeper, "a change of partitions");
    if (policy != sm->subnet->policy)
        sweeper_set_policy(sm->sweeper, policy, true);
    shared_unref(policy);
}

static void put_drains_in_force(struct sm *sm, const struct order_book *book)
{
    drain_list drains = book_drains(book);
    VECTOR(struct drained_port) ports = {0};
    VECTOR_FOR_EACH(drain, &drains)
        VECTOR_PUSH(&ports, (struct drained_port){drain->guid, drain->port});
    port_orders_follow_book(sm, book);
    VECTOR_FOR_EACH(port, &sm->port_orders.disabled)
        VECTOR_PUSH(&ports, *port);
    holds_set_drains(sweeper_holds(sm->sweeper), ports.items, ports.count);
    VECTOR_FREE(&ports);
    VECTOR_FREE(&drains);
}

int copying_edit_partitions(struct sm *sm, const char *change, struct error *error)
{
    const struct order_book *book = store_hold(sm->store, NULL);
    const struct order_book *amended = book_with_partition_change(book, change);
    const struct policy *policy = policy_with_book(sm->subnet->policy, amended, error);
    if (policy) {
        store_merge(sm->store, amended);
        put_in_force(sm, policy);
    }
    shared_unref(amended);
    shared_unref(book);
    return policy ? 0 : EINVAL;
}

void copying_follow_store(struct sm *sm)
{
    if (store_edition(sm->store) == sm->edition_in_force)
        return;
    struct error error;
    bool is_first = !sm->edition_in_force;
    const struct order_book *book = store_hold(sm->store, &sm->edition_in_force);
    sm->revision_in_force = book->revision;
    const struct policy *policy = policy_with_book(sm->subnet->policy, book, &error);
    if (!policy)
        log_warning("the changes made with weftctl partition are not in force: %s", error.text);
    else if (is_first && book_count(book, KIND_PARTITION))
        log_info("changes made with weftctl partition, which override the partition file: %zu",
                 book_count(book, KIND_PARTITION));
    else if (policy != sm->subnet->policy)
        journal_add(LEVEL_INFO, "partitions", 0, 0,
                    "took the latest partition changes from another SM");
    if (policy)
        put_in_force(sm, policy);
    put_drains_in_force(sm, book);
    shared_unref(book);
}

static void tell_summary(struct sm *sm)
{
    link_hold_list holds = holds_list(sweeper_holds(sm->sweeper));
    struct summary *summary =
        shared_new(sizeof *summary + holds.count * sizeof *summary->holds, NULL);
    summary->subnet_up = sweeper_status(sm->sweeper).subnet_up;
    summary->table_work = sm->table_work;
    summary->orders_in_force = sm->orders_in_force;
    VECTOR_FOR_EACH(hold, &holds)
        summary->holds[summary->hold_count++] =
            (struct copied_hold){hold->guid, hold->port, hold->flaps,
                                 hold->remaining ? clock_now() + hold->remaining : 0};
    replication_set_summary(sm->replication, summary);
    VECTOR_FREE(&holds);
}

void copying_tell_peers(struct sm *sm)
{
    struct subnet *subnet = sm->subnet;
    const struct map *map = subnet->draft;
    const struct port *own = map_port(map, map->local);
    const struct peer *next = election_best(&sm->election, SM_STANDBY);
    VECTOR(struct verified_sm) peers = {0};
    if (own && own->pkeys)
        sm->default_address = sa_default_address(map, 0);
    VECTOR_FOR_EACH(peer, &sm->election.peers) {
        struct port_ref ref = map_find_port(map, peer->sm.port_guid);
        if (!peer->is_verified || !ref.node || !own || subnet->dry_run ||
            !subnet_reaches(subnet, ref))
            continue;
        const struct port *port = map_port(map, ref);
        struct verified_sm verified = {.port_guid = peer->sm.port_guid,
                                       .state = peer->sm.state,
                                       .is_next = peer == next,
                                       .device = ref.node * 2 + 1,
                                       .address = sm->default_address};
        if (verified.address.qp && own->state == PORT_ACTIVE && port->state == PORT_ACTIVE)
            verified.address.lid = port->lid;
        paths_find(&subnet->paths, map, ref, &verified.path);
        VECTOR_PUSH(&peers, verified);
    }
    replication_set_view(
        sm->replication,
        &(struct replication_view){sm->role == ROLE_HANDING_OVER ? SM_MASTER : sm->identity.state,
                                   sm->successor.copies_master, subnet->policy, peers.items,
                                   peers.count, sm->predecessor});
    tell_summary(sm);
    VECTOR_FREE(&peers);
}

/* Routing ends in a later turn than it begins in, so the warning leaves ahead of the writes. */
static void follow_table_work(struct sm *sm)
{
    struct table_work *work = &sm->table_work;
    bool is_at_rest = sweeper_status(sm->sweeper).subnet_up &&
                      sweeper_is_done(sm->sweeper, SWEEP_TABLES | SWEEP_STEERING) &&
                      !sweeper_is_auditing(sm->sweeper);
    if (work->began && is_at_rest == (work->ended_in != 0))
        return;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    if (!is_at_rest || !work->began)
        work->began = MAX(work->began + 1, (uint64_t)now.tv_sec * SECOND + now.tv_nsec);
    work->ended_in = is_at_rest ? sm->subnet->published->generation : 0;
    copying_tell_peers(sm);
    if (!is_at_rest)
        replication_warn_of_writes(sm->replication);
}

/* A standby that has passed an order on waits for this. */
static void follow_orders(struct sm *sm)
{
    if (sm->orders_in_force.revision == sm->revision_in_force ||
        !sweeper_status(sm->sweeper).subnet_up ||
        !sweeper_is_done(sm->sweeper, SWEEP_PORTS | SWEEP_TABLES | SWEEP_STEERING))
        return;
    subnet_publish(sm->subnet);
    sm->orders_in_force =
        (struct orders_in_force){sm->revision_in_force, sm->subnet->published->generation};
    tell_summary(sm);
}

void copying_follow_sweeper(struct sm *sm)
{
    follow_table_work(sm);
    follow_orders(sm);
    const struct map *map = sm->subnet->published;
    if (!sweeper_status(sm->sweeper).subnet_up || map->generation == sm->saved_generation)
        return;
    sm->saved_generation = map->generation;
    state_writer_save(sm->map_writer, map);
}

void copying_restore_map(struct sm *sm, const struct master_copy *copy)
{
    if (!copy->master_guid)
        return;
    if (master_copy_is_fresh(copy))
        sweeper_restore(sm->sweeper, copy->map, copy->is_at_rest);
    else
        log_info("the copy of the master's map is %s, so the fabric is discovered afresh",
                 copy->current_at ? "too old" : "not whole");
}

void copying_restore_saved_map(struct sm *sm)
{
    const struct map *map =
        sm->map_writer && sm->role == ROLE_DISCOVERING ? saved_map_read(sm->subnet->policy) : NULL;
    if (map && map_port(map, map->local)->guid == sm->identity.port_guid)
        sweeper_restore(sm->sweeper, map, false);
    shared_unref(map);
}

static void restore_holds(struct sm *sm, const struct summary *summary)
{
    for (const struct copied_hold *hold = summary->holds;
         hold < summary->holds + summary->hold_count; hold++)
        holds_restore(
            sweeper_holds(sm->sweeper),
            &(struct link_hold){hold->guid, hold->port, hold->flaps, hold->until - clock_now()}, 1);
}

void copying_begin_term(struct sm *sm)
{
    struct master_copy copy = replication_hold_copy(sm->replication);
    if (copy.registries)
        sa_restore_from(sm->sa, copy.registries);
    if (copy.summary)
        restore_holds(sm, copy.summary);
    master_copy_release(&copy);
    copying_tell_peers(sm);
    replication_drop_copy(sm->replication);
    copying_follow_store(sm);
}

int copying_await_order(struct sm *sm, struct error *error)
{
    struct error problem;
    uint64_t lacking;
    if (store_await_disk(sm->store, clock_now() + DISK_PATIENCE, &problem))
        return error_set(error, EHOSTUNREACH,
                         "a restart would undo it, since it is not on disk: %s", problem.text);
    if (identity_state(&sm->identity) == SM_STANDBY)
        return relay_await_master(sm, error);
    if (!replication_await_orders(sm->replication, clock_now() + PEER_PATIENCE, &lacking))
        return 0;
    const struct map *map = map_hold(&sm->maps);
    error_set(error, EHOSTUNREACH,
              "the standby at %s did not take it, and would undo it by taking over",
              port_name(map, map_find_port(map, lacking)).text);
    shared_unref(map);
    return EHOSTUNREACH;
}
