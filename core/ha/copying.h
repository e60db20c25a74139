/* The sweeper thread's side of the order store and of replication. */
#pragma once

#include "core/ha/manager.h"

/* Stores a change made with weftctl partition, puts it in force and schedules its writes. */
int copying_edit_partitions(struct sm *sm, const char *change, struct error *error);
/* Puts in force what the store has gained. */
void copying_follow_store(struct sm *sm);
/* Tells replication our role, and which SMs are verified. */
void copying_tell_peers(struct sm *sm);
/* On becoming master: has the SA begin from the copy. */
void copying_begin_term(struct sm *sm);
/* On the thread that gave an order: waits for the disk and the next standby, or says why not. */
int copying_await_order(struct sm *sm, struct error *error);
