/* Puts an SM together, and takes it apart. */
#include "core/base/thread.h"
#include "core/sweep/holds.h"
#include "core/sweep/manager.h"
#include "core/sweep/reconcile/congestion.h"
#include "core/sweep/reconcile/dry_run.h"
#include "core/sweep/state.h"
#include "receivers/notice.h"
#include "sa/sa.h"

static void wake_sweeper(void *context)
{
    struct sm *sm = context;
    sm->registries_changed = true;
    wakeup_signal(&sm->wakeup);
}

static void note_device_return(void *inbox)
{
    inbox_post(inbox, (struct news){.kind = NEWS_DEVICE_BACK});
}

static void forward_trap(void *sa, const uint8_t *notice, uint16_t source_lid)
{
    sa_forward_trap(sa, notice, source_lid);
}

static struct sm *assemble(struct transport *transport, const struct policy *policy,
                           struct store *store)
{
    const struct options *options = &policy->options;
    struct sm *sm = NEW(struct sm);
    pthread_mutex_init(&sm->lock, NULL);
    pthread_cond_init(&sm->order_done, NULL);
    STAILQ_INIT(&sm->orders);
    wakeup_init(&sm->wakeup);
    wakeup_init(&sm->sweep.wakeup);
    inbox_init(&sm->inbox, &sm->wakeup);
    sm->transport = transport;
    struct pipeline_settings settings = orders_pipeline_settings(options);
    sm->pipeline = pipeline_new(transport, &settings);

    sm->identity = (struct identity){.port_guid = transport->port_guid,
                                     .state = options->sm_inactive ? SM_NOT_ACTIVE : SM_DISCOVERING,
                                     .is_hidden = true,
                                     .pipeline = sm->pipeline,
                                     .maps = &sm->maps,
                                     .inbox = &sm->inbox};
    struct sweep *sweep = &sm->sweep;
    sweep->identity = &sm->identity;
    sweep->role = sm->identity.state;
    sweep->poller = sm->pipeline->poller;
    sweep->exchange = exchange_new(sm->pipeline, &sweep->wakeup);
    sweep->sa = sa_new(sm->pipeline, &sm->maps, wake_sweeper, sm);
    sweep->state = state_open(options->cache_dir, options->dry_run, &sm->wakeup);
    sweep->holds = holds_new();
    sm->traps = traps_new(&sm->identity, forward_trap, sweep->sa);
    sm_info_serve(&sm->identity);
    pipeline_watch_device(sm->pipeline, note_device_return, &sm->inbox);
    orders_apply_policy(sm, policy);
    sweep->congestion = congestion_new(&sm->identity, &sweep->wakeup);
    sm->store = store;
    store_watch(store, &sm->wakeup);
    sm->replication = replication_new(&sm->identity, sweep->sa, store, &sm->wakeup);

    sm->agenda = (struct agenda){.retry_at = NEVER, .deferred_at = NEVER};
    role_start_over(sm, "the start");
    copying_follow_store(sm);
    status_publish(sm);
    return sm;
}

struct sm *sm_prepare(struct transport *transport, const struct policy *policy, struct error *error)
{
    struct store *store = store_open(policy, error);
    if (!store || (!policy->options.dry_run && transport->ops->claim(transport, error))) {
        store_close(store);
        return NULL;
    }
    struct sm *sm = assemble(transport, policy, store);
    dispatcher_hold_sa(sm->pipeline->dispatcher, true);
    watchdog_start(sm);
    pipeline_start(sm->pipeline);
    sm->sweeper = thread_start("sweeper", sweeper_run, sm);
    return sm;
}

void sm_begin(struct sm *sm)
{
    sm->has_begun = true;
    wakeup_signal(&sm->wakeup);
}

struct sm *sm_start(struct transport *transport, const struct policy *policy, struct error *error)
{
    struct sm *sm = sm_prepare(transport, policy, error);
    if (sm)
        sm_begin(sm);
    return sm;
}

void sm_stop(struct sm *sm)
{
    if (!sm)
        return;
    struct sweep *sweep = &sm->sweep;
    sm_cancel_orders(sm);
    /* The watchdog looks at the sweeper's thread, and the sweeper needs the workers to the end. */
    timers_stop(sm->pipeline->timers);
    thread_join(sm->sweeper);
    pipeline_stop(sm->pipeline);
    sa_free(sweep->sa);
    pipeline_free(sm->pipeline);
    exchange_free(sweep->exchange);
    traps_free(sm->traps);
    state_close(sweep->state);
    holds_free(sweep->holds);
    congestion_free(sweep->congestion);
    dry_run_free(sweep->dry_run);
    replication_free(sm->replication);
    store_close(sm->store);
    policy_watch_reset(&sm->policy_watch);
    shared_unref(sweep->lanes_routes);

    sweep_forget_fabric(sweep);
    shared_unref(sweep->draft);
    shared_unref(sweep->published);
    shared_unref(sweep->policy);
    map_publish(&sm->maps, NULL);
    rcu_drain();
    VECTOR_FREE(&sm->election.peers);
    VECTOR_FREE(&sm->agenda.deferred);
    inbox_destroy(&sm->inbox);
    wakeup_destroy(&sweep->wakeup);
    wakeup_destroy(&sm->wakeup);
    free(sm);
}

struct published_map *sm_maps(struct sm *sm)
{
    return &sm->maps;
}

struct pipeline *sm_pipeline(struct sm *sm)
{
    return sm->pipeline;
}

struct sa *sm_sa(struct sm *sm)
{
    return sm->sweep.sa;
}

struct store *sm_store(struct sm *sm)
{
    return sm->store;
}

struct replication *sm_replication(struct sm *sm)
{
    return sm->replication;
}
