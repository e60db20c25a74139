/*
 * Which M_Key to show a port. A port with another key may look dead, so each failure moves on to
 * the next candidate: the key on record for the port, the configured one, then earlier ones.
 */
#pragma once

#include "core/sweep/subnet.h"

uint64_t keys_candidate(const struct subnet *subnet, uint64_t port_guid, unsigned attempt);
/* How many attempts a silent device gets: every key, and at least two. */
unsigned keys_attempts(const struct subnet *subnet);

/* For a probe through a port, before the GUID behind it is known for sure. */
uint64_t keys_behind(const struct subnet *subnet, struct port_ref ref, unsigned attempt);
/* Gives the endport its next key, unless it has moved on from the one that failed. */
void keys_try_next(struct subnet *subnet, struct port_ref endport, uint64_t failed_key);

/* Has the configured key put on disk for the endports among these, which it must be first. */
void keys_record(struct subnet *subnet, const port_list *ports);

/* Has SMInfo requests checked against the key and protection that the local port shows. */
void keys_guard_sm_info(const struct subnet *subnet);
