/*
 * The watchdog names threads that stall, and keeps an unfit master from doing harm. One that was
 * paused may have a successor by now, and one whose sweeper is stuck should get one.
 */
#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/thread.h"
#include "core/sweep/manager.h"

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
    return time_without_heartbeat(sm) < sm->pause_limit && sm->identity.state == SM_MASTER;
}

static bool change_state(struct sm *sm, enum sm_state from, enum sm_state to)
{
    if (!atomic_compare_exchange_strong(&sm->identity.state, &from, to))
        return false;
    dispatcher_hold_sa(sm->pipeline->dispatcher, true);
    wakeup_signal(&sm->sweep.wakeup);
    wakeup_signal(&sm->wakeup);
    return true;
}

static void tick(void *context)
{
    struct sm *sm = context;
    int64_t pause = time_without_heartbeat(sm);
    if (pause >= sm->pause_limit)
        sm->was_paused = true;
    if (pause >= sm->pause_limit && change_state(sm, SM_MASTER, SM_DISCOVERING))
        journal_add(LEVEL_ERROR, "paused", 0, 0,
                    "the SM was paused for %.1f s; it writes nothing until it has seen that no "
                    "other is master",
                    (double)pause / SECOND);
    sm->real_heartbeat = clock_real();
    sm->heartbeat = clock_now();

    thread_check_stalls(STALL_LIMIT);
    bool is_stuck = sm->sweeper && thread_stalled_for(sm->sweeper) >= STUCK_LIMIT;
    sm->stuck_ticks = is_stuck ? sm->stuck_ticks + 1 : 0;
    /* A stuck standby must leave too, or those behind it would wait for it to take over. */
    enum sm_state state = sm->identity.state;
    if (sm->stuck_ticks >= STUCK_TICKS && state != SM_NOT_ACTIVE &&
        change_state(sm, state, SM_NOT_ACTIVE)) {
        sm->has_resigned = true;
        journal_add(LEVEL_ERROR, "stuck", 0, 0, "the sweeper is stuck, so the SM gives up %s",
                    state == SM_MASTER ? "mastership" : "its place in line");
    }
    if (!is_stuck && sm->has_resigned) {
        sm->has_resigned = false;
        change_state(sm, SM_NOT_ACTIVE, SM_DISCOVERING);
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
