#include "core/ha/copying.h"

#include <errno.h>
#include <inttypes.h>

#include "core/base/journal.h"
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

void copying_tell_peers(struct sm *sm)
{
    struct subnet *subnet = sm->subnet;
    const struct map *map = subnet->draft;
    const struct port *own = map_port(map, map->local);
    const struct peer *next = election_best(&sm->election, SM_STANDBY);
    VECTOR(struct verified_sm) peers = {0};
    VECTOR_FOR_EACH(peer, &sm->election.peers) {
        struct port_ref ref = map_find_port(map, peer->sm.port_guid);
        if (!peer->is_verified || !ref.node || !own || subnet->dry_run ||
            !subnet_reaches(subnet, ref))
            continue;
        const struct port *port = map_port(map, ref);
        bool is_reachable = own->state == PORT_ACTIVE && port->state == PORT_ACTIVE;
        struct verified_sm verified = {.port_guid = peer->sm.port_guid,
                                       .state = peer->sm.state,
                                       .is_next = peer == next,
                                       .device = ref.node * 2 + 1,
                                       .address =
                                           sa_default_address(map, is_reachable ? port->lid : 0)};
        paths_find(&subnet->paths, map, ref, &verified.path);
        VECTOR_PUSH(&peers, verified);
    }
    replication_set_view(
        sm->replication,
        &(struct replication_view){sm->role == ROLE_HANDING_OVER ? SM_MASTER : sm->identity.state,
                                   sm->successor.copies_master, subnet->policy, peers.items,
                                   peers.count, sm->predecessor});
    replication_set_summary(sm->replication, sweeper_status(sm->sweeper).subnet_up, NULL, 0);
    VECTOR_FREE(&peers);
}

void copying_begin_term(struct sm *sm)
{
    struct master_copy copy = replication_hold_copy(sm->replication);
    if (copy.registries)
        sa_restore_from(sm->sa, copy.registries);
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
    if (!replication_await_orders(sm->replication, clock_now() + PEER_PATIENCE, &lacking))
        return 0;
    const struct map *map = map_hold(&sm->maps);
    error_set(error, EHOSTUNREACH,
              "the standby at %s did not take it, and would undo it by taking over",
              port_name(map, map_find_port(map, lacking)).text);
    shared_unref(map);
    return EHOSTUNREACH;
}
