/* The administrator's orders: queued by any thread, and carried out by the sweeper. */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/policy/partition_edits.h"
#include "core/sweep/holds.h"
#include "core/sweep/manager.h"
#include "core/sweep/survey/survey.h"
#include "routing/graph.h"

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

void orders_apply_policy(struct sm *sm, const struct policy *policy)
{
    const struct options *options = &policy->options;
    const struct policy *before = sm->sweep.policy;
    /* What weftctl has tuned stays, unless the file itself changed it. */
    if (!before || before->options.sm_priority != options->sm_priority)
        standby_set_priority(sm, options->sm_priority);
    struct pipeline_settings settings = orders_pipeline_settings(options);
    if (before && before->options.threads == options->threads)
        settings.threads = sm->pipeline->threads;
    pipeline_configure(sm->pipeline, &settings);

    sm->identity.sm_key = options->sm_key;
    sm->identity.m_key = sm->pipeline->local_m_key = options->m_key;
    if (!before) {
        sm->identity.port_key = options->m_key;
        sm->identity.port_protection = options->m_key_protection_level;
    }
    int64_t takeover =
        MILLISECOND * options->sminfo_polling_timeout * options->polling_retry_number;
    sm->pause_limit = MAX(MIN(takeover / 2, LONGEST_UNNOTICED_PAUSE), SHORTEST_NOTICED_PAUSE);
    sm->sweep.policy = shared_ref(policy);
    shared_unref(before);
}

/* Carries out what has been scheduled. An SM that is not master has nothing to wait for. */
static int finish(struct sm *sm, struct error *error)
{
    if (sm->sweep.role != SM_MASTER || sweeper_converge(sm) || sm->sweep.role == SM_STANDBY)
        return 0;
    if (sm->sweep.stopping)
        return error_set(error, ECANCELED, "the SM is stopping");
    return error_set(error, EAGAIN, "not complete yet: %s", sm->sweep.obstacle);
}

static int sweep_all(struct sm *sm, const struct sm_order *order, struct error *error)
{
    (void)order;
    if (sm->sweep.role == SM_STANDBY)
        sm->standby.slow_poll_at = 0;
    survey_doubt_all(&sm->sweep, READ_ALL);
    sm->agenda.is_full = sm->agenda.polls_sms = true;
    sweeper_schedule(sm, "a request");
    return finish(sm, error);
}

static int reload(struct sm *sm, const struct sm_order *order, struct error *error)
{
    struct sweep *sweep = &sm->sweep;
    /* The edits in force here are the latest, whatever the caller read its files with. */
    const char *edits = policy_edits(sweep->policy);
    const struct policy *policy =
        edits_revision(edits) == edits_revision(policy_edits(order->policy))
            ? shared_ref(order->policy)
            : policy_with_edits(order->policy, edits, error);
    if (!policy)
        return EINVAL;
    /* A named engine may read files, and whether they changed shows only in its result. */
    if (sweep_options(sweep)->routing_engine.count || order->policy->options.routing_engine.count)
        sweep->goal = GOAL_REBALANCE;
    orders_apply_policy(sm, policy);
    shared_unref(policy);
    draft_set_policy(sweep->draft, sweep->policy);
    sweep_touch_all(sweep);
    sm->agenda.light_sweep_at = 0;
    sweeper_schedule(sm, "a reload");
    return finish(sm, error);
}

static int edit_partitions(struct sm *sm, const struct sm_order *order, struct error *error)
{
    int code = copying_edit_partitions(sm, order->change, error);
    if (code)
        return code;
    code = finish(sm, error);
    if (!code && sm->sweep.role != SM_MASTER)
        code = error_set(error, EAGAIN, "saved, but another SM has just become master");
    return code;
}

static int rebalance(struct sm *sm, const struct sm_order *order, struct error *error)
{
    (void)order;
    sm->sweep.goal = GOAL_REBALANCE;
    sm->balance_advice[0] = '\0';
    sweeper_schedule(sm, "a rebalance");
    return finish(sm, error);
}

/* Whether every host, and every switch but a drained one, would still have routes. */
static bool can_spare(const struct map *map, struct port_ref ref)
{
    struct map *trial = draft_from(map);
    draft_edit_port(trial, ref)->exclusion = EXCLUDED_DRAINED;
    struct graph *before = graph_build(map), *after = graph_build(trial);
    bool can =
        after->host_count == before->host_count &&
        (ref.port ? after->endport_count == before->endport_count
                  : after->switch_count + 1 >= before->switch_count && ref.node != map->local.node);
    graph_free(before);
    graph_free(after);
    shared_unref(trial);
    return can;
}

static int drain(struct sm *sm, const struct sm_order *order, struct error *error)
{
    struct sweep *sweep = &sm->sweep;
    const struct node *node = map_find_node(sweep->draft, order->guid);
    if (!node || order->port > node->port_count)
        return error_set(error, ENOENT, "node 0x%016" PRIx64 " has no port %u in the subnet",
                         order->guid, order->port);
    struct port_ref ref = port_ref(node->id, order->port);
    struct name name = port_name(sweep->draft, ref);
    if (order->kind == ORDER_UNDRAIN) {
        holds_drain(sweep, ref, false);
        sweep->goal = GOAL_SETTLE;
        sweeper_schedule(sm, "the end of a drain");
        return finish(sm, error);
    }
    if (order->port && !node->ports[order->port].peer.node)
        return error_set(error, ENOLINK, "%s has no link", name.text);

    if (!can_spare(sweep->draft, ref))
        return error_set(error, EBUSY, "cannot drain %s: it is the only way to some of the subnet",
                         name.text);
    holds_drain(sweep, ref, true);
    sweeper_schedule(sm, "a drain");
    return finish(sm, error);
}

static int set_priority(struct sm *sm, const struct sm_order *order, struct error *error)
{
    standby_set_priority(sm, order->priority);
    journal_add(LEVEL_INFO, "priority", 0, 0, "the SM's priority is now %u", order->priority);
    sm->agenda.polls_sms = true;
    sweeper_schedule(sm, "a new priority");
    return finish(sm, error);
}

static int hand_over(struct sm *sm, const struct sm_order *order, struct error *error)
{
    election_mark_all_due(&sm->election);
    election_poll(&sm->sweep, &sm->election);
    const struct peer *successor = order->guid ? election_find(&sm->election, order->guid)
                                               : election_best(&sm->election, SM_STANDBY);
    if (!successor || successor->sm.state != SM_STANDBY || successor->sm.key_differs)
        return error_set(error, ENOENT, "there is no %sstandby SM to hand over to",
                         order->guid ? "such " : "");
    if (successor != election_best(&sm->election, SM_STANDBY))
        return error_set(error, EINVAL,
                         "another standby outranks that one, and would take over from it; raise "
                         "its priority first");

    /* The successor would hand straight back to an SM that outranks it. */
    unsigned priority = sm->identity.priority;
    while (sm->identity.priority && !election_outranks_us(&sm->sweep, successor))
        sm->identity.priority--;
    bool is_outranked = election_outranks_us(&sm->sweep, successor);
    if (is_outranked && role_hand_over(sm, successor)) {
        if (sm->identity.priority != priority)
            log_info("the SM's priority is now %u, below its successor's", sm->identity.priority);
        return 0;
    }
    sm->identity.priority = priority;
    return error_set(
        error, EAGAIN, "%s",
        is_outranked
            ? "the standby did not take the handover"
            : "this SM outranks the standby even at priority 0; raise the standby's priority");
}

static const struct order_kind {
    int (*carry_out)(struct sm *sm, const struct sm_order *order, struct error *error);
    bool needs_master;
} order_kinds[] = {
    [ORDER_SWEEP] = {sweep_all, false},    [ORDER_RELOAD] = {reload, false},
    [ORDER_REBALANCE] = {rebalance, true}, [ORDER_DRAIN] = {drain, true},
    [ORDER_UNDRAIN] = {drain, true},       [ORDER_PRIORITY] = {set_priority, false},
    [ORDER_HANDOVER] = {hand_over, true},  [ORDER_EDIT_PARTITIONS] = {edit_partitions, true},
};

void orders_carry_out(struct sm *sm)
{
    for (;;) {
        pthread_mutex_lock(&sm->lock);
        struct pending_order *pending = STAILQ_FIRST(&sm->orders);
        if (pending)
            STAILQ_REMOVE_HEAD(&sm->orders, link);
        pthread_mutex_unlock(&sm->lock);
        if (!pending)
            return;

        role_follow_state(sm);
        const struct order_kind *kind = &order_kinds[pending->order->kind];
        if (sm->sweep.stopping)
            pending->code = error_set(pending->error, ECANCELED, "the SM is stopping");
        else if (kind->needs_master &&
                 (sm->sweep.role != SM_MASTER || !sm->sweep.draft->local.node))
            pending->code = error_set(pending->error, EPERM, "this SM is %s; ask the master",
                                      sm_state_name(sm->sweep.role));
        else
            pending->code = kind->carry_out(sm, pending->order, pending->error);
        status_publish(sm);

        pthread_mutex_lock(&sm->lock);
        pending->is_done = true;
        pthread_cond_broadcast(&sm->order_done);
        pthread_mutex_unlock(&sm->lock);
    }
}

int sm_order(struct sm *sm, const struct sm_order *order, struct error *error)
{
    struct pending_order pending = {.order = order, .error = error};
    pthread_mutex_lock(&sm->lock);
    if (sm->sweep.stopping) {
        pending.code = error_set(error, ECANCELED, "the SM is stopping");
    } else {
        STAILQ_INSERT_TAIL(&sm->orders, &pending, link);
        wakeup_signal(&sm->wakeup);
        while (!pending.is_done)
            pthread_cond_wait(&sm->order_done, &sm->lock);
    }
    pthread_mutex_unlock(&sm->lock);
    bool is_stored = !pending.code && order->kind == ORDER_EDIT_PARTITIONS;
    return is_stored ? copying_await_order(sm, error) : pending.code;
}

void sm_cancel_orders(struct sm *sm)
{
    pthread_mutex_lock(&sm->lock);
    sm->sweep.stopping = true;
    pthread_mutex_unlock(&sm->lock);
    replication_stop(sm->replication);
    wakeup_signal(&sm->sweep.wakeup);
    wakeup_signal(&sm->wakeup);
}
