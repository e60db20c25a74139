/*
 * Probes: NodeInfo sent through a port, to learn what is behind it.
 *
 * A probe that finds a new node or an adapter makes a link. One that finds a known switch is only
 * a claim, until that switch's own probe finds the claimant. A claim that stays unconfirmed through
 * several waves is no moved cable but a duplicate GUID, and the device that was there first stays.
 */
#pragma once

#include "core/sweep/sweep.h"

/* Puts the SM's own node in the draft, and in doubt. False if it does not answer. */
bool probe_find_local(struct sweep *sweep);
/* Acts on a port that has just been read: drops its link, or probes behind it if need be. */
void probe_examine_port(struct sweep *sweep, struct port_ref ref, enum read_depth depth);
void probe_handle_result(struct sweep *sweep, const struct query *probe);
/* Takes the port's link, if it has one, out of the draft. */
void probe_drop_link(struct sweep *sweep, struct port_ref near);
/* Puts the node's unsettled ports in doubt for the next wave, or sets them aside. */
void probe_end_wave(struct sweep *sweep, uint32_t id);
