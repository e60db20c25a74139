#include "core/pipeline/requests.h"

#include <endian.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/shared.h"
#include "core/pipeline/parts.h"

enum {
    SA_QUERY_TIMEOUT_MS = 1000, /* an SA may need a while to build and send a table */
    /* Silent devices can fill the rest of the window, but never hold up a talk with another SM. */
    ROOM_KEPT_FOR_OTHERS = 8,
};

struct pending_request {
    TAILQ_ENTRY(pending_request) link;
    struct own_request request;
    enum request_kind kind;
    struct mad_address to;
    int64_t deadline;
    size_t length;
    void *message; /* until it is sent */
};

static enum request_kind kind_of(const struct umad_hdr *header)
{
    if (header->mgmt_class == UMAD_CLASS_PERF_MGMT)
        return REQUEST_COUNTERS;
    if (header->mgmt_class == UMAD_CLASS_CONG_MGMT)
        return REQUEST_CONGESTION;
    return header->method == UMAD_METHOD_REPORT ? REQUEST_REPORT : REQUEST_OTHER;
}

/* The kernel replaces the upper half of a TID, so the class takes its place in the key. */
static uint64_t key_of(const struct umad_hdr *header)
{
    return (uint64_t)header->mgmt_class << 32 | (uint32_t)be64toh(header->tid);
}

void requests_init(struct requests *requests)
{
    *requests = (struct requests){.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&requests->sent);
    for (unsigned kind = 0; kind < REQUEST_KINDS; kind++)
        TAILQ_INIT(&requests->queued[kind]);
}

static void free_list(struct request_list *list)
{
    for (struct pending_request *pending = TAILQ_FIRST(list), *next; pending; pending = next) {
        next = TAILQ_NEXT(pending, link);
        free(pending->message);
        free(pending);
    }
}

void requests_destroy(struct requests *requests)
{
    free_list(&requests->sent);
    for (unsigned kind = 0; kind < REQUEST_KINDS; kind++)
        free_list(&requests->queued[kind]);
    shared_unref(requests->by_tid);
}

static bool has_room(const struct requests *requests, enum request_kind kind)
{
    unsigned in_bulk = requests->sent_count - requests->sent_counts[REQUEST_OTHER];
    return requests->sent_count < REQUEST_WINDOW &&
           (kind == REQUEST_OTHER || in_bulk < REQUEST_WINDOW - ROOM_KEPT_FOR_OTHERS);
}

static struct pending_request *dequeue(struct requests *requests)
{
    for (unsigned tried = 0; tried < REQUEST_KINDS; tried++) {
        enum request_kind kind = (requests->turn + tried) % REQUEST_KINDS;
        struct pending_request *pending = TAILQ_FIRST(&requests->queued[kind]);
        if (pending && has_room(requests, kind)) {
            requests->turn = kind + 1;
            TAILQ_REMOVE(&requests->queued[kind], pending, link);
            return pending;
        }
    }
    return NULL;
}

static void note_sent(struct requests *requests, struct pending_request *pending)
{
    pending->request.header.tid = htobe64(++requests->last_tid);
    memcpy(pending->message, &pending->request.header, sizeof pending->request.header);
    guid_table_put(&requests->by_tid, key_of(&pending->request.header), (uintptr_t)pending);
    requests->sent_counts[pending->kind]++;
    requests->sent_count++;

    struct pending_request *before = TAILQ_LAST(&requests->sent, request_list);
    while (before && before->deadline > pending->deadline)
        before = TAILQ_PREV(before, request_list, link);
    if (before)
        TAILQ_INSERT_AFTER(&requests->sent, before, pending, link);
    else
        TAILQ_INSERT_HEAD(&requests->sent, pending, link);
}

static bool send_next(struct pipeline *pipeline)
{
    struct requests *requests = &pipeline->requests;
    unsigned timeout_ms = pipeline->timeout_ms, retries = pipeline->retries;
    pthread_mutex_lock(&requests->lock);
    struct pending_request *pending = dequeue(requests);
    if (!pending) {
        pthread_mutex_unlock(&requests->lock);
        return false;
    }
    if (pending->kind == REQUEST_OTHER)
        timeout_ms = MAX(timeout_ms, SA_QUERY_TIMEOUT_MS);
    pending->deadline = clock_now() + (retries + 2) * MILLISECOND * timeout_ms;
    note_sent(requests, pending);
    /* Its reply may free it before the send returns. */
    struct pending_request sending = *pending;
    pending->message = NULL;
    pthread_mutex_unlock(&requests->lock);

    timer_fire_by(pipeline->request_timer, sending.deadline);
    if (pipeline->transport->ops->send(pipeline->transport, &sending.to, sending.message,
                                       sending.length, timeout_ms, retries))
        pipeline->send_errors++;
    free(sending.message);
    return true;
}

void requests_send_queued(struct pipeline *pipeline)
{
    while (send_next(pipeline))
        continue;
}

void pipeline_request(struct pipeline *pipeline, const struct mad_address *to, const void *message,
                      size_t length, mad_handler *done, void *context)
{
    struct requests *requests = &pipeline->requests;
    struct pending_request *pending = NEW(struct pending_request);
    *pending = (struct pending_request){.request = {.done = done, .context = context},
                                        .to = *to,
                                        .length = length,
                                        .message = xmemdup(message, length)};
    memcpy(&pending->request.header, message, sizeof pending->request.header);
    pending->kind = kind_of(&pending->request.header);
    pthread_mutex_lock(&requests->lock);
    TAILQ_INSERT_TAIL(&requests->queued[pending->kind], pending, link);
    pthread_mutex_unlock(&requests->lock);
    send_next(pipeline);
}

static void take(struct requests *requests, struct pending_request *pending,
                 struct own_request *taken)
{
    *taken = pending->request;
    guid_table_remove(&requests->by_tid, key_of(&taken->header));
    TAILQ_REMOVE(&requests->sent, pending, link);
    requests->sent_counts[pending->kind]--;
    requests->sent_count--;
    free(pending);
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
    struct pending_request *first = TAILQ_FIRST(&requests->sent);
    *next = first ? first->deadline : NEVER;
    bool overdue = *next <= clock_now();
    if (overdue)
        take(requests, first, taken);
    pthread_mutex_unlock(&requests->lock);
    return overdue;
}
