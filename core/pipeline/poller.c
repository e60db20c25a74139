/* The poller's interface, its sending and its thread. The folder poller/ holds its parts. */
#include "core/pipeline/poller.h"

#include <sys/param.h>

#include "core/base/log.h"
#include "core/base/thread.h"
#include "core/pipeline/poller/state.h"

enum { SEND_BATCH = 16 };

/* A thread that wakes this much too late was held up, and so perhaps was the intake. */
#define OVERSLEEP (2 * MILLISECOND)

struct batch {
    unsigned count;
    struct umad_smp wire[SEND_BATCH];
    unsigned wait_ms[SEND_BATCH];
};

static bool has_room(const struct poller *poller)
{
    return poller->stats.in_flight < poller->window.size &&
           attempts_have_room(&poller->attempts, false);
}

static struct transaction *next_to_send(struct poller *poller, int64_t now)
{
    struct transaction *transaction = resend_take(poller, now);
    if (transaction || !has_room(poller))
        return transaction;
    struct smp *smp = queues_take(poller);
    return smp ? transaction_begin(poller, smp, now) : NULL;
}

static bool needs_fence(bool is_set, uint16_t attribute)
{
    return is_set && attribute != UMAD_SM_ATTR_SM_INFO;
}

static bool is_fence_closed(const struct poller *poller)
{
    return poller->allows_sets && !poller->allows_sets(poller->fence_context);
}

static void fill_batch(struct poller *poller, struct batch *batch, struct job_list *ended)
{
    int64_t now = clock_now();
    bool is_closed = is_fence_closed(poller);
    batch->count = 0;
    for (struct transaction *next;
         batch->count < SEND_BATCH && (next = next_to_send(poller, now));) {
        if (is_closed && needs_fence(next->is_set, next->attribute)) {
            transaction_end(poller, next, SMP_ABANDONED, ended);
            continue;
        }
        int64_t wait = transaction_attempt(poller, next, now, &batch->wire[batch->count]);
        batch->wait_ms[batch->count++] = howmany(wait, MILLISECOND);
    }
}

/* An SMP that is fenced by now, or whose send fails, is as good as lost: the deadlines deal with
 * it. */
static void send_batch(const struct poller *poller, const struct batch *batch)
{
    struct transport *transport = poller->transport;
    static const struct mad_address directed = {.lid = PERMISSIVE_LID};
    for (unsigned i = 0; i < batch->count; i++) {
        const struct umad_smp *wire = &batch->wire[i];
        /* Asked again, since the process may be paused between any two Sets. */
        if (needs_fence(wire->method == UMAD_METHOD_SET, be16toh(wire->attr_id)) &&
            is_fence_closed(poller))
            continue;
        LOG_AT(LEVEL_FRAMES, "", "SMP %s attribute 0x%04x modifier 0x%x, %u hops",
               wire->method == UMAD_METHOD_SET ? "Set" : "Get", be16toh(wire->attr_id),
               be32toh(wire->attr_mod), wire->hop_cnt);
        transport->ops->send(transport, &directed, wire, sizeof *wire, batch->wait_ms[i], 0);
    }
}

bool poller_pump(struct poller *poller)
{
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    struct batch batch;
    bool saturated;
    do {
        pthread_mutex_lock(&poller->send_lock);
        pthread_mutex_lock(&poller->lock);
        fill_batch(poller, &batch, &ended);
        saturated = queues_have_ready(poller);
        pthread_mutex_unlock(&poller->lock);
        send_batch(poller, &batch);
        pthread_mutex_unlock(&poller->send_lock);
    } while (batch.count == SEND_BATCH);
    dispatcher_submit(poller->dispatcher, &ended);
    return saturated;
}

/* Releases the lock, hands over what has ended, and sends what has become free to go. */
static void unlock_and_go_on(struct poller *poller, struct job_list *ended)
{
    bool can_send = has_room(poller) && queues_have_ready(poller);
    pthread_mutex_unlock(&poller->lock);
    dispatcher_submit(poller->dispatcher, ended);
    if (can_send)
        poller_pump(poller);
}

void poller_receive(struct poller *poller, const struct mad *mad, struct job_list *ended)
{
    pthread_mutex_lock(&poller->lock);
    answers_take(poller, mad, ended);
    pthread_mutex_unlock(&poller->lock);
}

void poller_submit(struct poller *poller, struct job_list *smps)
{
    if (STAILQ_EMPTY(smps))
        return;
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&poller->lock);
    for (struct job *job = STAILQ_FIRST(smps), *next; job; job = next) {
        struct smp *smp = (struct smp *)job;
        next = STAILQ_NEXT(job, link);
        smp->attempts = 0;
        smp->was_late = false;
        queues_add(poller, smp);
    }
    STAILQ_INIT(smps);
    unlock_and_go_on(poller, &ended);
}

void poller_promote(struct poller *poller, uint32_t device, enum priority priority)
{
    struct job_list none = STAILQ_HEAD_INITIALIZER(none);
    pthread_mutex_lock(&poller->lock);
    if (device < poller->devices.count && poller->devices.items[device])
        queues_promote(poller, poller->devices.items[device], priority);
    unlock_and_go_on(poller, &none);
}

static void abandon_waiting(struct poller *poller, smp_filter *matches, void *context,
                            struct job_list *ended)
{
    for (size_t i = 0; i < poller->devices.count && poller->stats.queued; i++)
        if (poller->devices.items[i])
            queues_abandon(poller, poller->devices.items[i], matches, context, ended);
}

void poller_withdraw(struct poller *poller, smp_filter *matches, void *context)
{
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&poller->lock);
    FOR_EACH_TRANSACTION(transaction, poller)
        if (transaction->smp && matches(transaction->smp, context))
            transaction_withdraw(poller, transaction, &ended);
    abandon_waiting(poller, matches, context, &ended);
    unlock_and_go_on(poller, &ended);
}

static bool any_smp(const struct smp *smp, void *context)
{
    (void)smp, (void)context;
    return true;
}

static void abandon_all(struct poller *poller)
{
    struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
    pthread_mutex_lock(&poller->lock);
    FOR_EACH_TRANSACTION(transaction, poller)
        if (transaction->smp)
            transaction_end(poller, transaction, SMP_ABANDONED, &ended);
    abandon_waiting(poller, any_smp, NULL, &ended);
    unlock_and_go_on(poller, &ended);
}

static void watch_deadlines(void *context)
{
    struct poller *poller = context;
    for (bool spared_a_moment = false;;) {
        struct job_list ended = STAILQ_HEAD_INITIALIZER(ended);
        thread_busy("sending SMPs again");
        pthread_mutex_lock(&poller->lock);
        int64_t now = clock_now();
        /* Answers may be waiting unread, and their SMPs are neither lost nor late. */
        spared_a_moment = !spared_a_moment && now - OVERSLEEP > poller->wakes_at;
        if (spared_a_moment)
            poller->wakes_at = now + MILLISECOND;
        else if (now >= poller->wakes_at)
            transactions_run_deadlines(poller, now, &ended);
        int64_t next = poller->wakes_at;
        bool stopping = poller->stopping;
        pthread_mutex_unlock(&poller->lock);

        dispatcher_submit(poller->dispatcher, &ended);
        if (stopping)
            return;
        poller_pump(poller);
        thread_idle();
        wakeup_wait(&poller->wakeup, next);
    }
}

struct poller *poller_new(struct transport *transport, struct dispatcher *dispatcher)
{
    struct poller *poller = NEW(struct poller);
    poller->transport = transport;
    poller->dispatcher = dispatcher;
    poller->wakes_at = NEVER;
    poller->window.size = FIRST_OVERALL_WINDOW;
    pthread_mutex_init(&poller->send_lock, NULL);
    pthread_mutex_init(&poller->lock, NULL);
    wakeup_init(&poller->wakeup);
    for (unsigned priority = 0; priority < PRIORITY_COUNT; priority++)
        TAILQ_INIT(&poller->ready[priority]);
    TAILQ_INIT(&poller->transactions);
    TAILQ_INIT(&poller->spare_transactions);
    TAILQ_INIT(&poller->to_resend);
    TAILQ_INIT(&poller->late_to_resend);
    attempts_init(&poller->attempts);
    poller->thread = thread_start("poller", watch_deadlines, poller);
    return poller;
}

void poller_configure(struct poller *poller, const struct pipeline_settings *settings)
{
    pthread_mutex_lock(&poller->lock);
    poller->stats.window_limit =
        settings->window ? MIN(settings->window, MAX_ATTEMPTS) : MAX_ATTEMPTS;
    poller->window.size = MIN(poller->window.size, poller->stats.window_limit);
    poller->stats.device_window = MAX(settings->device_window, 1);
    poller->timeout = MAX(settings->timeout_ms, 1) * MILLISECOND;
    poller->long_timeout = MAX(settings->long_timeout_ms * MILLISECOND, poller->timeout);
    poller->retries = settings->retries;
    pthread_mutex_unlock(&poller->lock);
}

void poller_set_fence(struct poller *poller, bool (*allows_sets)(void *context), void *context)
{
    pthread_mutex_lock(&poller->send_lock);
    poller->allows_sets = allows_sets;
    poller->fence_context = context;
    pthread_mutex_unlock(&poller->send_lock);
}

void poller_watch_late(struct poller *poller, void (*late)(void *context, const struct smp *smp),
                       void *context)
{
    pthread_mutex_lock(&poller->lock);
    poller->late = late;
    poller->late_context = context;
    pthread_mutex_unlock(&poller->lock);
}

void poller_free(struct poller *poller)
{
    if (!poller)
        return;
    pthread_mutex_lock(&poller->lock);
    poller->stopping = true;
    pthread_mutex_unlock(&poller->lock);
    wakeup_signal(&poller->wakeup);
    thread_join(poller->thread);

    abandon_all(poller);
    TAILQ_CONCAT(&poller->transactions, &poller->spare_transactions, link);
    FOR_EACH_TRANSACTION(transaction, poller)
        free(transaction);
    VECTOR_FOR_EACH(device, &poller->devices)
        free(*device);
    VECTOR_FREE(&poller->devices);
    wakeup_destroy(&poller->wakeup);
    free(poller);
}

void poller_read_stats(struct poller *poller, struct smp_stats *stats)
{
    pthread_mutex_lock(&poller->lock);
    *stats = poller->stats;
    stats->window = poller->window.size;
    pthread_mutex_unlock(&poller->lock);
}
