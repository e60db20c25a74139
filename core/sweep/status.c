/* The sweeper's view of itself, copied out for other threads. */
#include <stdarg.h>

#include "core/sweep/manager.h"
#include "core/sweep/state.h"
#include "sa/sa.h"

__attribute__((format(printf, 2, 3))) static void add_concern(struct sm_status *status,
                                                              const char *format, ...)
{
    if (status->concern_count == MAX_CONCERNS)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(status->concerns[status->concern_count++], sizeof status->concerns[0], format,
              arguments);
    va_end(arguments);
}

static struct name name_of(const struct sm *sm, uint64_t port_guid)
{
    return port_name(sm->sweep.draft, map_find_port(sm->sweep.draft, port_guid));
}

static void list_concerns(const struct sm *sm, struct sm_status *status)
{
    if (sm->sweep.obstacle[0] && sm->sweep.role != SM_STANDBY)
        add_concern(status, "%s", sm->sweep.obstacle);
    if (sm->balance_advice[0])
        add_concern(status, "%s", sm->balance_advice);
    if (sm->sweep.state->keys_are_postponed)
        add_concern(status, "the M_Key is not on disk yet, so some ports have not been given it");
    if (sm->sweep.role == SM_MASTER && sm->sweep.key_shortage[0])
        add_concern(status, "%s", sm->sweep.key_shortage);
    if (sm->sweep.role == SM_STANDBY && sm->policy_watch.finding[0])
        add_concern(status, "%s", sm->policy_watch.finding);
    if (sm->standby.silent_since)
        add_concern(status, "the master has stopped answering");
    if (sm->standby.ports_stuck_in_init)
        add_concern(status, "%u ports stay in Init although the master answers",
                    sm->standby.ports_stuck_in_init);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (peer->sm.key_differs)
            add_concern(status, "the SM at %s has another SM_Key",
                        name_of(sm, peer->sm.port_guid).text);
}

static void tell_sa(const struct sm *sm, const struct sm_status *status)
{
    struct sa_known_sm known[MAX_PEER_SMS + 1] = {
        {status->port_guid, sm->identity.activity, status->priority, status->state, false}};
    for (unsigned i = 0; i < status->peer_count; i++) {
        const struct peer_sm *peer = &status->peers[i];
        known[i + 1] = (struct sa_known_sm){peer->port_guid, peer->activity, peer->priority,
                                            peer->state, !peer->key_differs};
    }
    sa_set_known_sms(sm->sweep.sa, known, status->peer_count + 1);
}

void status_publish(struct sm *sm)
{
    struct sm_status status = {
        .state = sm->sweep.role,
        .port_guid = sm->identity.port_guid,
        .priority = sm->identity.priority,
        .subnet_up = sm->subnet_up,
        .has_tried = sm->has_tried,
        .sweeps = sm->sweeps,
        .last_sweep = sm->last_sweep,
    };
    if (status.state == SM_MASTER)
        status.master_guid = status.port_guid;
    else if (status.state == SM_STANDBY && !sm->standby.silent_since)
        status.master_guid = sm->standby.master;
    if (status.master_guid)
        memcpy(status.master_reason, sm->master_reason, sizeof status.master_reason);
    memcpy(status.obstacle, sm->sweep.obstacle, sizeof status.obstacle);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (status.peer_count < MAX_PEER_SMS && !peer->is_silent)
            status.peers[status.peer_count++] = peer->sm;
    list_concerns(sm, &status);
    if (status.state == SM_MASTER)
        tell_sa(sm, &status);

    pthread_mutex_lock(&sm->lock);
    sm->status = status;
    if (sm->changed)
        sm->changed(sm->changed_context);
    pthread_mutex_unlock(&sm->lock);
}

void sm_read_status(struct sm *sm, struct sm_status *status)
{
    pthread_mutex_lock(&sm->lock);
    *status = sm->status;
    pthread_mutex_unlock(&sm->lock);
    /* The sweeper may be busy, or stuck, and not have seen the latest change. */
    status->state = sm->identity.state;
    status->subnet_up &= status->state == SM_MASTER;
}

void sm_watch(struct sm *sm, void (*changed)(void *context), void *context)
{
    pthread_mutex_lock(&sm->lock);
    sm->changed = changed;
    sm->changed_context = context;
    changed(context);
    pthread_mutex_unlock(&sm->lock);
}
