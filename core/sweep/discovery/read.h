/*
 * Reading a device. A switch's SwitchInfo comes first, then PortStateChange is cleared, and then
 * its ports are read, each by itself: a port that cannot be read costs only that port.
 */
#pragma once

#include "core/sweep/discovery/requests.h"

/* The device must be reachable, with no reading in progress. */
void read_device(struct discovery *discovery, struct port_ref endport, enum priority priority);
/* Reads one port of a switch, or the SM's own, unless that is being done as urgently. */
void read_link(struct discovery *discovery, struct port_ref ref, enum priority priority);
/* For the clients of reads. `context` is the discovery. */
void read_done(void *context, const struct query *query);

/* Acts on what other steps' queries have shown: silence, and links that have been down. */
void read_follow_up(struct discovery *discovery);
