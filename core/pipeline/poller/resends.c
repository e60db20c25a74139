/*
 * When an SMP is sent again before its timeout, and the pace of all resends.
 *
 * VL15 keeps the packets of one path in order and an agent answers in turn. So an SMP is lost if a
 * later one on its path is answered. Otherwise only the oldest on a path is sent again when its
 * time is up, and only a few times, since its device may just be slow.
 */
#include <sys/param.h>

#include "core/pipeline/poller/state.h"

enum {
    MAX_EARLY_RESENDS = 6,
    /* A window of resends takes this many grains to leave. */
    GRAINS_PER_WINDOW = 8,
};

/* When the timed resends leave, in units of patience.until_resend after the first attempt. */
static const unsigned quick_schedule[] = {1, 2, 8, 0}, slow_schedule[] = {1, 4, 0};

void resend_cancel(struct transaction *transaction)
{
    if (transaction->resend_in)
        TAILQ_REMOVE(transaction->resend_in, transaction, resend_link);
    transaction->resend_in = NULL;
}

void resend_queue(struct poller *poller, struct transaction *transaction)
{
    const struct smp *smp = transaction->smp;
    struct transaction_list *list = smp->was_late ? &poller->late_to_resend : &poller->to_resend;
    if (transaction->resend_in == list)
        return;
    resend_cancel(transaction);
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
    resend_queue(poller, transaction);
}

void resend_schedule(struct transaction *transaction, int64_t now)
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

void resend_on_time(struct poller *poller, struct transaction *transaction, int64_t now)
{
    transaction->resend_at = NEVER;
    if (!may_resend_early(transaction))
        return;
    if (is_oldest_on_its_path(transaction)) {
        transaction->timed_resends++;
        resend_early(poller, transaction);
    } else {
        resend_schedule(transaction, now);
    }
}

void resend_overtaken(struct poller *poller, const struct transaction *answered, uint64_t sequence)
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

struct transaction *resend_take(struct poller *poller, int64_t now)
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
    resend_cancel(transaction);
    return transaction;
}
