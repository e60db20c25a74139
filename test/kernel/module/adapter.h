/*
 * A software InfiniBand adapter of one port, with QP 0, QP 1 and UD queue pairs, for the test
 * guest alone. Its link and its management agent are a node of the emulator on the host.
 */
#pragma once

#include <rdma/ib_mad.h>
#include <rdma/ib_verbs.h>

#include "wire.h"

enum { ONLY_PORT = 1, SGE_LIMIT = 4, KERNEL_LKEY = 0 };

struct adapter {
    struct ib_device device;
    unsigned number;

    spinlock_t lock; /* over the rest, and over every queue of the adapter */
    struct wire_port port;
    struct list_head queue_pairs, regions;
    u32 last_qp_number, last_key;
    bool is_registered;
    struct work_struct work; /* registers it, and later removes it */
};

static inline struct adapter *adapter_of(struct ib_device *device)
{
    return container_of(device, struct adapter, device);
}

/* link.c */

/* A record for the host, with room for `length` bytes of body, from any context. May be NULL. */
void *record_new(const struct adapter *adapter, enum wire_kind kind, size_t length);
void record_send(void *body);
/* Sleeps until the adapter's agent has seen the SMP. Returns whether it replied. */
bool ask_local_agent(const struct adapter *adapter, const struct ib_mad *smp, struct ib_mad *reply);

/* device.c */

/* Not yet registered. May be NULL. */
struct adapter *adapter_new(unsigned number, const struct wire_port *port, struct device *parent);
void adapter_register(struct adapter *adapter);
void adapter_update(struct adapter *adapter, const struct wire_port *port);
void adapter_free(struct adapter *adapter);

/* memory.c */

extern const struct ib_device_ops memory_ops;
/* Where a scatter/gather entry lies, or NULL if its key does not cover it. Hold the lock. */
void *memory_of(struct ib_pd *domain, const struct ib_sge *entry);
const struct rdma_ah_attr *address_of(struct ib_ah *handle);

/* queues.c */

extern const struct ib_device_ops queue_ops;
void adapter_receive(struct adapter *adapter, const struct wire_packet *packet, size_t length);
