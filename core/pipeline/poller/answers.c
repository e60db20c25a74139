/* Matches what comes back to its SMP, and learns from it. */
#include "core/pipeline/poller/state.h"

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

void answers_take(struct poller *poller, const struct mad *mad, struct job_list *ended)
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
    transaction_close_attempt(poller, attempt, ended);
    if (is_undeliverable)
        transaction_retry_or_time_out(poller, transaction, now, ended);
}
