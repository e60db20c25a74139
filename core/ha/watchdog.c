#include "core/ha/watchdog.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/thread.h"

enum { STUCK_TICKS = 3 };

#define TICK (SECOND / 4)
#define STALL_LIMIT (5 * SECOND)
#define STUCK_LIMIT (60 * SECOND)

/* A jump of the clock alone, which tests make, is no pause. */
static int64_t time_without_heartbeat(const struct sm *sm)
{
    return MIN(clock_real() - sm->real_heartbeat, clock_now() - sm->heartbeat);
}

/* The poller may run before the watchdog does after a pause, so it looks for itself. */
static bool allows_sets(void *context)
{
    const struct sm *sm = context;
    return time_without_heartbeat(sm) < sm->pause_limit && identity_is_master(&sm->identity);
}

/* The flag takes effect at once, and the state machine acts on it as soon as it runs. */
static void raise_flag(struct sm *sm, atomic_bool *flag)
{
    if (sm->identity.state == SM_MASTER)
        dispatcher_hold_sa(sm->pipeline->dispatcher, true);
    *flag = true;
    wakeup_signal(&sm->wakeup);
}

static void tick(void *context)
{
    struct sm *sm = context;
    enum sm_state state = identity_state(&sm->identity);
    int64_t pause = time_without_heartbeat(sm);
    if (pause >= sm->pause_limit && state == SM_MASTER)
        journal_add(LEVEL_ERROR, "paused", 0, 0,
                    "the SM was paused for %.1f s; it writes nothing until it has seen that no "
                    "other is master",
                    (double)pause / SECOND);
    if (pause >= sm->pause_limit)
        raise_flag(sm, &sm->identity.was_paused);
    sm->real_heartbeat = clock_real();
    sm->heartbeat = clock_now();

    thread_check_stalls(STALL_LIMIT);
    bool is_stuck = sm->thread && thread_stalled_for(sm->thread) >= STUCK_LIMIT;
    sm->stuck_ticks = is_stuck ? sm->stuck_ticks + 1 : 0;
    /* A stuck standby must leave too, or those behind it would wait for it to take over. */
    if (sm->stuck_ticks >= STUCK_TICKS && state != SM_NOT_ACTIVE) {
        raise_flag(sm, &sm->identity.is_stuck);
        journal_add(LEVEL_ERROR, "stuck", 0, 0, "the sweeper is stuck, so the SM gives up %s",
                    state == SM_MASTER ? "mastership" : "its place in line");
    }
    timer_fire_by(sm->watchdog, clock_now() + TICK);
}

void watchdog_start(struct sm *sm)
{
    sm->real_heartbeat = clock_real();
    sm->heartbeat = clock_now();
    poller_set_fence(sm->pipeline->poller, allows_sets, sm);
    sm->watchdog = timer_new(sm->pipeline, tick, sm);
    timer_fire_by(sm->watchdog, clock_now() + TICK);
}
