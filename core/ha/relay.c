#include "core/ha/relay.h"

#include <errno.h>

#include "core/ha/manager.h"

#define DELIVERY_PATIENCE (3 * SECOND)
#define FABRIC_PATIENCE (60 * SECOND)
#define LOOK_INTERVAL (20 * MILLISECOND)

static int refuse(struct sm *sm, const char *advice, struct error *error)
{
    struct sm_status status;
    sm_read_status(sm, &status);
    struct master_copy copy = replication_hold_copy(sm->replication);
    const struct map *map = map_hold(&sm->maps);
    struct port_ref port = map ? map_find_port(map, status.master_guid) : port_ref(NO_NODE, 0);
    bool knows_host = copy.summary && copy.master_guid == status.master_guid;
    error_set(error, EPERM, "this SM is %s; ask the master%s%s%s%s%s", sm_state_name(status.state),
              knows_host ? " on " : "", knows_host ? copy.summary->host : "",
              port.node ? " at " : "", port.node ? port_name(map, port).text : "", advice);
    shared_unref(map);
    master_copy_release(&copy);
    return EPERM;
}

int relay_refuse(struct sm *sm, struct error *error)
{
    return refuse(sm, "", error);
}

int relay_check(struct sm *sm, struct error *error)
{
    struct sm_status status;
    sm_read_status(sm, &status);
    if (identity_state(&sm->identity) == SM_MASTER)
        return 0;
    struct master_copy copy = replication_hold_copy(sm->replication);
    bool has_copy = status.state == SM_STANDBY && master_copy_is_fresh(&copy) &&
                    copy.master_guid == status.master_guid;
    bool passes = has_copy && replication_passes_orders(copy.map->policy);
    master_copy_release(&copy);
    return passes
               ? 0
               : refuse(sm,
                        has_copy ? ". A standby passes orders on only if sm_key is set to a secret"
                                 : "",
                        error);
}

static bool is_in_force(struct sm *sm, uint64_t revision)
{
    struct master_copy copy = replication_hold_copy(sm->replication);
    bool is_done = copy.current_at && copy.summary->orders_in_force.revision >= revision &&
                   copy.map->generation >= copy.summary->orders_in_force.generation;
    master_copy_release(&copy);
    return is_done;
}

int relay_await_master(struct sm *sm, struct error *error)
{
    const struct order_book *book = store_hold(sm->store, NULL);
    uint64_t revision = book->revision, lacking;
    shared_unref(book);
    if (replication_await_orders(sm->replication, clock_now() + DELIVERY_PATIENCE, &lacking))
        return error_set(error, EAGAIN, "saved, but the master has not taken it yet");
    int64_t deadline = clock_now() + FABRIC_PATIENCE;
    struct wakeup never;
    wakeup_init(&never);
    while (!is_in_force(sm, revision) && !sm->is_stopping &&
           identity_state(&sm->identity) == SM_STANDBY && clock_now() < deadline)
        wakeup_wait(&never, clock_now() + LOOK_INTERVAL);
    wakeup_destroy(&never);
    return is_in_force(sm, revision)
               ? 0
               : error_set(error, EAGAIN,
                           "the master has taken it, but has not said that it is in force");
}
