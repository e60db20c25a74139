/*
 * The SMPs in flight: when each is sent again, is late or times out, and what its answer teaches.
 *
 * VL15 keeps the packets of one path in order and an agent answers in turn. So an SMP is lost if a
 * later one on its path is answered. Otherwise only the oldest on a path is sent again when its
 * time is up, and only a few times, since its device may just be slow.
 */
#include <sys/param.h>

#include "core/pipeline/poller/state.h"

/* Deadlines that are closer together than this are met in one pass. */
#define DEADLINE_GRAIN MILLISECOND

enum {
    MAX_EARLY_RESENDS = 6,
    /* A window of resends takes this many grains to leave. */
    GRAINS_PER_WINDOW = 8,
    /* The kernel listens for an answer beyond the next retry, if there is one. */
    TIMEOUTS_PER_LONG_WAIT = 2,
};

/* When the timed resends leave, in units of patience.until_resend after the first attempt. */
static const unsigned quick_schedule[] = {1, 2, 8, 0}, slow_schedule[] = {1, 4, 0};

static void wake_by(struct poller *poller, int64_t deadline)
{
    if (deadline >= poller->wakes_at)
        return;
    poller->wakes_at = deadline;
    wakeup_signal(&poller->wakeup);
}

static int64_t next_deadline(const struct transaction *transaction)
{
    return MIN(MIN(transaction->resend_at, transaction->late_at),
               MIN(transaction->timeout_at, transaction->forget_at));
}

static int64_t timeout_of(const struct poller *poller, const struct smp *smp)
{
    return smp->is_slow ? poller->long_timeout : poller->timeout;
}

/* Resending */

static void cancel_resend(struct transaction *transaction)
{
    if (transaction->resend_in)
        TAILQ_REMOVE(transaction->resend_in, transaction, resend_link);
    transaction->resend_in = NULL;
}

static void queue_resend(struct poller *poller, struct transaction *transaction)
{
    const struct smp *smp = transaction->smp;
    struct transaction_list *list = smp->was_late ? &poller->late_to_resend : &poller->to_resend;
    if (transaction->resend_in == list)
        return;
    cancel_resend(transaction);
    transaction->resend_in = list;
    transaction->resend_queued_at = clock_now();
    if (smp->priority == PRIORITY_REPAIR)
        TAILQ_INSERT_HEAD(list, transaction, resend_link);
    else
        TAILQ_INSERT_TAIL(list, transaction, resend_link);
}

static bool may_resend_early(const struct transaction *transaction)
{
    return transaction->smp && transaction->retries_left && !transaction->resend_in &&
           transaction->attribute != UMAD_SM_ATTR_SM_INFO &&
           transaction->early_resends < MAX_EARLY_RESENDS;
}

static void resend_early(struct poller *poller, struct transaction *transaction)
{
    transaction->early_resends++;
    queue_resend(poller, transaction);
}

static void schedule_resend(struct transaction *transaction, int64_t now)
{
    const unsigned *schedule = transaction->smp->is_slow ? slow_schedule : quick_schedule;
    unsigned step = transaction->timed_resends;
    int64_t gap = schedule[step] - (int64_t)(step ? schedule[step - 1] : 0);
    transaction->resend_at =
        schedule[step] ? now + gap * transaction->patience.until_resend : NEVER;
}

static bool is_oldest_on_its_path(const struct transaction *transaction)
{
    const struct transaction *other = TAILQ_FIRST(&transaction->device->transactions);
    while (other != transaction &&
           !(other->occupies_device && paths_are_equal(&other->path, &transaction->path)))
        other = TAILQ_NEXT(other, device_link);
    return other == transaction;
}

static void resend_on_time(struct poller *poller, struct transaction *transaction, int64_t now)
{
    transaction->resend_at = NEVER;
    if (!may_resend_early(transaction))
        return;
    if (is_oldest_on_its_path(transaction)) {
        transaction->timed_resends++;
        resend_early(poller, transaction);
    } else {
        schedule_resend(transaction, now);
    }
}

static void resend_overtaken(struct poller *poller, const struct transaction *answered,
                             uint64_t sequence)
{
    struct transaction *other;
    TAILQ_FOREACH(other, &answered->device->transactions, device_link) {
        if (other == answered || other->last_sequence > sequence ||
            !paths_are_equal(&other->path, &answered->path))
            continue;
        if (!other->smp)
            other->occupies_device = false;
        else if (!other->smp->is_slow && may_resend_early(other))
            resend_early(poller, other);
    }
}

struct transaction *transaction_to_resend(struct poller *poller, int64_t now)
{
    struct transaction *transaction = TAILQ_FIRST(&poller->to_resend);
    if (!transaction)
        transaction = TAILQ_FIRST(&poller->late_to_resend);
    if (!transaction || !attempts_have_room(&poller->attempts, transaction->smp->was_late))
        return NULL;
    /* The SMPs that one burst lost must not leave as a burst again. */
    if (poller->resends_paced_to > now) {
        wake_by(poller, poller->resends_paced_to);
        return NULL;
    }
    poller->resends_paced_to =
        MAX(poller->resends_paced_to, transaction->resend_queued_at - DEADLINE_GRAIN) +
        GRAINS_PER_WINDOW * DEADLINE_GRAIN / poller->window.size;
    cancel_resend(transaction);
    return transaction;
}

/* Beginning and ending */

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
    schedule_resend(transaction, now);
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
    cancel_resend(transaction);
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
    cancel_resend(transaction);
    if (!transaction->is_set || LIST_EMPTY(&transaction->attempts))
        transaction_end(poller, transaction, SMP_ABANDONED, ended);
}

static bool has_path(const struct smp *smp, void *path)
{
    return paths_are_equal(&smp->path, path);
}

static void retry_or_time_out(struct poller *poller, struct transaction *transaction, int64_t now,
                              struct job_list *ended)
{
    struct smp *smp = transaction->smp;
    if (transaction->retries_left) {
        transaction->retries_left--;
        transaction->timeout_at = now + timeout_of(poller, smp);
        queue_resend(poller, transaction);
    } else if (transaction->is_withdrawn) {
        transaction_end(poller, transaction, SMP_ABANDONED, ended);
    } else {
        poller->stats.timeouts++;
        if (!smp->exploring)
            queues_abandon(poller, transaction->device, has_path, &smp->path, ended);
        transaction_end(poller, transaction, SMP_TIMED_OUT, ended);
    }
}

/* Answers */

/*
 * Only an SMP that got through promptly at a later attempt shows congestion. A silent device or a
 * stall of the fabric must not slow what follows.
 */
static void adapt_windows(struct poller *poller, const struct transaction *transaction,
                          bool was_lost)
{
    struct device *device = transaction->device;
    if (transaction->smp->was_late)
        return;
    if (was_lost) {
        poller->window.clean_answers = 0;
        if (!transaction->smp->exploring)
            window_halve(&device->window);
    } else {
        if (queues_have_ready(poller))
            window_note_success(&poller->window, poller->stats.window_limit);
        if (!device->ready_in && queues_hold_any(device))
            window_note_success(&device->window, poller->stats.device_window);
    }
    /* The losses of one burst count once. */
    if (transaction->first_sequence > poller->narrowed_at_sequence &&
        loss_sample_add(&poller->losses, &device->losses, was_lost)) {
        window_shrink_by_a_quarter(&poller->window);
        poller->narrowed_at_sequence = poller->attempts.last_sequence;
    }
}

static void take_answer(struct poller *poller, struct attempt *attempt, const struct mad *mad,
                        uint16_t status, struct job_list *ended)
{
    struct transaction *transaction = attempt->transaction;
    struct smp *smp = transaction->smp;
    smp->status = status;
    memcpy(smp->reply, mad->smp.data, sizeof smp->reply);
    round_trips_add(&poller->round_trips, smp, &transaction->device->recent_time,
                    clock_now() - attempt->sent_at);
    adapt_windows(poller, transaction, attempt->sequence != transaction->first_sequence);
    resend_overtaken(poller, transaction, attempt->sequence);
    transaction->occupies_device = attempt->sequence != transaction->last_sequence;
    attempt_close(&poller->attempts, attempt);
    transaction_end(poller, transaction, status ? SMP_REFUSED : SMP_ANSWERED, ended);
}

static void close_unused(struct poller *poller, struct attempt *attempt, struct job_list *ended)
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

void transactions_take_reply(struct poller *poller, const struct mad *mad, struct job_list *ended)
{
    struct attempt *attempt = attempt_find(&poller->attempts, mad);
    if (!attempt)
        return;
    struct transaction *transaction = attempt->transaction;
    uint16_t status = be16toh(mad->smp.status) & ~UMAD_SMP_DIRECTION;
    bool is_awaited = transaction && transaction->smp;
    if (is_awaited && !mad->status && status != UMAD_STATUS_BUSY &&
        be16toh(mad->smp.attr_id) == transaction->attribute &&
        be32toh(mad->smp.attr_mod) == transaction->modifier) {
        take_answer(poller, attempt, mad, status, ended);
        return;
    }
    /* ibsim returns at once what it cannot deliver. A busy device is left to the deadlines. */
    int64_t now = clock_now();
    bool is_undeliverable = is_awaited && mad->status && !transaction->is_withdrawn &&
                            now - attempt->sent_at < attempt->wait / 4;
    close_unused(poller, attempt, ended);
    if (is_undeliverable)
        retry_or_time_out(poller, transaction, now, ended);
}

/* Deadlines */

static void become_late(struct poller *poller, struct transaction *transaction)
{
    transaction->late_at = NEVER;
    transaction->smp->was_late = true;
    poller->stats.in_flight--;
    poller->stats.late++;
    if (transaction->resend_in)
        queue_resend(poller, transaction);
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
        retry_or_time_out(poller, transaction, now, ended);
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
            close_unused(poller, attempt, ended);
        else
            soonest = MIN(soonest, attempt->given_up_at);
    }
    FOR_EACH_TRANSACTION(transaction, poller)
        meet_deadlines(poller, transaction, now, ended);
    FOR_EACH_TRANSACTION(transaction, poller)
        soonest = MIN(soonest, next_deadline(transaction));
    poller->wakes_at = MAX(soonest, now + DEADLINE_GRAIN);
}
