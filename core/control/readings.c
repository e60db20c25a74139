#include "core/control/readings.h"

#include "core/control/auto_drain.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"

static void add_rises(void *context, const struct port_counters *counters)
{
    struct reading *reading = context;
    for (unsigned counter = 0; counter < ERROR_COUNTER_COUNT; counter++)
        if (counters->recent_errors[counter])
            VECTOR_PUSH(&reading->rises,
                        (struct error_rise){counters->guid, counters->port, counter,
                                            counters->recent_errors[counter]});
}

void readings_follow(void *context, struct perfmgr *perfmgr, const struct map *map, int64_t span)
{
    struct control *control = context;
    if (!span)
        return;
    struct reading *reading = reading_new(wall_now(), span / MICROSECOND);
    struct loads loads = loads_read(perfmgr, map);
    perfmgr_visit_ports(perfmgr, add_rises, reading);
    reading_add_traffic(reading, map, &loads);
    history_add_reading(watch_history(control->watch), reading);
    loads_destroy(&loads);
    auto_drain_review(control, perfmgr, map);
}
