/*
 * Ports that are kept out of use: sick ones until a retry succeeds, flapping links until they have
 * been stable, and what the administrator has drained. Waits double with each relapse. Ports are
 * remembered by GUID, so a hold outlasts its node's absence.
 */
#pragma once

#include "core/sweep/sweep.h"

struct holds *holds_new(void);
void holds_free(struct holds *holds);

/* Gives the port a trouble, says so once, and plans a retry. `peer_name` may be NULL. */
void holds_set_aside(struct sweep *sweep, struct port_ref ref, enum exclusion trouble,
                     const char *peer_name);
/* Counts a failed Set against the port, and sets it aside after a few in a row. */
void holds_strike(struct sweep *sweep, struct port_ref ref);

void holds_note_flap(struct sweep *sweep, struct port_ref a, struct port_ref b);
/* Holds out the link of a port that reports errors without pause. */
void holds_note_errors(struct sweep *sweep, struct port_ref ref);
/* Port 0 stands for the whole switch. */
void holds_drain(struct sweep *sweep, struct port_ref ref, bool drained);

/* Before routing: marks the held links, except those that are the only way to a switch. */
void holds_apply(struct sweep *sweep);
/* After a round with no failure: forgives the ports that work again. */
void holds_forgive(struct sweep *sweep);

int64_t holds_next_due(const struct holds *holds);
/* Lets the ports whose time has come try again. */
void holds_release_due(struct sweep *sweep);
