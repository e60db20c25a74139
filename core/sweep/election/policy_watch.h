/*
 * A standby compares its own policy with what the master has programmed, so that the administrator
 * hears of a difference before a failover applies it.
 */
#pragma once

#include "core/sweep/sweep.h"

/* All zeros is a fresh one. */
struct policy_watch {
    const struct policy *policy; /* of the lap; a reference */
    int64_t next_lap_at;
    uint32_t next_node; /* 0 between laps */
    unsigned compared, differing;
    char example[200];
    char finding[256]; /* of the last whole lap, or empty */
};

/*
 * Reads a slice of the fabric, or just the SM's own port, if it is time. `master` is a port GUID.
 */
void policy_watch_step(struct sweep *sweep, struct policy_watch *watch, uint64_t master,
                       bool own_port_only);
void policy_watch_reset(struct policy_watch *watch);
