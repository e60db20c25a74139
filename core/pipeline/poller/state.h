/* The state of the poller, for its own files. Every function here expects the lock to be held. */
#pragma once

#include <string.h>

#include "core/base/vector.h"
#include "core/pipeline/poller/attempts.h"
#include "core/pipeline/poller/round_trips.h"
#include "core/pipeline/poller/window.h"

/* Deadlines that are closer together than this are met in one pass. */
#define DEADLINE_GRAIN MILLISECOND

TAILQ_HEAD(transaction_list, transaction);
TAILQ_HEAD(device_list, device);

struct device {
    struct job_list waiting[PRIORITY_COUNT];
    struct transaction_list transactions; /* the oldest first */
    struct device_list *ready_in;         /* or NULL */
    TAILQ_ENTRY(device) link;
    struct window window;
    struct loss_share losses;
    int64_t recent_time; /* the longest round trip of late */
};

/*
 * An SMP from its first attempt on. It outlives the SMP for as long as an attempt may still be on
 * its way to the device.
 */
struct transaction {
    struct smp *smp; /* NULL once it has an outcome */
    struct device *device;
    TAILQ_ENTRY(transaction) link, device_link, resend_link;
    struct transaction_list *resend_in; /* or NULL */
    int64_t resend_queued_at;
    LIST_HEAD(, attempt) attempts; /* the open ones */

    /* Of the SMP, since they are needed after it. */
    bool is_set;
    uint16_t attribute;
    uint32_t modifier;
    struct directed_path path;

    bool is_withdrawn;
    bool occupies_device; /* the device may have it in its queue */
    unsigned retries_left, timed_resends, early_resends;
    uint64_t first_sequence, last_sequence;
    struct patience patience;
    int64_t resend_at, late_at, timeout_at, forget_at; /* NEVER unless it is to come */
};

struct poller {
    struct transport *transport;
    struct dispatcher *dispatcher;
    struct thread *thread;
    struct wakeup wakeup;
    pthread_mutex_t send_lock; /* keeps batches in order; taken before `lock` */
    bool (*allows_sets)(void *context);
    void *fence_context;

    pthread_mutex_t lock;
    bool stopping;
    int64_t wakes_at;
    int64_t timeout, long_timeout;
    unsigned retries;
    struct smp_stats stats;
    void (*late)(void *context, const struct smp *smp);
    void *late_context;

    VECTOR(struct device *) devices;
    struct device_list ready[PRIORITY_COUNT]; /* whose next SMP has that priority, and may go */

    struct transaction_list transactions, spare_transactions;
    struct transaction_list to_resend, late_to_resend;
    int64_t resends_paced_to;
    struct attempts attempts;

    struct window window;
    struct loss_sample losses;
    uint64_t narrowed_at_sequence;
    struct round_trips round_trips;
};

/* The body may end or free the transaction at hand, but no other. */
#define FOR_EACH_TRANSACTION(transaction_, poller)                                                 \
    for (struct transaction *transaction_ = TAILQ_FIRST(&(poller)->transactions), /* NOLINT */     \
         *following;                                                                               \
         (transaction_) && (following = TAILQ_NEXT(transaction_, link), true);                     \
         (transaction_) = following)

static inline bool paths_are_equal(const struct directed_path *a, const struct directed_path *b)
{
    return a->hops == b->hops && memcmp(a->ports + 1, b->ports + 1, a->hops) == 0;
}

static inline void wake_by(struct poller *poller, int64_t deadline)
{
    if (deadline >= poller->wakes_at)
        return;
    poller->wakes_at = deadline;
    wakeup_signal(&poller->wakeup);
}

static inline void smp_end(struct smp *smp, enum smp_outcome outcome, struct job_list *ended)
{
    smp->outcome = outcome;
    smp->job.queued_at = clock_now();
    STAILQ_INSERT_TAIL(ended, &smp->job, link);
}

/* queues.c: the SMPs that have not been sent */

void queues_add(struct poller *poller, struct smp *smp);
/* Call it when a device's next SMP may have become free to go. */
void queues_offer(struct poller *poller, struct device *device);
bool queues_have_ready(const struct poller *poller);
bool queues_hold_any(const struct device *device);
/* Takes out the most urgent SMP that its device has room for, or gives NULL. Offer that device
 * again. */
struct smp *queues_take(struct poller *poller);
void queues_promote(struct poller *poller, struct device *device, enum priority priority);
void queues_abandon(struct poller *poller, struct device *device, smp_filter *matches,
                    void *context, struct job_list *ended);

/* transactions.c: the SMPs in flight */

struct transaction *transaction_begin(struct poller *poller, struct smp *smp, int64_t now);
/* Writes its next attempt into `wire`, and returns how long the kernel is to wait for an answer. */
int64_t transaction_attempt(struct poller *poller, struct transaction *transaction, int64_t now,
                            struct umad_smp *wire);
/* Gives the SMP its outcome. The transaction may be gone afterwards. */
void transaction_end(struct poller *poller, struct transaction *transaction,
                     enum smp_outcome outcome, struct job_list *ended);
void transaction_withdraw(struct poller *poller, struct transaction *transaction,
                          struct job_list *ended);
/* For when one of its timeouts is over. */
void transaction_retry_or_time_out(struct poller *poller, struct transaction *transaction,
                                   int64_t now, struct job_list *ended);
/* For an attempt that has brought no answer of use. */
void transaction_close_attempt(struct poller *poller, struct attempt *attempt,
                               struct job_list *ended);
/* Does what is due, and leaves the time of the next deadline in `wakes_at`. */
void transactions_run_deadlines(struct poller *poller, int64_t now, struct job_list *ended);

/* resends.c */

void resend_queue(struct poller *poller, struct transaction *transaction);
void resend_cancel(struct transaction *transaction);
/* Sets `resend_at`, after an attempt. Call resend_on_time then. */
void resend_schedule(struct transaction *transaction, int64_t now);
void resend_on_time(struct poller *poller, struct transaction *transaction, int64_t now);
/* Resends what left on the same path before the attempt `sequence`, which has been answered. */
void resend_overtaken(struct poller *poller, const struct transaction *answered, uint64_t sequence);
/* Takes out a transaction whose next attempt may leave now, or gives NULL. */
struct transaction *resend_take(struct poller *poller, int64_t now);

/* answers.c */

void answers_take(struct poller *poller, const struct mad *mad, struct job_list *ended);
