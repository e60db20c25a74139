/*
 * The QP 1 client: our own requests, from the queue to the reply.
 *
 * Linux scans all outstanding sends at each write, with interrupts off, so one window bounds them
 * all. What does not fit waits in the queue of its kind, and the kinds take turns.
 */
#pragma once

#include "core/base/clock.h"
#include "core/base/guid_table.h"
#include "core/pipeline/pipeline.h"

enum request_kind {
    REQUEST_OTHER,
    REQUEST_REPORT,
    REQUEST_COUNTERS,
    REQUEST_CONGESTION,
    REQUEST_KINDS
};

/* Whom to tell how a request ended. */
struct own_request {
    mad_handler *done;
    void *context;
    struct umad_hdr header;
};

TAILQ_HEAD(request_list, pending_request);

struct requests {
    pthread_mutex_t lock;
    uint32_t last_tid;
    struct guid_table *by_tid;
    struct request_list sent; /* by deadline */
    struct request_list queued[REQUEST_KINDS];
    unsigned sent_counts[REQUEST_KINDS], sent_count, turn;
};

void requests_init(struct requests *requests);
void requests_destroy(struct requests *requests);

/* Sends what the window has room for. Call it after taking requests out. */
void requests_send_queued(struct pipeline *pipeline);
/* Takes out the request that a reply or a returned header belongs to. */
bool requests_take(struct requests *requests, const struct umad_hdr *header,
                   struct own_request *taken);
/* Takes out a request that is overdue; otherwise `next` is when one will be. */
bool requests_take_overdue(struct requests *requests, struct own_request *taken, int64_t *next);
