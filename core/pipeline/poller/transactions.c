/* The SMPs in flight: their attempts, and when each is late, times out and is forgotten. */
#include <sys/param.h>

#include "core/pipeline/poller/state.h"

/* The kernel listens for an answer beyond the next retry, if there is one. */
enum { TIMEOUTS_PER_LONG_WAIT = 2 };

static int64_t next_deadline(const struct transaction *transaction)
{
    return MIN(MIN(transaction->resend_at, transaction->late_at),
               MIN(transaction->timeout_at, transaction->forget_at));
}

static int64_t timeout_of(const struct poller *poller, const struct smp *smp)
{
    return smp->is_slow ? poller->long_timeout : poller->timeout;
}

struct transaction *transaction_begin(struct poller *poller, struct smp *smp, int64_t now)
{
    struct device *device = poller->devices.items[smp->job.source];
    struct transaction *transaction = TAILQ_FIRST(&poller->spare_transactions);
    if (transaction)
        TAILQ_REMOVE(&poller->spare_transactions, transaction, link);
    else
        transaction = xmalloc(sizeof *transaction);
    int64_t timeout = timeout_of(poller, smp);
    struct patience patience =
        round_trips_patience(&poller->round_trips, smp, device->recent_time, timeout);
    *transaction = (struct transaction){
        .smp = smp,
        .device = device,
        .is_set = smp->is_set,
        .attribute = smp->attribute,
        .modifier = smp->modifier,
        .path = smp->path,
        .occupies_device = true,
        .retries_left = smp->once ? 0 : poller->retries,
        .first_sequence = poller->attempts.last_sequence + 1,
        .patience = patience,
        .late_at = now + patience.until_late,
        .timeout_at = now + timeout,
        .forget_at = NEVER,
    };
    TAILQ_INSERT_TAIL(&poller->transactions, transaction, link);
    TAILQ_INSERT_TAIL(&device->transactions, transaction, device_link);
    poller->stats.in_flight++;
    queues_offer(poller, device);
    return transaction;
}

static enum long_wait_need long_wait_need(const struct transaction *transaction)
{
    const struct smp *smp = transaction->smp;
    bool is_known_slow = 2 * transaction->device->recent_time > transaction->patience.until_late;
    if (smp->was_late)
        return LONG_WAIT_USEFUL;
    if (!smp_is_quick(smp) || !transaction->retries_left || is_known_slow)
        return LONG_WAIT_NEEDED;
    return smp->attempts >= 2 ? LONG_WAIT_USEFUL : LONG_WAIT_IF_IDLE;
}

int64_t transaction_attempt(struct poller *poller, struct transaction *transaction, int64_t now,
                            struct umad_smp *wire)
{
    struct smp *smp = transaction->smp;
    struct waits waits = {
        .short_wait = transaction->patience.until_late,
        .long_wait =
            MIN(transaction->retries_left + 1, TIMEOUTS_PER_LONG_WAIT) * timeout_of(poller, smp),
        .need = long_wait_need(transaction),
    };
    struct attempt *attempt = attempt_open(&poller->attempts, smp, waits, now, wire);
    attempt->transaction = transaction;
    LIST_INSERT_HEAD(&transaction->attempts, attempt, sibling);
    transaction->last_sequence = attempt->sequence;
    resend_schedule(transaction, now);
    wake_by(poller, next_deadline(transaction));

    poller->stats.retries += smp->attempts > 0;
    *(smp->is_set ? &poller->stats.sets : &poller->stats.gets) += 1;
    smp->attempts += smp->attempts < UINT8_MAX;
    return attempt->wait;
}

static void forget(struct poller *poller, struct transaction *transaction)
{
    while (!LIST_EMPTY(&transaction->attempts))
        attempt_disown(LIST_FIRST(&transaction->attempts));
    TAILQ_REMOVE(&poller->transactions, transaction, link);
    TAILQ_REMOVE(&transaction->device->transactions, transaction, device_link);
    TAILQ_INSERT_HEAD(&poller->spare_transactions, transaction, link);
    queues_offer(poller, transaction->device);
}

void transaction_end(struct poller *poller, struct transaction *transaction,
                     enum smp_outcome outcome, struct job_list *ended)
{
    struct smp *smp = transaction->smp;
    *(smp->was_late ? &poller->stats.late : &poller->stats.in_flight) -= 1;
    resend_cancel(transaction);
    transaction->smp = NULL;
    transaction->resend_at = transaction->late_at = transaction->timeout_at = NEVER;
    smp_end(smp, outcome, ended);

    /* An attempt that was overtaken is all but certainly lost; the latest may be in a queue. */
    const struct attempt *latest = LIST_FIRST(&transaction->attempts);
    int64_t lifetime = transaction->patience.until_resend;
    if (transaction->occupies_device)
        lifetime = MAX(transaction->patience.until_late, 2 * transaction->device->recent_time);
    transaction->forget_at = latest ? latest->sent_at + lifetime : 0;
    if (transaction->forget_at <= smp->job.queued_at) {
        forget(poller, transaction);
        return;
    }
    wake_by(poller, transaction->forget_at);
    queues_offer(poller, transaction->device);
}

void transaction_withdraw(struct poller *poller, struct transaction *transaction,
                          struct job_list *ended)
{
    transaction->is_withdrawn = true;
    transaction->retries_left = 0;
    resend_cancel(transaction);
    if (!transaction->is_set || LIST_EMPTY(&transaction->attempts))
        transaction_end(poller, transaction, SMP_ABANDONED, ended);
}

static bool has_path(const struct smp *smp, void *path)
{
    return paths_are_equal(&smp->path, path);
}

void transaction_retry_or_time_out(struct poller *poller, struct transaction *transaction,
                                   int64_t now, struct job_list *ended)
{
    struct smp *smp = transaction->smp;
    if (transaction->retries_left) {
        transaction->retries_left--;
        transaction->timeout_at = now + timeout_of(poller, smp);
        resend_queue(poller, transaction);
    } else if (transaction->is_withdrawn) {
        transaction_end(poller, transaction, SMP_ABANDONED, ended);
    } else {
        poller->stats.timeouts++;
        if (!smp->exploring)
            queues_abandon(poller, transaction->device, has_path, &smp->path, ended);
        transaction_end(poller, transaction, SMP_TIMED_OUT, ended);
    }
}

void transaction_close_attempt(struct poller *poller, struct attempt *attempt,
                               struct job_list *ended)
{
    struct transaction *transaction = attempt->transaction;
    attempt_close(&poller->attempts, attempt);
    if (!transaction || !LIST_EMPTY(&transaction->attempts))
        return;
    if (!transaction->smp)
        forget(poller, transaction);
    else if (transaction->is_withdrawn)
        transaction_end(poller, transaction, SMP_ABANDONED, ended);
}

static void become_late(struct poller *poller, struct transaction *transaction)
{
    transaction->late_at = NEVER;
    transaction->smp->was_late = true;
    poller->stats.in_flight--;
    poller->stats.late++;
    if (transaction->resend_in)
        resend_queue(poller, transaction);
    if (!transaction->smp->exploring)
        window_halve(&transaction->device->window);
    queues_offer(poller, transaction->device);
    if (poller->late)
        poller->late(poller->late_context, transaction->smp);
}

static void meet_deadlines(struct poller *poller, struct transaction *transaction, int64_t now,
                           struct job_list *ended)
{
    if (transaction->forget_at <= now) {
        forget(poller, transaction);
        return;
    }
    if (transaction->late_at <= now)
        become_late(poller, transaction);
    if (transaction->timeout_at <= now)
        transaction_retry_or_time_out(poller, transaction, now, ended);
    if (transaction->resend_at <= now)
        resend_on_time(poller, transaction, now);
}

void transactions_run_deadlines(struct poller *poller, int64_t now, struct job_list *ended)
{
    int64_t soonest = NEVER;
    for (struct attempt *attempt = TAILQ_FIRST(&poller->attempts.open), *next; attempt;
         attempt = next) {
        next = TAILQ_NEXT(attempt, link);
        if (attempt->given_up_at <= now)
            transaction_close_attempt(poller, attempt, ended);
        else
            soonest = MIN(soonest, attempt->given_up_at);
    }
    FOR_EACH_TRANSACTION(transaction, poller)
        meet_deadlines(poller, transaction, now, ended);
    FOR_EACH_TRANSACTION(transaction, poller)
        soonest = MIN(soonest, next_deadline(transaction));
    poller->wakes_at = MAX(soonest, now + DEADLINE_GRAIN);
}
