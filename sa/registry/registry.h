/*
 * What the registries have in common. Each has one writer lock, never held across I/O, and its
 * readers use RCU. A writer is inside an RCU section too, so what it removes stays readable to it.
 */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

#include "core/base/rcu.h"

/* For the tables of a large subnet. */
enum { PORT_BUCKETS = 16384, MEMBERSHIP_BUCKETS = 4 * PORT_BUCKETS };

struct registry {
    pthread_mutex_t lock;
    struct rcu_table by_port; /* of struct port_entries */
    atomic_size_t count;
    _Atomic uint64_t changes; /* rises with each one, which tells when to save */
};

struct port_entries {
    rcu_table_node node;
    uint64_t guid;
    struct cds_list_head list;
    atomic_uint count;
};

void registry_init(struct registry *registry);
/* It must be empty. */
void registry_destroy(struct registry *registry);

void registry_lock(struct registry *registry);
void registry_unlock(struct registry *registry);

/* Files an entry under a GUID; and takes it out again. */
void registry_add(struct registry *registry, uint64_t guid, struct cds_list_head *link);
void registry_remove(struct registry *registry, uint64_t guid, struct cds_list_head *link);

/* For readers. NULL if nothing is filed under the GUID. */
static inline const struct port_entries *registry_find_port(const struct registry *registry,
                                                            uint64_t guid)
{
    return rcu_table_find(&registry->by_port, &guid);
}

/* For readers: what is filed under a GUID. Never NULL. */
const struct cds_list_head *registry_of_port(const struct registry *registry, uint64_t guid);
/* How much that is. */
unsigned registry_port_count(const struct registry *registry, uint64_t guid);

/* Declares `entry`, a pointer to `type`, for the entries of every port by their `link`. */
#define REGISTRY_FOR_EACH(type, entry, registry)                                                   \
    RCU_TABLE_FOR_EACH(struct port_entries, port_, &(registry)->by_port)                           \
        RCU_LIST_FOR_EACH(type, entry, &port_->list, link)

/* Whom to tell when the fabric needs writing. */
struct waker {
    void (*wake)(void *context);
    void *context;
};
