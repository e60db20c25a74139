/* Puts an SM together, and takes it apart. */
#include "core/base/thread.h"
#include "core/ha/copying.h"
#include "core/ha/orders.h"
#include "core/ha/replication/saved_map.h"
#include "core/ha/state_machine.h"
#include "core/ha/status.h"
#include "core/ha/turn.h"
#include "core/ha/watchdog.h"
#include "receivers/notice.h"
#include "sa/sa.h"

static void note_sa_changes(void *context)
{
    sweeper_note_sa_changes(((struct sm *)context)->sweeper);
}

static void note_adapter_reset(void *events)
{
    event_queue_post(events, (struct event){.kind = EVENT_ADAPTER_RESET});
}

static void forward_trap(void *sa, const uint8_t *notice, uint16_t source_lid)
{
    sa_forward_trap(sa, notice, source_lid);
}

static struct sm *assemble(struct transport *transport, const struct policy *policy,
                           struct store *store)
{
    struct sm *sm = NEW(struct sm);
    pthread_mutex_init(&sm->lock, NULL);
    pthread_mutex_init(&sm->drain_lock, NULL);
    pthread_cond_init(&sm->order_done, NULL);
    STAILQ_INIT(&sm->orders);
    STAILQ_INIT(&sm->running_orders);
    wakeup_init(&sm->wakeup);
    event_queue_init(&sm->events, &sm->wakeup);
    sm->transport = transport;
    struct pipeline_settings settings = orders_pipeline_settings(&policy->options);
    sm->pipeline = pipeline_new(transport, &settings);
    sm->identity = (struct identity){.port_guid = transport->port_guid,
                                     .pipeline = sm->pipeline,
                                     .maps = &sm->maps,
                                     .events = &sm->events};
    orders_apply_options(sm, NULL, &policy->options);

    sm->sa = sa_new(sm->pipeline, &sm->maps, note_sa_changes, sm);
    sm->sweeper = sweeper_new(&sm->identity, sm->sa, policy, &sm->wakeup);
    sm->subnet = sweeper_subnet(sm->sweeper);
    election_init(&sm->election, sm->subnet);
    port_orders_init(sm);
    policy_watch_init(&sm->policy_watch, sm->subnet);
    client_open(sm->subnet, &sm->successor.reads);
    sm->traps = traps_new(&sm->identity, forward_trap, sm->sa);
    sm_info_serve(&sm->identity);
    pipeline_watch_device(sm->pipeline, note_adapter_reset, &sm->events);
    sm->store = store;
    store_watch(store, &sm->wakeup);
    sm->replication = replication_new(&sm->identity, sm->sa, store, &sm->wakeup);
    sm->map_writer = saved_map_writer(policy);

    state_machine_start(sm);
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
    watchdog_start(sm);
    pipeline_start(sm->pipeline);
    sm->thread = thread_start("sweeper", turns_run, sm);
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
    sm_cancel_orders(sm);
    /* The watchdog looks at the sweeper's thread, and the sweeper needs the workers to the end. */
    timers_stop(sm->pipeline->timers);
    thread_join(sm->thread);
    pipeline_stop(sm->pipeline);
    sa_free(sm->sa);
    pipeline_free(sm->pipeline);
    sweeper_free(sm->sweeper);
    traps_free(sm->traps);
    replication_free(sm->replication);
    store_close(sm->store);
    state_writer_free(sm->map_writer);
    map_publish(&sm->maps, NULL);
    rcu_drain();
    event_queue_destroy(&sm->events);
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
    return sm->sa;
}

struct store *sm_store(struct sm *sm)
{
    return sm->store;
}

struct replication *sm_replication(struct sm *sm)
{
    return sm->replication;
}
