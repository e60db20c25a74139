#include "core/ha/replication/session.h"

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
