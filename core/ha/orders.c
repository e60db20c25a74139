#include "core/ha/orders.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/ha/copying.h"
#include "core/ha/drain.h"
#include "core/ha/job_orders.h"
#include "core/ha/master.h"
#include "core/ha/relay.h"
#include "core/ha/store/kinds.h"
#include "core/ha/successor.h"

#define LONGEST_UNNOTICED_PAUSE (5 * SECOND)
#define SHORTEST_NOTICED_PAUSE SECOND

struct pipeline_settings orders_pipeline_settings(const struct options *options)
{
    return (struct pipeline_settings){
        .threads = options->threads,
        .window = options->max_wire_smps,
        .device_window = options->max_wire_smps_per_device,
        .timeout_ms = options->transaction_timeout,
        .long_timeout_ms = options->long_transaction_timeout,
        .retries = options->transaction_retries,
        .sa_patience_ms = options->max_msg_fifo_timeout,
    };
}

void orders_apply_options(struct sm *sm, const struct options *before,
                          const struct options *options)
{
    struct pipeline_settings settings = orders_pipeline_settings(options);
    /* What weftctl has tuned stays, unless the file itself changed it. */
    if (before && before->threads == options->threads)
        settings.threads = sm->pipeline->threads;
    pipeline_configure(sm->pipeline, &settings);

    sm->identity.sm_key = options->sm_key;
    sm->identity.m_key = sm->pipeline->local_m_key = options->m_key;
    if (!before) {
        sm->identity.priority = options->sm_priority;
        sm->identity.port_key = options->m_key;
        sm->identity.port_protection = options->m_key_protection_level;
    }
    int64_t takeover =
        MILLISECOND * options->sminfo_polling_timeout * options->polling_retry_number;
    sm->pause_limit = MAX(MIN(takeover / 2, LONGEST_UNNOTICED_PAUSE), SHORTEST_NOTICED_PAUSE);
}

/*
 * An order is a list of steps. Each is called once a turn until it returns something other than
 * EINPROGRESS: 0 to go on, or the order's failure.
 */
typedef int order_step(struct sm *sm, struct pending_order *pending);

/* An SM that is not master has nothing to wait for. */
static int await_parts(struct sm *sm, struct pending_order *pending, unsigned parts)
{
    const char *obstacle =
        sm->local_fault[0] ? sm->local_fault : sweeper_status(sm->sweeper).obstacle;
    if (sm->role == ROLE_HANDING_OVER || sm->master.successor)
        return EINPROGRESS;
    if (sm->role != ROLE_MASTER)
        return 0;
    if (obstacle[0] || sm->master.awaited)
        return error_set(pending->error, EAGAIN, "not complete yet: %s",
                         obstacle[0] ? obstacle : "there is a second master");
    if (!sweeper_status(sm->sweeper).subnet_up || !sweeper_is_done(sm->sweeper, parts))
        return EINPROGRESS;
    subnet_publish(sm->subnet);
    return 0;
}

static int await_ports(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_PORTS);
}

static int await_routes(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_PORTS | SWEEP_TABLES);
}

/* Taking a link out of service must not wait for a settling that has nothing to do with it. */
static int await_update(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_PORTS | SWEEP_UPDATE);
}

static int await_repair(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_WHOLE & ~SWEEP_BALANCE);
}

static int follow_jobs(struct sm *sm, struct pending_order *pending)
{
    (void)pending;
    job_orders_follow(sm);
    return 0;
}

static int await_steering(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_STEERING);
}

static int await_sweep(struct sm *sm, struct pending_order *pending)
{
    return await_parts(sm, pending, SWEEP_WHOLE);
}

static int await_peers(struct sm *sm, struct pending_order *pending)
{
    (void)pending;
    return sm->role == ROLE_MASTER && election_is_busy(&sm->election, false) ? EINPROGRESS : 0;
}

static int need_master(struct sm *sm, struct pending_order *pending)
{
    return sm->role == ROLE_MASTER ? 0 : relay_refuse(sm, pending->error);
}

static int need_master_or_relay(struct sm *sm, struct pending_order *pending)
{
    pending->is_relayed = sm->role != ROLE_MASTER;
    return relay_check(sm, pending->error);
}

static int check_still_master(struct sm *sm, struct pending_order *pending)
{
    if (sm->role == ROLE_MASTER || pending->is_relayed)
        return 0;
    return error_set(pending->error, EAGAIN, "saved, but another SM has just become master");
}

static int ask_peers(struct sm *sm, struct pending_order *pending)
{
    (void)pending;
    if (sm->role == ROLE_MASTER)
        election_mark_all_due(&sm->election);
    sm->standby.slow_poll_at = 0;
    return 0;
}

static int read_all(struct sm *sm, struct pending_order *pending)
{
    (void)pending;
    sweeper_read_all(sm->sweeper);
    return 0;
}

/* A master gives way to a better SM at first sight, so a standby first gets a fresh copy. */
static int take_priority(struct sm *sm, struct pending_order *pending, uint8_t priority)
{
    const struct peer *master =
        sm->role == ROLE_STANDBY ? election_best(&sm->election, SM_MASTER) : NULL;
    if (master && priority > sm->identity.priority && priority >= master->sm.priority &&
        !successor_has_copied(sm, master))
        return EINPROGRESS;
    sm->successor.phase = COPY_NONE;
    sm->identity.priority = priority;
    /* Those behind us learn of it from the master. */
    if (master)
        election_send_trap(&sm->election, master);
    return ask_peers(sm, pending);
}

static int set_priority(struct sm *sm, struct pending_order *pending)
{
    int code = take_priority(sm, pending, pending->order->priority);
    if (!code)
        journal_add(LEVEL_INFO, "priority", 0, 0, "the SM's priority is now %u",
                    sm->identity.priority);
    return code;
}

static int reload_priority(struct sm *sm, struct pending_order *pending)
{
    uint8_t priority = pending->order->policy->options.sm_priority;
    return priority == sm_options(sm)->sm_priority ? 0 : take_priority(sm, pending, priority);
}

static int reload(struct sm *sm, struct pending_order *pending)
{
    /* The edits in force here are the latest, whatever the caller read its files with. */
    const struct order_book *book = store_hold(sm->store, NULL);
    const struct policy *policy = policy_with_book(pending->order->policy, book, pending->error);
    shared_unref(book);
    if (!policy)
        return EINVAL;
    orders_apply_options(sm, sm_options(sm), &policy->options);
    if (sm->role == ROLE_MASTER)
        sweeper_note_cause(sm->sweeper, "a reload");
    sweeper_set_policy(sm->sweeper, policy, false);
    shared_unref(policy);
    return 0;
}

static int edit_partitions(struct sm *sm, struct pending_order *pending)
{
    return copying_edit_partitions(sm, pending->order->change, pending->error);
}

static int rebalance(struct sm *sm, struct pending_order *pending)
{
    sweeper_note_cause(sm->sweeper, "a rebalance");
    sweeper_rebalance(sm->sweeper, pending->order->force);
    return 0;
}

static int check_rebalance(struct sm *sm, struct pending_order *pending)
{
    const char *refusal = sweeper_status(sm->sweeper).refusal;
    if (!refusal[0])
        return 0;
    return error_set(pending->error, ENOTEMPTY, "%sthe routes stay as they are: %s%s",
                     pending->order->kind == ORDER_RELOAD ? "the files are in force, but " : "",
                     refusal,
                     pending->order->force ? "" : "; weftctl rebalance --force would move them");
}

static int follow_drains(struct sm *sm, struct pending_order *pending)
{
    sweeper_note_cause(sm->sweeper, pending->order->kind == ORDER_SET_PORT ? "an order about a port"
                                    : pending->order->kind == ORDER_DRAIN  ? "a drain"
                                                                           : "the end of a drain");
    copying_follow_store(sm);
    return 0;
}

static int settle(struct sm *sm, struct pending_order *pending)
{
    (void)pending;
    sweeper_settle(sm->sweeper);
    return 0;
}

static int hand_over(struct sm *sm, struct pending_order *pending)
{
    struct election *election = &sm->election;
    uint64_t guid = pending->order->guid;
    const struct peer *best = election_best(election, SM_STANDBY);
    const struct peer *successor = guid ? election_find(election, guid) : best;
    if (!successor || successor->sm.state != SM_STANDBY || successor->sm.key_differs)
        return error_set(pending->error, ENOENT, "there is no %sstandby SM to hand over to",
                         guid ? "such " : "");
    if (successor != best)
        return error_set(pending->error, EINVAL,
                         "another standby outranks that one, and would take over from it; raise "
                         "its priority first");

    /* The successor would hand straight back to an SM that outranks it. */
    pending->priority = sm->identity.priority;
    sm->identity.master_priority = 0;
    while (sm->identity.priority && !election_outranks_us(election, successor))
        sm->identity.priority--;
    if (election_outranks_us(election, successor)) {
        master_begin_handover(sm, successor);
        return 0;
    }
    sm->identity.priority = pending->priority;
    return error_set(
        pending->error, EAGAIN,
        "this SM outranks the standby even at priority 0; raise the standby's priority");
}

static int await_handover(struct sm *sm, struct pending_order *pending)
{
    if (sm->master.successor)
        return EINPROGRESS;
    if (sm->role == ROLE_MASTER) {
        sm->identity.priority = pending->priority;
        return error_set(pending->error, EAGAIN, "the standby did not take the handover");
    }
    if (sm->identity.priority != pending->priority)
        log_info("the SM's priority is now %u, below its successor's", sm->identity.priority);
    return 0;
}

enum { MOST_STEPS = 6 };

static order_step *const steps[][MOST_STEPS + 1] = {
    [ORDER_SWEEP] = {read_all, ask_peers, await_peers, await_sweep},
    [ORDER_RELOAD] = {reload_priority, reload, await_peers, await_routes, check_rebalance},
    [ORDER_REBALANCE] = {need_master, rebalance, await_routes, check_rebalance},
    [ORDER_DRAIN] = {follow_drains, await_update},
    [ORDER_UNDRAIN] = {follow_drains, await_update},
    [ORDER_SETTLE] = {settle, await_routes},
    [ORDER_STEER] = {follow_jobs, await_steering},
    [ORDER_SET_PORT] = {follow_drains, await_update, port_order_send, port_order_await_reply,
                        await_repair},
    [ORDER_PRIORITY] = {set_priority, await_peers, await_ports},
    [ORDER_HANDOVER] = {need_master, ask_peers, await_peers, need_master, hand_over,
                        await_handover},
    [ORDER_EDIT_PARTITIONS] = {need_master_or_relay, edit_partitions, await_ports,
                               check_still_master},
};

/* One step a turn, so that the next one sees what the last has led to. */
static void advance_order(struct sm *sm, struct pending_order *pending)
{
    order_step *const *list = steps[pending->order->kind];
    int code = sm->is_stopping ? error_set(pending->error, ECANCELED, "the SM is stopping")
                               : list[pending->step](sm, pending);
    if (code == EINPROGRESS)
        return;
    if (code || !list[++pending->step])
        pending->code = code;
    sm_turn_by(sm, 0);
}

void orders_advance(struct sm *sm)
{
    pthread_mutex_lock(&sm->lock);
    STAILQ_CONCAT(&sm->running_orders, &sm->orders);
    pthread_mutex_unlock(&sm->lock);
    struct pending_order *pending;
    STAILQ_FOREACH(pending, &sm->running_orders, link)
        advance_order(sm, pending);
}

void orders_answer(struct sm *sm)
{
    for (struct pending_order *pending = STAILQ_FIRST(&sm->running_orders), *next; pending;
         pending = next) {
        next = STAILQ_NEXT(pending, link);
        if (pending->code == EINPROGRESS)
            continue;
        STAILQ_REMOVE(&sm->running_orders, pending, pending_order, link);
        pthread_mutex_lock(&sm->lock);
        pending->is_done = true;
        pthread_cond_broadcast(&sm->order_done);
        pthread_mutex_unlock(&sm->lock);
    }
}

static int carry_out(struct sm *sm, const struct sm_order *order, struct error *error)
{
    struct pending_order pending = {.order = order, .error = error, .code = EINPROGRESS};
    pthread_mutex_lock(&sm->lock);
    if (sm->is_stopping) {
        pending.code = error_set(error, ECANCELED, "the SM is stopping");
    } else {
        STAILQ_INSERT_TAIL(&sm->orders, &pending, link);
        wakeup_signal(&sm->wakeup);
        while (!pending.is_done)
            pthread_cond_wait(&sm->order_done, &sm->lock);
    }
    pthread_mutex_unlock(&sm->lock);
    return pending.code;
}

/* One at a time, since two drains that are each harmless may not be so together. */
static int carry_out_drain(struct sm *sm, const struct sm_order *order, struct error *error)
{
    pthread_mutex_lock(&sm->drain_lock);
    int code = order->kind == ORDER_SET_PORT ? 0 : drain_store_order(sm, order, error);
    if (!code)
        code = carry_out(sm, order, error);
    shared_unref(atomic_exchange(&sm->subnet->foresight, NULL));
    pthread_mutex_unlock(&sm->drain_lock);
    if (!code && order->kind == ORDER_UNDRAIN)
        code = carry_out(sm, &(struct sm_order){.kind = ORDER_SETTLE}, error);
    return code;
}

int sm_order(struct sm *sm, const struct sm_order *order, struct error *error)
{
    bool is_drain =
        order->kind == ORDER_DRAIN || order->kind == ORDER_UNDRAIN || order->kind == ORDER_SET_PORT;
    int code = (is_drain ? carry_out_drain : carry_out)(sm, order, error);
    bool is_stored =
        !code && (is_drain || order->kind == ORDER_EDIT_PARTITIONS || order->kind == ORDER_STEER);
    return is_stored ? copying_await_order(sm, error) : code;
}

void sm_cancel_orders(struct sm *sm)
{
    pthread_mutex_lock(&sm->lock);
    sm->is_stopping = true;
    pthread_mutex_unlock(&sm->lock);
    replication_stop(sm->replication);
    wakeup_signal(&sm->wakeup);
}
