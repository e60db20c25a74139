#include "receivers/exchange.h"

#include <string.h>

/* While this many queries keep the wire busy, facts may gather before the sweeper is woken. */
enum { BUSY_BACKLOG = 1024, FACT_BATCH = 512 };

struct exchange {
    struct poller *poller;
    struct wakeup *wakeup;
    struct pool queries;
    const struct receiver *const *receivers;
    VECTOR(uint8_t) meters; /* of each */
    atomic_uint outstanding[PRIORITY_COUNT];

    pthread_mutex_t lock;
    struct job_list facts;
    unsigned fact_count;
    query_list late;

    /* The sweeper's own. */
    struct job_list unsent;
    bool has_cancelled;
};

/* What the running receiver has asked for. */
static _Thread_local struct job_list following;

static void run_query(struct job *job, bool dropped);

/* Others use the poller too. */
static bool is_query(const struct smp *smp)
{
    return smp->job.run == run_query;
}

static void note_late(void *context, const struct smp *smp)
{
    struct exchange *exchange = context;
    if (!is_query(smp))
        return;
    pthread_mutex_lock(&exchange->lock);
    VECTOR_PUSH(&exchange->late, (struct query *)smp);
    pthread_mutex_unlock(&exchange->lock);
    wakeup_signal(exchange->wakeup);
}

struct exchange *exchange_new(struct pipeline *pipeline, const struct receiver *const *receivers,
                              struct wakeup *wakeup)
{
    struct exchange *exchange = NEW(struct exchange);
    exchange->poller = pipeline->poller;
    exchange->wakeup = wakeup;
    pool_init(&exchange->queries, sizeof(struct query));
    exchange->receivers = receivers;
    for (; *receivers; receivers++)
        VECTOR_PUSH(&exchange->meters, dispatcher_meter(pipeline->dispatcher, (*receivers)->name));
    pthread_mutex_init(&exchange->lock, NULL);
    STAILQ_INIT(&exchange->facts);
    STAILQ_INIT(&exchange->unsent);
    poller_watch_late(exchange->poller, note_late, exchange);
    return exchange;
}

void exchange_free(struct exchange *exchange)
{
    if (!exchange)
        return;
    pool_destroy(&exchange->queries);
    VECTOR_FREE(&exchange->late);
    VECTOR_FREE(&exchange->meters);
    free(exchange);
}

static enum result judge(struct query *query)
{
    const struct receiver *receiver = query->receiver;
    switch (query->smp.outcome) {
    case SMP_ANSWERED:
        return receiver->receive ? receiver->receive(query) : RESULT_OK;
    case SMP_REFUSED:
        return receiver->refused ? receiver->refused(query) : RESULT_REFUSED;
    case SMP_TIMED_OUT:
        return RESULT_TIMED_OUT;
    default:
        return RESULT_ABANDONED;
    }
}

static void post(struct query *query)
{
    struct exchange *exchange = query->exchange;
    /* The poller may have promoted it, so its own priority is not the one that was counted. */
    unsigned left = --exchange->outstanding[query->counted_priority];
    bool can_gather = left >= BUSY_BACKLOG && query->smp.priority != PRIORITY_REPAIR &&
                      query->result == RESULT_OK;
    pthread_mutex_lock(&exchange->lock);
    STAILQ_INSERT_TAIL(&exchange->facts, &query->smp.job, link);
    can_gather &= ++exchange->fact_count < FACT_BATCH;
    pthread_mutex_unlock(&exchange->lock);
    if (!can_gather)
        dispatcher_wake_soon(exchange->wakeup);
}

static void run_query(struct job *job, bool dropped)
{
    struct query *query = (struct query *)job;
    struct exchange *exchange = query->exchange;
    STAILQ_INIT(&following);
    query->result = dropped ? RESULT_ABANDONED : judge(query);
    bool is_cancelled = query->first->is_cancelled;
    /* The sweeper must hear of what follows before it hears from it. */
    post(query);
    if (!is_cancelled) {
        poller_submit(exchange->poller, &following);
        return;
    }
    for (struct job *next; (job = STAILQ_FIRST(&following)); STAILQ_FIRST(&following) = next) {
        next = STAILQ_NEXT(job, link);
        ((struct query *)job)->smp.outcome = SMP_ABANDONED;
        ((struct query *)job)->result = RESULT_ABANDONED;
        post((struct query *)job);
    }
}

static struct query *new_query(struct exchange *exchange, const struct receiver *receiver,
                               struct port_ref about, uint32_t modifier)
{
    size_t index = 0;
    while (exchange->receivers[index] != receiver)
        index++;
    struct query *query = pool_take(&exchange->queries);
    *query = (struct query){
        .smp.job = {.run = run_query, .lane = LANE_REPLIES, .meter = exchange->meters.items[index]},
        .smp.attribute = receiver->attribute,
        .smp.modifier = modifier,
        .smp.exploring = receiver->is_optional,
        .exchange = exchange,
        .receiver = receiver,
        .about = about,
        .first = query,
    };
    return query;
}

static void count_outstanding(struct query *query)
{
    query->counted_priority = query->smp.priority;
    query->exchange->outstanding[query->counted_priority]++;
}

struct query *exchange_query(struct exchange *exchange, const struct receiver *receiver,
                             struct port_ref about, uint32_t modifier)
{
    struct query *query = new_query(exchange, receiver, about, modifier);
    STAILQ_INSERT_TAIL(&exchange->unsent, &query->smp.job, link);
    return query;
}

void exchange_cancel(struct query *first)
{
    first->exchange->has_cancelled |= !atomic_exchange(&first->is_cancelled, true);
}

static bool is_cancelled(const struct smp *smp, void *unused)
{
    (void)unused;
    return is_query(smp) && ((const struct query *)smp)->first->is_cancelled;
}

void exchange_flush(struct exchange *exchange)
{
    struct job *job;
    STAILQ_FOREACH(job, &exchange->unsent, link)
        count_outstanding((struct query *)job);
    poller_submit(exchange->poller, &exchange->unsent);
    if (exchange->has_cancelled)
        poller_withdraw(exchange->poller, is_cancelled, NULL);
    exchange->has_cancelled = false;
}

void exchange_take(struct exchange *exchange, struct job_list *facts, query_list *late)
{
    pthread_mutex_lock(&exchange->lock);
    STAILQ_CONCAT(facts, &exchange->facts);
    exchange->fact_count = 0;
    VECTOR_FOR_EACH(query, &exchange->late)
        VECTOR_PUSH(late, *query);
    exchange->late.count = 0;
    pthread_mutex_unlock(&exchange->lock);
}

void exchange_release(struct query *query)
{
    pool_give(&query->exchange->queries, query);
}

struct query *query_follow(struct query *query, const struct receiver *receiver, uint32_t modifier)
{
    struct query *next = new_query(query->exchange, receiver, query->about, modifier);
    next->first = query->first;
    next->is_about_endport = query->is_about_endport;
    next->smp.job.source = query->smp.job.source;
    next->smp.priority = query->smp.priority;
    next->smp.path = query->smp.path;
    next->smp.m_key = query->smp.m_key;
    query->follow_count++;
    count_outstanding(next);
    STAILQ_INSERT_TAIL(&following, &next->smp.job, link);
    return next;
}

struct query *query_check_set(struct query *set)
{
    struct query *check = query_follow(set, set->receiver, set->smp.modifier);
    check->checks_set = true;
    check->lft_entries = set->lft_entries;
    memcpy(check->smp.data, set->smp.data, sizeof check->smp.data);
    return check;
}
