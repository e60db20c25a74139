/*
 * Subscriptions to notices, filed under the subscriber's port. An entry never changes. Functions
 * that take a const registry are for readers too; the rest need its lock.
 */
#pragma once

#include "sa/registry/registry.h"
#include "sa/wire.h"

/* The notices that the SA itself makes. */
enum sa_trap { TRAP_PORT_CAME = 64, TRAP_PORT_WENT, TRAP_GROUP_CREATED, TRAP_GROUP_DELETED };

enum { SA_TRAP_COUNT = 4, ANY_TRAP = 0xffff };

/* The traps for a bad M_Key, P_Key or Q_Key, which only trusted subscribers receive. */
static inline bool trap_shows_a_key(unsigned trap)
{
    return trap >= 256 && trap <= 259;
}

struct subscriber {
    uint64_t port_guid;
    struct mad_address address;
    uint8_t inform[INFORM_SIZE];
    bool trusted;
};

struct subscription {
    struct subscriber subscriber;
    uint64_t id;           /* never 0, and never used again */
    uint64_t first_notice; /* by number: it gets none that is older */
    uint16_t number;       /* among those of its port */
    struct cds_list_head link;
};

struct subscriptions {
    struct registry registry;
    atomic_uint wanting[SA_TRAP_COUNT]; /* spares queueing a notice that nobody wants */
    uint64_t last_id;
    _Atomic uint64_t next_notice; /* the reporter counts them */
};

/* The subscription of that port and QP to the same notices, or NULL. */
struct subscription *subscriptions_find(const struct subscriptions *subscriptions,
                                        const struct subscriber *subscriber);
struct subscription *subscriptions_find_id(const struct subscriptions *subscriptions,
                                           uint64_t port_guid, uint64_t id);
/* Adds or replaces a subscription. False if its port has too many. */
bool subscriptions_put(struct subscriptions *subscriptions, const struct subscriber *subscriber);
void subscriptions_remove(struct subscriptions *subscriptions, struct subscription *subscription);
void subscriptions_drop_port(struct subscriptions *subscriptions, uint64_t port_guid);
void subscriptions_clear(struct subscriptions *subscriptions);

/* What an InformInfoRecord tells of a subscriber: of its address, only the QP. */
struct subscriber subscriber_from_record(const uint8_t *record);
