/*
 * A standby compares its own policy with what the master has programmed, so that the administrator
 * hears of a difference before a failover applies it.
 */
#pragma once

#include "core/sweep/subnet.h"

struct policy_watch {
    struct subnet *subnet;
    struct client client;
    port_list slice; /* the ports that are being read */
    bool has_failed;

    const struct policy *policy; /* of the lap; a reference */
    uint64_t master_guid;
    int64_t next_lap_at;
    uint32_t next_node; /* 0 between laps */
    unsigned compared, differing;
    char example[200];
    char finding[256]; /* of the last whole lap, or empty */
};

void policy_watch_init(struct policy_watch *watch, struct subnet *subnet);
void policy_watch_destroy(struct policy_watch *watch);
void policy_watch_reset(struct policy_watch *watch);

/* Begins to read a slice of the fabric, or just the SM's own port, if it is time. */
void policy_watch_step(struct policy_watch *watch, uint64_t master_guid, bool own_port_only);
