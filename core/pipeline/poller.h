/*
 * The VL15 poller: sends directed-route SMPs within two windows and sees each one to its end.
 *
 * VL15 has no flow control and a switch's management CPU is slow, so each device has a narrow
 * window, devices take turns, and both windows shrink on loss. A more urgent SMP overtakes every
 * less urgent one that waits. SMPs of one priority reach their device in order, unless one is
 * lost. A Set is never overtaken by a later Set of the same attribute and modifier once it has
 * been sent, but one that still waits is: withdraw it first.
 *
 * The poller sends a request again itself: early when it looks lost, and after each timeout.
 * Whichever thread opens the window sends next; the poller's own thread wakes only for deadlines.
 */
#pragma once

#include "core/pipeline/dispatcher.h"

enum priority { PRIORITY_REPAIR, PRIORITY_BRING_UP, PRIORITY_BACKGROUND, PRIORITY_COUNT };

enum smp_outcome {
    SMP_ANSWERED,
    SMP_REFUSED,   /* the reply has a non-zero status */
    SMP_TIMED_OUT, /* after every retry */
    SMP_ABANDONED, /* on request, by the fence, or because its device timed out on the same path */
};

struct smp {
    struct job job; /* run on a worker once there is an outcome; job.source is the device */

    bool is_set;
    bool exploring;   /* nobody may be there, so a timeout says nothing of the device or the load */
    bool once;        /* no retries */
    bool is_slow;     /* a device may work on it for long, so it has the long timeout */
    uint8_t priority; /* enum priority */
    uint16_t attribute;
    uint32_t modifier;
    uint64_t m_key;
    struct directed_path path;
    uint8_t data[ATTRIBUTE_SIZE];

    uint8_t outcome;  /* enum smp_outcome */
    uint8_t attempts; /* 0 if it was never sent */
    bool was_late;    /* see poller_watch_late */
    uint16_t status;
    uint8_t reply[ATTRIBUTE_SIZE];
};

typedef bool smp_filter(const struct smp *smp, void *context);

struct poller;

struct poller *poller_new(struct transport *transport, struct dispatcher *dispatcher);
void poller_configure(struct poller *poller, const struct pipeline_settings *settings);
/* Abandons what is left, into the dispatcher. */
void poller_free(struct poller *poller);

/* Takes a list of the jobs of SMPs. Device numbers must be small: they index an array. */
void poller_submit(struct poller *poller, struct job_list *smps);
/* Makes the SMPs that wait for a device at least this urgent. */
void poller_promote(struct poller *poller, uint32_t device, enum priority priority);
/*
 * Abandons the matching SMPs that have not been sent, and the matching Gets in flight. A matching
 * Set in flight is not sent again: it ends with its answer, or is abandoned once none can come.
 * `matches` runs under the poller's lock.
 */
void poller_withdraw(struct poller *poller, smp_filter *matches, void *context);

/*
 * Sets are sent only while `allows_sets`, which must be quick, says so. It stops a master that
 * was paused from writing over its successor.
 */
void poller_set_fence(struct poller *poller, bool (*allows_sets)(void *context), void *context);

/*
 * An SMP is late once it has been unanswered for far longer than the fabric's devices usually
 * take. It stays in flight, but leaves the overall window. `late` is then called once, on any
 * thread and under the poller's lock.
 */
void poller_watch_late(struct poller *poller, void (*late)(void *context, const struct smp *smp),
                       void *context);

/* For the intake: matches a reply or a returned request, and appends what ended to `ended`. */
void poller_receive(struct poller *poller, const struct mad *mad, struct job_list *ended);
/* Sends what the windows allow. True if SMPs are left waiting for a full overall window. */
bool poller_pump(struct poller *poller);

void poller_read_stats(struct poller *poller, struct smp_stats *stats);
