#include "core/control/capture/tap.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/queue.h>

#include "core/base/alloc.h"
#include "core/control/capture/frame.h"

/* About 50,000 MADs, which is more than the fastest sweep moves between two drains. */
enum { BUFFER_SIZE = 16 << 20 };

struct tap {
    struct transport transport;
    struct transport *inner;
    atomic_uint capture_count;
    pthread_mutex_t lock; /* over the list, and all in a capture but `spare` */
    LIST_HEAD(, capture) captures;
};

struct capture {
    struct tap *tap;
    LIST_ENTRY(capture) link;
    uint8_t *buffer, *spare;
    size_t used;
    uint64_t room, missed;
    bool is_full;
};

static void add_frame(struct capture *capture, const uint8_t *frame, size_t size)
{
    capture->is_full |= size > capture->room;
    if (capture->is_full)
        return;
    if (size > BUFFER_SIZE - capture->used) {
        capture->missed++;
        return;
    }
    memcpy(capture->buffer + capture->used, frame, size);
    capture->used += size;
    capture->room -= size;
}

static void copy_mad(struct tap *tap, const struct mad_address *far_end, bool was_received,
                     const void *message, size_t length)
{
    if (!atomic_load_explicit(&tap->capture_count, memory_order_relaxed))
        return;
    uint8_t frame[FRAME_SIZE_LIMIT];
    size_t size = pcap_write_frame(frame, far_end, was_received, message, length);
    struct capture *capture;
    pthread_mutex_lock(&tap->lock);
    LIST_FOREACH(capture, &tap->captures, link)
        add_frame(capture, frame, size);
    pthread_mutex_unlock(&tap->lock);
}

static struct transport *inner_of(struct transport *transport)
{
    return ((struct tap *)transport)->inner;
}

/* Copied first, or the reply could come before its request in the file. */
static int send_message(struct transport *transport, const struct mad_address *to,
                        const void *message, size_t length, unsigned timeout_ms, unsigned retries)
{
    struct transport *inner = inner_of(transport);
    copy_mad((struct tap *)transport, to, false, message, length);
    return inner->ops->send(inner, to, message, length, timeout_ms, retries);
}

static int receive_message(struct transport *transport, struct mad *mad, unsigned timeout_ms)
{
    struct transport *inner = inner_of(transport);
    int code = inner->ops->receive(inner, mad, timeout_ms);
    if (!code && !mad->status)
        copy_mad((struct tap *)transport, &mad->address, true, mad->bytes, mad->length);
    return code;
}

static int claim(struct transport *transport, struct error *error)
{
    return inner_of(transport)->ops->claim(inner_of(transport), error);
}

static int reopen(struct transport *transport, struct error *error)
{
    return inner_of(transport)->ops->reopen(inner_of(transport), error);
}

static void close_transport(struct transport *transport)
{
    inner_of(transport)->ops->close(inner_of(transport));
    free(transport);
}

struct transport *tap_open(struct transport *inner)
{
    static const struct transport_ops ops = {send_message, receive_message, claim, reopen,
                                             close_transport};
    if (!inner)
        return NULL;
    struct tap *tap = NEW(struct tap);
    *tap = (struct tap){.transport = *inner, .inner = inner, .lock = PTHREAD_MUTEX_INITIALIZER};
    tap->transport.ops = &ops;
    return &tap->transport;
}

struct capture *capture_begin(const struct transport *tapped, uint64_t size_limit)
{
    struct tap *tap = (struct tap *)tapped;
    struct capture *capture = NEW(struct capture);
    *capture = (struct capture){.tap = tap,
                                .buffer = xmalloc(BUFFER_SIZE),
                                .spare = xmalloc(BUFFER_SIZE),
                                .room = size_limit};
    uint8_t header[PCAP_HEADER_SIZE];
    pcap_write_header(header);
    add_frame(capture, header, sizeof header);
    pthread_mutex_lock(&tap->lock);
    LIST_INSERT_HEAD(&tap->captures, capture, link);
    tap->capture_count++;
    pthread_mutex_unlock(&tap->lock);
    return capture;
}

bool capture_drain(struct capture *capture,
                   void (*write)(const uint8_t *bytes, size_t size, FILE *out), FILE *out)
{
    pthread_mutex_lock(&capture->tap->lock);
    uint8_t *bytes = capture->buffer;
    size_t size = capture->used;
    bool is_full = capture->is_full;
    capture->buffer = capture->spare;
    capture->used = 0;
    pthread_mutex_unlock(&capture->tap->lock);
    capture->spare = bytes;
    write(bytes, size, out);
    return !is_full;
}

uint64_t capture_end(struct capture *capture)
{
    pthread_mutex_lock(&capture->tap->lock);
    LIST_REMOVE(capture, link);
    capture->tap->capture_count--;
    pthread_mutex_unlock(&capture->tap->lock);
    uint64_t missed = capture->missed;
    free(capture->buffer);
    free(capture->spare);
    free(capture);
    return missed;
}
