#include "test/support/played_port.h"

#include <errno.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/vector.h"
#include "test/support/unit.h"

static struct {
    struct transport transport;
    pthread_mutex_t lock;
    struct wakeup arrival;
    VECTOR(struct mad) incoming;
    size_t read;
    VECTOR(struct sent_smp) sent;
} port;

void played_port_deliver(const struct mad *mad)
{
    pthread_mutex_lock(&port.lock);
    VECTOR_PUSH(&port.incoming, *mad);
    pthread_mutex_unlock(&port.lock);
    wakeup_signal(&port.arrival);
}

static int send_mad(struct transport *transport, const struct mad_address *to, const void *message,
                    size_t length, unsigned timeout_ms, unsigned retries)
{
    (void)transport, (void)to, (void)length, (void)retries;
    pthread_mutex_lock(&port.lock);
    VECTOR_PUSH(&port.sent,
                (struct sent_smp){*(const struct umad_smp *)message, timeout_ms, clock_now()});
    pthread_mutex_unlock(&port.lock);
    wakeup_signal(&port.arrival);
    return 0;
}

static int receive_mad(struct transport *transport, struct mad *mad, unsigned timeout_ms)
{
    (void)transport;
    pthread_mutex_lock(&port.lock);
    bool has_one = port.read < port.incoming.count;
    if (has_one)
        *mad = port.incoming.items[port.read++];
    pthread_mutex_unlock(&port.lock);
    if (!has_one && timeout_ms)
        wakeup_wait(&port.arrival, clock_now() + timeout_ms * MILLISECOND);
    return has_one ? 0 : EAGAIN;
}

struct transport *played_port_open(void)
{
    static const struct transport_ops ops = {.send = send_mad, .receive = receive_mad};
    memset(&port, 0, sizeof port);
    port.transport.ops = &ops;
    wakeup_init(&port.arrival);
    return &port.transport;
}

void played_port_close(void)
{
    wakeup_destroy(&port.arrival);
    VECTOR_FREE(&port.incoming);
    VECTOR_FREE(&port.sent);
}

size_t played_port_sent_count(void)
{
    pthread_mutex_lock(&port.lock);
    size_t count = port.sent.count;
    pthread_mutex_unlock(&port.lock);
    return count;
}

struct sent_smp played_port_sent(size_t index)
{
    assert_true(index < played_port_sent_count());
    pthread_mutex_lock(&port.lock);
    struct sent_smp sent = port.sent.items[index];
    pthread_mutex_unlock(&port.lock);
    return sent;
}

void played_port_answer(size_t index)
{
    struct umad_smp smp = played_port_sent(index).smp;
    smp.method = UMAD_METHOD_GET_RESP;
    smp.status = htobe16(UMAD_SMP_DIRECTION);
    played_port_deliver(&(struct mad){.length = MAD_SIZE, .smp = smp});
}
