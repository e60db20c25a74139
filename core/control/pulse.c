#include "core/control/pulse.h"

#include <sys/param.h>
#include <systemd/sd-daemon.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/control/ticker.h"

#define PULSE_INTERVAL (3 * SECOND)

struct pulse {
    struct sm *sm;
    struct ticker *ticker;
    pthread_mutex_t lock;
    struct pipeline_stats earlier, latest;
};

static uint64_t count_handled(const struct pipeline_stats *stats)
{
    uint64_t count = 0;
    for (unsigned index = 0; index < stats->receiver_count; index++)
        count += stats->receivers[index].count;
    return count;
}

static void beat(void *context)
{
    struct pulse *pulse = context;
    struct pipeline_stats stats = {0};
    struct sm_status status;
    pipeline_read_stats(sm_pipeline(pulse->sm), &stats);
    sm_read_status(pulse->sm, &status);
    /* Requests that wait while no worker finishes anything mean that only a restart will help. */
    bool is_stuck = !stats.sa_is_held && stats.sa_queued && pulse->latest.sa_queued &&
                    count_handled(&stats) == count_handled(&pulse->latest);
    sd_notifyf(0, "READY=1\nSTATUS=%s%s%s", sm_state_name(status.state),
               status.subnet_up ? ", subnet up" : "", is_stuck ? "" : "\nWATCHDOG=1");

    pthread_mutex_lock(&pulse->lock);
    pulse->earlier = pulse->latest;
    pulse->latest = stats;
    pthread_mutex_unlock(&pulse->lock);
}

struct pulse *pulse_start(struct sm *sm)
{
    struct pulse *pulse = NEW(struct pulse);
    pulse->sm = sm;
    pthread_mutex_init(&pulse->lock, NULL);
    uint64_t watchdog_us;
    int64_t interval = PULSE_INTERVAL;
    if (sd_watchdog_enabled(0, &watchdog_us) > 0)
        interval = MIN(interval / MICROSECOND, (int64_t)(watchdog_us / 3)) * MICROSECOND;
    pulse->ticker = ticker_start("pulse", interval, beat, pulse);
    return pulse;
}

void pulse_stop(struct pulse *pulse)
{
    if (!pulse)
        return;
    ticker_stop(pulse->ticker);
    sd_notify(0, "STOPPING=1");
    pthread_mutex_destroy(&pulse->lock);
    free(pulse);
}

void pulse_read_earlier_stats(struct pulse *pulse, struct pipeline_stats *stats)
{
    pthread_mutex_lock(&pulse->lock);
    *stats = pulse->earlier;
    pthread_mutex_unlock(&pulse->lock);
}
