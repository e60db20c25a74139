#include "receivers/exchange.h"

#include "receivers/receivers.h"

enum { SEND_BATCH = 64 };

static const struct receiver *const receivers[] = {
    &node_info_receiver, &node_description_receiver, &switch_info_receiver,
    &port_info_receiver, &extended_port_receiver,    &lft_receiver,
    &mft_receiver,       &multicast_top_receiver,    &pkey_receiver,
    &sl2vl_receiver,     &arbitration_receiver,      &guid_info_receiver,
    &sm_info_receiver,
};

struct exchange {
    struct poller *poller;
    struct dispatcher *dispatcher;
    struct wakeup *wakeup;
    struct pool queries;
    uint8_t meters[ARRAY_SIZE(receivers)];
    atomic_uint outstanding;

    pthread_mutex_t lock;
    struct job_list posted;

    /* The sweeper's own. */
    struct job_list unsent, taken;
    unsigned unsent_count;
};

/* What the running receiver has asked for. */
static _Thread_local struct job_list following;

struct exchange *exchange_new(struct pipeline *pipeline, struct wakeup *wakeup)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->poller = pipeline->poller;
    exchange->dispatcher = pipeline->dispatcher;
    exchange->wakeup = wakeup;
    pool_init(&exchange->queries, sizeof(struct query));
    for (size_t i = 0; i < ARRAY_SIZE(receivers); i++)
        exchange->meters[i] = dispatcher_meter(pipeline->dispatcher, receivers[i]->name);
    pthread_mutex_init(&exchange->lock, NULL);
    STAILQ_INIT(&exchange->posted);
    STAILQ_INIT(&exchange->unsent);
    STAILQ_INIT(&exchange->taken);
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    for (struct query *fact; (fact = exchange_take_fact(exchange));)
        exchange_release(fact);
    pool_destroy(&exchange->queries);
    free(exchange);
}

static bool handle_outcome(struct query *query)
{
    const struct receiver *receiver = query->receiver;
    if (query->smp.outcome == SMP_ANSWERED && receiver->receive(query))
        return true;
    if (query->smp.outcome == SMP_REFUSED && receiver->refused && receiver->refused(query))
        return true;
    return receiver->is_optional;
}

static void run_query(struct job *job, bool dropped)
{
    struct query *query = (struct query *)job;
    struct exchange *exchange = query->exchange;
    struct visit *visit = query->visit;
    if (dropped) {
        exchange_release(query);
        return;
    }

    STAILQ_INIT(&following);
    query->failed = !handle_outcome(query);
    poller_submit(exchange->poller, &following);

    bool is_reading = visit && visit->depth != READ_NOTHING;
    query->ends_visit = visit && --visit->outstanding == 0 && is_reading;
    bool is_fact = !visit || query->failed || query->ends_visit;
    if (is_fact) {
        pthread_mutex_lock(&exchange->lock);
        STAILQ_INSERT_TAIL(&exchange->posted, job, link);
        pthread_mutex_unlock(&exchange->lock);
    } else {
        exchange_release(query);
    }
    unsigned left = --exchange->outstanding;
    if (is_fact || left == 0 || left == EXCHANGE_BACKLOG / 2)
        dispatcher_wake_soon(exchange->wakeup);
}

struct query *exchange_query(struct exchange *exchange, const struct receiver *receiver,
                             struct visit *visit, struct port_ref about, uint32_t modifier)
{
    size_t index = 0;
    while (receivers[index] != receiver)
        index++;
    struct query *query = pool_take(&exchange->queries);
    *query = (struct query){
        /* What lies behind a node's ports has a window apart from the node's own. */
        .smp.job = {.run = run_query,
                    .source = about.node * 2 + !visit,
                    .lane = LANE_REPLIES,
                    .meter = exchange->meters[index]},
        .smp.attribute = receiver->attribute,
        .smp.modifier = modifier,
        .smp.exploring = !visit || receiver->is_optional,
        .exchange = exchange,
        .receiver = receiver,
        .visit = visit,
        .about = about,
    };
    if (visit)
        visit->outstanding++;
    exchange->outstanding++;
    return query;
}

void exchange_send(struct exchange *exchange, struct query *query)
{
    STAILQ_INSERT_TAIL(&exchange->unsent, &query->smp.job, link);
    if (++exchange->unsent_count == SEND_BATCH)
        exchange_flush(exchange);
}

void exchange_abandon(struct exchange *exchange, struct query *query)
{
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    query->smp.outcome = SMP_ABANDONED;
    query->smp.job.queued_at = clock_now();
    STAILQ_INSERT_TAIL(&ended, &query->smp.job, link);
    dispatcher_submit(exchange->dispatcher, &ended);
}

void exchange_flush(struct exchange *exchange)
{
    exchange->unsent_count = 0;
    poller_submit(exchange->poller, &exchange->unsent);
}

unsigned exchange_outstanding(const struct exchange *exchange)
{
    return exchange->outstanding;
}

struct query *exchange_take_fact(struct exchange *exchange)
{
    if (STAILQ_EMPTY(&exchange->taken)) {
        pthread_mutex_lock(&exchange->lock);
        STAILQ_CONCAT(&exchange->taken, &exchange->posted);
        pthread_mutex_unlock(&exchange->lock);
    }
    struct job *job = STAILQ_FIRST(&exchange->taken);
    if (job)
        STAILQ_REMOVE_HEAD(&exchange->taken, link);
    return (struct query *)job;
}

void exchange_release(struct query *query)
{
    pool_give(&query->exchange->queries, query);
}

struct query *query_follow(struct query *query, const struct receiver *receiver, unsigned port,
                           uint32_t modifier)
{
    const struct node *node = query->visit->node;
    struct query *next =
        exchange_query(query->exchange, receiver, query->visit, port_ref(node->id, port), modifier);
    next->smp.path = query->smp.path;
    next->smp.m_key = node->ports[node_endport(node, port)].m_key;
    STAILQ_INSERT_TAIL(&following, &next->smp.job, link);
    return next;
}
