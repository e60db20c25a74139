#include "core/ha/status.h"

#include <stdarg.h>
#include <string.h>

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

static void list_concerns(const struct sm *sm, const struct sweeper_status *sweeper,
                          struct sm_status *status)
{
    if (status->obstacle[0] && sm->role != ROLE_STANDBY)
        add_concern(status, "%s", status->obstacle);
    if (sweeper->adaptive_routing[0])
        add_concern(status, "%s", sweeper->adaptive_routing);
    if (sweeper->advice[0])
        add_concern(status, "%s", sweeper->advice);
    if (sweeper->key_is_unsaved)
        add_concern(status, "the M_Key is not on disk yet, so some ports have not been given it");
    if (sweeper->pkey_shortage[0])
        add_concern(status, "%s", sweeper->pkey_shortage);
    if (sm->role == ROLE_STANDBY && sm->policy_watch.finding[0])
        add_concern(status, "%s", sm->policy_watch.finding);
    if (sm->standby.silent_since)
        add_concern(status, "the master has stopped answering");
    if (sm->standby.ports_stuck_in_init)
        add_concern(status, "%u ports stay in Init although the master answers",
                    sm->standby.ports_stuck_in_init);
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (peer->sm.key_differs)
            add_concern(status, "the SM at %s %s", election_name(&sm->election, peer).text,
                        peer->sm.is_barred ? "is not in allowed_sm_guids" : "has another SM_Key");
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
    sa_set_known_sms(sm->sa, known, status->peer_count + 1);
}

static const char *find_obstacle(const struct sm *sm, const struct sweeper_status *sweeper)
{
    if (sm->refusal[0])
        return sm->refusal;
    if (sm->local_fault[0])
        return sm->local_fault;
    bool yields = sm->role == ROLE_MASTER ? sm->master.awaited : sm->role != ROLE_DISCOVERING;
    return yields && sm->has_tried ? "another SM is master, or about to be" : sweeper->obstacle;
}

static void describe(struct sm *sm, struct sm_status *status)
{
    struct sweeper_status sweeper = sweeper_status(sm->sweeper);
    sm->has_tried |= sweeper.subnet_up || sweeper.obstacle[0];
    /* Padding too, since it is compared as bytes. */
    memset(status, 0, sizeof *status);
    status->state = sm->identity.state;
    status->port_guid = sm->identity.port_guid;
    status->priority = identity_priority(&sm->identity);
    status->subnet_up = sweeper.subnet_up;
    status->has_tried = sm->has_tried;
    status->routes_adaptively = sweeper.adaptive_routing[0];
    status->sweeps = sweeper.meter->sweeps;
    status->last_sweep = sweeper.meter->last;
    if (status->state == SM_MASTER)
        status->master_guid = status->port_guid;
    else if (status->state == SM_STANDBY && !sm->standby.silent_since)
        status->master_guid = sm->standby.master;
    if (status->master_guid)
        memcpy(status->master_reason, sm->master_reason, sizeof status->master_reason);
    snprintf(status->obstacle, sizeof status->obstacle, "%s", find_obstacle(sm, &sweeper));
    VECTOR_FOR_EACH(peer, &sm->election.peers)
        if (status->peer_count < MAX_PEER_SMS && !peer->is_silent && !peer->is_new)
            status->peers[status->peer_count++] = peer->sm;
    list_concerns(sm, &sweeper, status);
}

bool status_publish(struct sm *sm)
{
    struct sm_status status;
    describe(sm, &status);
    uint64_t generation = sm->subnet->published ? sm->subnet->published->generation : 0;
    /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): a false difference costs a copy. */
    if (generation == sm->announced_generation && memcmp(&status, &sm->status, sizeof status) == 0)
        return false;
    sm->announced_generation = generation;
    if (status.state == SM_MASTER)
        tell_sa(sm, &status);

    pthread_mutex_lock(&sm->lock);
    memcpy(&sm->status, &status, sizeof status);
    if (sm->changed)
        sm->changed(sm->changed_context);
    pthread_mutex_unlock(&sm->lock);
    return true;
}

void sm_read_status(struct sm *sm, struct sm_status *status)
{
    pthread_mutex_lock(&sm->lock);
    *status = sm->status;
    pthread_mutex_unlock(&sm->lock);
    /* The sweeper may be busy, or stuck, and not have seen the latest change. */
    status->state = identity_state(&sm->identity);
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
