#include "core/ha/replication/session.h"

/* The default SM_Key, in either byte order: old releases of OpenSM had it swapped. */
#define DEFAULT_SM_KEY UINT64_C(1)
#define SWAPPED_DEFAULT_SM_KEY (UINT64_C(1) << 56)

bool replication_passes_orders(const struct policy *policy)
{
    uint64_t key = policy->options.sm_key;
    return key && key != DEFAULT_SM_KEY && key != SWAPPED_DEFAULT_SM_KEY;
}

struct session *session_find(const struct replication *replication, uint64_t port_guid)
{
    VECTOR_FOR_EACH(session, &replication->sessions)
        if ((*session)->sm.port_guid == port_guid && !(*session)->is_over)
            return *session;
    return NULL;
}

void replication_announce(struct replication *replication)
{
    struct waiter *waiter;
    LIST_FOREACH(waiter, &replication->waiters, link)
        wakeup_signal(&waiter->wakeup);
    wakeup_signal(replication->owner);
}
