/* The sweeper thread's side of the order store and of replication. */
#pragma once

#include "core/ha/manager.h"

/* Stores a change made with weftctl partition, puts it in force and schedules its writes. */
int copying_edit_partitions(struct sm *sm, const char *change, struct error *error);
/* Puts in force what the store has gained. */
void copying_follow_store(struct sm *sm);
/* Tells replication our role, and which SMs are verified. */
void copying_tell_peers(struct sm *sm);
/* After each turn: saves the map, and warns the next standby before any table is written. */
void copying_follow_sweeper(struct sm *sm);
/* Each has the sweeper, which has just started over, begin from a map if there is a fit one. */
void copying_restore_map(struct sm *sm, const struct master_copy *copy);
void copying_restore_saved_map(struct sm *sm);
/* On becoming master: has the SA and the holds on flapping links begin from the copy. */
void copying_begin_term(struct sm *sm);
/* On the thread that gave an order: waits for the disk and the other SM, or says why not. */
int copying_await_order(struct sm *sm, struct error *error);
