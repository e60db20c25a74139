/*
 * How long the fabric's devices take for each kind of SMP, and so when one looks lost or is late.
 * A device has one vote however many SMPs it answers, so a slow one never becomes the measure.
 */
#pragma once

#include "core/pipeline/poller.h"

enum { ROUND_TRIP_VOTES = 31 };

struct round_trip_votes {
    int64_t latest[ROUND_TRIP_VOTES]; /* by device number; 0 for none */
    unsigned voters, since_count;
    int64_t median, longest;
};

/* All zeros knows nothing yet. */
struct round_trips {
    struct round_trip_votes of_kind[UMAD_SM_ATTR_SM_INFO - UMAD_SM_ATTR_NODE_DESC + 2][2][2];
    struct round_trip_votes of_any_quick_kind;
};

/* Both are counted from the first attempt. */
struct patience {
    int64_t until_resend, until_late;
};

/* Whether the device's agent answers it, in turn and without long work. An SM answers SMInfo. */
static inline bool smp_is_quick(const struct smp *smp)
{
    return !smp->is_slow && smp->attribute != UMAD_SM_ATTR_SM_INFO;
}

/* `device_time` is what its device took of late, and is kept up to date. */
void round_trips_add(struct round_trips *trips, const struct smp *smp, int64_t *device_time,
                     int64_t round_trip);
struct patience round_trips_patience(struct round_trips *trips, const struct smp *smp,
                                     int64_t device_time, int64_t timeout);
