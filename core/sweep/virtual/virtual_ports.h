/*
 * Keeps the map's virtual ports true to the adapters, and brings them up: P_Keys on both sides of
 * the link, a LID with routes, a published map, and only then Active.
 *
 * Each adapter port, called a host here, goes its own way, and is looked at again whenever its SMPs
 * have ended. It is given only what it lacks. Without virt_enabled 2 nothing is sent or kept.
 */
#pragma once

#include "core/sweep/ports/bring_up.h"
#include "receivers/events.h"

/* `is_inherited`: the draft is the last master's, so its virtual ports need only be reviewed. */
struct virtual_ports *virtual_ports_new(struct subnet *subnet, struct bring_up *bring_up,
                                        struct tables *tables, bool is_inherited);
void virtual_ports_free(struct virtual_ports *step);

void virtual_ports_take_changes(struct virtual_ports *step, const struct changes *changes);
/* For a trap about the virtual ports of this port. */
void virtual_ports_take_trap(struct virtual_ports *step, struct port_ref ref,
                             const struct event *trap);
/* Looks for changes whose traps were lost, and tries again what has failed. */
void virtual_ports_poll(struct virtual_ports *step);
/* Has all of them read again in full. */
void virtual_ports_read_all(struct virtual_ports *step);
/* Has one told to register with the SA again. */
void virtual_ports_reregister(struct virtual_ports *step, struct vport_ref ref);

/*
 * Does what can be done now, and returns when to call again at the latest. Without `may_write` it
 * only reads.
 */
int64_t virtual_ports_advance(struct virtual_ports *step, bool may_write);

/*
 * Whether hosts that were found running are still being read. Their virtual ports have LIDs and
 * P_Keys that are in use, so bringing up other ports must wait.
 */
bool virtual_ports_are_unknown(struct virtual_ports *step);
/* Nothing is left to do but polls, retries, and what waits for other steps. */
bool virtual_ports_are_done(const struct virtual_ports *step);
