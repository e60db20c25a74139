/* Links that come and go, and the devices that go with them. */
#pragma once

#include "core/sweep/discovery/requests.h"

void topology_make_link(struct discovery *discovery, struct port_ref near, struct port_ref far);
/* For a link that is down, or leads elsewhere now. Does nothing if the port has no link. */
void topology_lose_link(struct discovery *discovery, struct port_ref near);
/* For a link that has been down, and is up again. */
void topology_note_bounce(struct discovery *discovery, struct port_ref near);

/*
 * Gives up, for now, on what is behind a port: says so once, drops the link from the map and plans
 * a retry. The link itself is left as it is. `peer_name` may be NULL.
 */
void topology_set_aside(struct discovery *discovery, struct port_ref near, enum exclusion exclusion,
                        const char *peer_name);
/* The opposite, for a port whose link is down or has been made. */
void topology_clear_exclusion(struct discovery *discovery, struct port_ref ref);

/* A new device has been read, so its link can be reported with its name. */
void topology_note_name(struct discovery *discovery);
/* Reports the links that changed, and removes what is out of reach. */
void topology_settle(struct discovery *discovery);
