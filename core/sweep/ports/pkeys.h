/*
 * P_Key tables: those of endports, and those of the switch ports that enforce for them and for
 * their virtual ports. A table is read once, and then only the blocks that differ are written.
 */
#pragma once

#include "core/policy/pkey_layout.h"
#include "core/sweep/subnet.h"

struct pkeys *pkeys_new(struct subnet *subnet);
void pkeys_free(struct pkeys *pkeys);

/* Reads the port's table if it should have keys, and what it holds is not known for sure. */
void pkeys_read(struct pkeys *pkeys, struct client *client, struct port_ref ref);
/* Writes what differs. */
void pkeys_write(struct pkeys *pkeys, struct client *client, struct port_ref ref);
/* For a query of the table that did not succeed. The map keeps the old keys until a new read. */
void pkeys_distrust(struct pkeys *pkeys, struct port_ref ref);
/* After the writes have ended: whether the port holds what it should. */
bool pkeys_are_in_place(struct pkeys *pkeys, struct port_ref ref);

/* Whether it is known to hold that now. */
bool pkeys_are_right(struct pkeys *pkeys, struct port_ref ref);

/* Logs it if the ports whose keys do not all fit have changed. */
void pkeys_report_shortage(struct pkeys *pkeys);
/* The same, but only if a write has found a table too small, or no longer so. */
void pkeys_report_new_shortage(struct pkeys *pkeys);
/* Which keys do not fit, or empty. */
const char *pkeys_shortage(const struct pkeys *pkeys);

/* Whether the port is a switch's, and should enforce the keys of the endport that it faces. */
bool pkeys_are_enforced(const struct subnet *subnet, struct port_ref ref);
/* Appends the ports whose keys differ from those that `before` gave them. */
void pkeys_list_changed(const struct subnet *subnet, const struct policy *before, port_list *ports);

/* Sends Gets of the port's whole table. */
void pkeys_get_table(struct subnet *subnet, struct client *client, struct port_ref ref);
/* For any table that is known, as a shared block. */
bool pkey_blocks_match(const uint16_t *held, const struct pkey_layout *layout);
/* Sets the blocks that differ, whose numbers are added to `modifier`. Returns how many it sent. */
unsigned pkey_blocks_write(struct subnet *subnet, struct client *client,
                           const struct receiver *receiver, struct port_ref ref, uint32_t modifier,
                           const uint16_t *held, const struct pkey_layout *layout);
