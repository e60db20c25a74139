#include "core/pipeline/requests.h"

#include <endian.h>

#include "core/base/alloc.h"
#include "core/base/shared.h"

struct pending_request {
    TAILQ_ENTRY(pending_request) link;
    struct own_request request;
};

/* The kernel replaces the upper half of a TID, so the class takes its place in the key. */
static uint64_t key_of(const struct umad_hdr *header)
{
    return (uint64_t)header->mgmt_class << 32 | (uint32_t)be64toh(header->tid);
}

void requests_init(struct requests *requests)
{
    *requests = (struct requests){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&requests->by_age);
}

static void take(struct requests *requests, struct pending_request *pending,
                 struct own_request *taken)
{
    *taken = pending->request;
    guid_table_remove(&requests->by_tid, key_of(&taken->header));
    TAILQ_REMOVE(&requests->by_age, pending, link);
    free(pending);
}

void requests_destroy(struct requests *requests)
{
    struct own_request dropped;
    while (!TAILQ_EMPTY(&requests->by_age))
        take(requests, TAILQ_FIRST(&requests->by_age), &dropped);
    shared_unref(requests->by_tid);
}

void requests_add(struct requests *requests, struct own_request *request)
{
    pthread_mutex_lock(&requests->lock);
    request->header.tid = htobe64(++requests->last_tid);
    if (request->done) {
        struct pending_request *pending = NEW(struct pending_request);
        pending->request = *request;
        guid_table_put(&requests->by_tid, key_of(&request->header), (uintptr_t)pending);
        TAILQ_INSERT_TAIL(&requests->by_age, pending, link);
    }
    pthread_mutex_unlock(&requests->lock);
}

bool requests_take(struct requests *requests, const struct umad_hdr *header,
                   struct own_request *taken)
{
    uint64_t pending;
    pthread_mutex_lock(&requests->lock);
    bool found = guid_table_find(requests->by_tid, key_of(header), &pending);
    if (found)
        take(requests, (struct pending_request *)(uintptr_t)pending, taken);
    pthread_mutex_unlock(&requests->lock);
    return found;
}

bool requests_take_overdue(struct requests *requests, struct own_request *taken, int64_t *next)
{
    pthread_mutex_lock(&requests->lock);
    struct pending_request *oldest = TAILQ_FIRST(&requests->by_age);
    *next = oldest ? oldest->request.deadline : NEVER;
    bool overdue = *next <= clock_now();
    if (overdue)
        take(requests, oldest, taken);
    pthread_mutex_unlock(&requests->lock);
    return overdue;
}
