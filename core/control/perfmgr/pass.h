/* One pass of the performance manager over the fabric: the PerfMgt conversations. */
#pragma once

#include "core/base/clock.h"
#include "core/control/perfmgr/counters.h"
#include "core/map/map.h"
#include "core/pipeline/pipeline.h"

struct pass_job {
    struct pipeline *pipeline;
    const struct map *map; /* with a policy */
    const atomic_bool *cancel;
    /* Both run on the calling thread. `record` returns the counters to clear. */
    uint32_t (*record)(void *context, struct port_ref port, struct counter_support support,
                       const uint8_t *basic, const uint8_t *extended);
    void (*cleared)(void *context, struct port_ref port, uint32_t which);
    void *context;
};

/* Reads every Active port, and returns the number of devices that did not answer in full. */
unsigned pass_run(const struct pass_job *job);
