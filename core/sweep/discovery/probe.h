/*
 * Probes: NodeInfo sent through a port, to learn what is behind it.
 *
 * A probe that finds a new node or an adapter makes a link. One that finds a known switch is only
 * a claim, until that switch's own probe finds the claimant. A claim that stays unconfirmed through
 * several tries is no moved cable but a duplicate GUID, and the device that was there first stays.
 */
#pragma once

#include "core/sweep/discovery/requests.h"

/* Does nothing if the port's last probe is still out. */
void probe_send(struct discovery *discovery, struct port_ref ref, enum priority priority);
void probe_send_local(struct discovery *discovery);
/* For the clients of probes. `context` is the discovery. */
void probe_done(void *context, const struct query *probe);

/* When nothing else is going on: has the unsettled ports probed again, or sets them aside. */
void probe_judge_unsettled(struct discovery *discovery);
/* Gives up on the ports that claim a link to this node, which cannot be read. */
void probe_turn_away_claimants(struct discovery *discovery, uint64_t guid, const char *name);
