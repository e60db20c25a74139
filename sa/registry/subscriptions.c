#include "sa/registry/subscriptions.h"

#include "core/base/alloc.h"
#include "sa/limits.h"

static bool ask_the_same(const uint8_t *a, const uint8_t *b)
{
    return !memcmp(a, b, INFORM_LAST_LID + 2) && a[INFORM_IS_GENERIC] == b[INFORM_IS_GENERIC] &&
           !memcmp(a + INFORM_TYPE, b + INFORM_TYPE, INFORM_QPN - INFORM_TYPE) &&
           !memcmp(a + INFORM_PRODUCER + 1, b + INFORM_PRODUCER + 1, 3);
}

static const struct cds_list_head *of_port(const struct subscriptions *subscriptions, uint64_t guid)
{
    return registry_of_port(&subscriptions->registry, guid);
}

struct subscription *subscriptions_find(const struct subscriptions *subscriptions,
                                        const struct subscriber *subscriber)
{
    RCU_LIST_FOR_EACH(struct subscription, entry, of_port(subscriptions, subscriber->port_guid),
                      link)
        if (entry->subscriber.address.qp == subscriber->address.qp &&
            ask_the_same(entry->subscriber.inform, subscriber->inform))
            return entry;
    return NULL;
}

struct subscription *subscriptions_find_id(const struct subscriptions *subscriptions,
                                           uint64_t port_guid, uint64_t id)
{
    RCU_LIST_FOR_EACH(struct subscription, entry, of_port(subscriptions, port_guid), link)
        if (entry->id == id)
            return entry;
    return NULL;
}

static void count_interest(struct subscriptions *subscriptions, const struct subscriber *subscriber,
                           int change)
{
    unsigned trap = load16(subscriber->inform + INFORM_TRAP);
    for (unsigned i = 0; i < SA_TRAP_COUNT; i++)
        if (trap == ANY_TRAP || trap == TRAP_PORT_CAME + i)
            subscriptions->wanting[i] += change;
}

static unsigned free_number(const struct subscriptions *subscriptions, uint64_t port_guid)
{
    bool taken[MAX_PORT_SUBSCRIPTIONS + 1] = {0};
    RCU_LIST_FOR_EACH(const struct subscription, entry, of_port(subscriptions, port_guid), link)
        taken[entry->number] = true;
    unsigned number = 0;
    while (taken[number])
        number++;
    return number;
}

bool subscriptions_put(struct subscriptions *subscriptions, const struct subscriber *subscriber)
{
    struct subscription *old = subscriptions_find(subscriptions, subscriber);
    unsigned number = old ? old->number : free_number(subscriptions, subscriber->port_guid);
    if (number == MAX_PORT_SUBSCRIPTIONS)
        return false;
    struct subscription *entry = NEW(struct subscription);
    entry->subscriber = *subscriber;
    entry->number = number;
    entry->id = old ? old->id : ++subscriptions->last_id;
    entry->first_notice = old ? old->first_notice : subscriptions->next_notice;
    if (old) {
        rcu_list_replace(&old->link, &entry->link);
        rcu_retire(old, free);
        subscriptions->registry.changes++;
    } else {
        registry_add(&subscriptions->registry, subscriber->port_guid, &entry->link);
        count_interest(subscriptions, subscriber, 1);
    }
    return true;
}

void subscriptions_remove(struct subscriptions *subscriptions, struct subscription *subscription)
{
    count_interest(subscriptions, &subscription->subscriber, -1);
    registry_remove(&subscriptions->registry, subscription->subscriber.port_guid,
                    &subscription->link);
    rcu_retire(subscription, free);
}

void subscriptions_drop_port(struct subscriptions *subscriptions, uint64_t port_guid)
{
    RCU_LIST_FOR_EACH(struct subscription, entry, of_port(subscriptions, port_guid), link)
        subscriptions_remove(subscriptions, entry);
}

void subscriptions_clear(struct subscriptions *subscriptions)
{
    REGISTRY_FOR_EACH(struct subscription, entry, &subscriptions->registry)
        subscriptions_remove(subscriptions, entry);
}

struct subscriber subscriber_from_record(const uint8_t *record)
{
    const uint8_t *inform = record + INFORM_RECORD_INFO;
    uint32_t qp = load32(inform + INFORM_QPN) >> 8;
    struct subscriber subscriber = {.port_guid = gid_guid(record),
                                    .address.qp = qp ? qp : 1,
                                    .trusted = trap_shows_a_key(load16(inform + INFORM_TRAP))};
    memcpy(subscriber.inform, inform, INFORM_SIZE);
    return subscriber;
}
