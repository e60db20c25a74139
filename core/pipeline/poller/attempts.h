/*
 * The requests that the kernel holds for the poller. Each attempt at an SMP is a request with a
 * TID of its own, so the answer to any of them is heard, and is timed exactly.
 *
 * Linux holds back an agent's SMPs beyond 128 outstanding (drivers/infiniband/core/mad.c,
 * sol_fc_max), and a request cannot be taken back. An unanswered attempt so fills a place for as
 * long as the kernel was told to wait, and only a part of the places is given to long waits.
 */
#pragma once

#include "core/pipeline/poller.h"

enum { MAX_ATTEMPTS = 128 };

struct transaction;

struct attempt {
    TAILQ_ENTRY(attempt) link;       /* among the free, or the open ones in order of sending */
    LIST_ENTRY(attempt) sibling;     /* among those of its transaction */
    struct transaction *transaction; /* NULL once nobody waits for the answer */
    uint32_t tid;                    /* its index, and above that a count of its uses */
    bool is_open, waits_long, is_for_late_smp;
    uint64_t sequence;
    int64_t sent_at, wait;
    int64_t given_up_at; /* if the kernel never reports on it */
};

struct attempts {
    TAILQ_HEAD(, attempt) free, open;
    unsigned open_count, long_count, late_count;
    uint64_t last_sequence;
    struct attempt all[MAX_ATTEMPTS];
};

/* How much an attempt gains by a long wait. */
enum long_wait_need { LONG_WAIT_IF_IDLE, LONG_WAIT_USEFUL, LONG_WAIT_NEEDED };

/* The kernel's waits to choose between. */
struct waits {
    int64_t short_wait, long_wait;
    enum long_wait_need need;
};

void attempts_init(struct attempts *attempts);
/* Late SMPs get only a part of the places, so that silent devices delay no others. */
bool attempts_have_room(const struct attempts *attempts, bool is_for_late_smp);
/* There must be room. Writes the request into `wire`. */
struct attempt *attempt_open(struct attempts *attempts, const struct smp *smp, struct waits waits,
                             int64_t now, struct umad_smp *wire);
/* The open attempt that a reply or a returned request belongs to, or NULL. */
struct attempt *attempt_find(struct attempts *attempts, const struct mad *mad);
/* Its place stays taken until attempt_close. */
void attempt_disown(struct attempt *attempt);
void attempt_close(struct attempts *attempts, struct attempt *attempt);
