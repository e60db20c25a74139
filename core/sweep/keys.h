/*
 * Which M_Key to show a port. A port with another key may look dead, so each failure moves on to
 * the next candidate: the key on record for the port, the configured one, then earlier ones.
 */
#pragma once

#include "core/sweep/sweep.h"

uint64_t keys_candidate(const struct sweep *sweep, uint64_t port_guid, unsigned attempt);
/* How many attempts a silent device gets: every key, and at least two. */
unsigned keys_attempts(const struct sweep *sweep);

/* For a probe through a port, before the GUID behind it is known for sure. */
uint64_t keys_behind(const struct sweep *sweep, struct port_ref ref, unsigned attempt);
/* For an endport that has just answered a probe. */
uint64_t keys_first(const struct sweep *sweep, uint64_t port_guid, const struct query *probe);
/* After so many failures in a row, gives the endport its next key. False if that was the last. */
bool keys_try_next(struct sweep *sweep, struct port_ref endport, unsigned failures);

/* Puts the configured key on disk for the touched ports. False if it must not be set yet. */
bool keys_record(struct sweep *sweep);
/* True, once, when a key that keys_record had to put off has reached the disk. */
bool keys_can_be_set_now(struct sweep *sweep);

/* Has SMInfo requests checked against the key and protection that the local port shows. */
void keys_guard_sm_info(const struct sweep *sweep);
