/*
 * The duties of the standby that is next in line. It keeps a copy of the master's SA, and asks that
 * SA whether a better standby has started since, which nothing else would tell it.
 */
#pragma once

#include "core/ha/manager.h"

/* Takes the LIDs that all the ports show into the draft. */
void successor_observe_lids(struct sm *sm);
/* The SA is addressed by the index of the default partition. False while that is being read. */
bool successor_knows_own_pkeys(struct sm *sm);

/* Keeps a copy of the master's SA from now on. NULL stops, and keeps the last copy. */
void successor_mirror(struct sm *sm, const struct peer *master);
/* Gets a fresh copy ahead of a handover. Call it each turn until it has one, or has given up. */
bool successor_has_copied(struct sm *sm, const struct peer *master);

/* Asks the master's SA for its standbys. The answer comes as sm->rumoured_standby. */
void successor_ask_for_rivals(struct sm *sm, const struct peer *master);
