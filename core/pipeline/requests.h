/* Our own requests on QP 1 that wait for a reply: Reports, counter reads and the like. */
#pragma once

#include "core/base/clock.h"
#include "core/base/guid_table.h"
#include "core/pipeline/pipeline.h"

struct own_request {
    mad_handler *done;
    void *context;
    struct umad_hdr header;
    int64_t deadline;
};

struct pending_request;

struct requests {
    pthread_mutex_t lock;
    uint32_t last_tid;
    struct guid_table *by_tid;
    TAILQ_HEAD(, pending_request) by_age;
};

void requests_init(struct requests *requests);
void requests_destroy(struct requests *requests);

/* Gives the request's header a TID, and remembers the request unless `done` is NULL. */
void requests_add(struct requests *requests, struct own_request *request);
/* Takes out the request that a reply or a returned header belongs to. */
bool requests_take(struct requests *requests, const struct umad_hdr *header,
                   struct own_request *taken);
/* Takes out the oldest request if it is overdue; otherwise `next` is when it will be. */
bool requests_take_overdue(struct requests *requests, struct own_request *taken, int64_t *next);
