/*
 * Orders that are given to an SM that is not master. The next standby passes standing orders on, by
 * way of its book, if the master takes them. Every function is safe from any thread.
 */
#pragma once

#include "core/ha/sm.h"

/* Returns EPERM, with a message that says where the master is. */
int relay_refuse(struct sm *sm, struct error *error);
/* 0 if this SM may store a standing order: it is master, or can pass the order on. */
int relay_check(struct sm *sm, struct error *error);
/* On a standby: waits until the master has put the book as it is now on the fabric. */
int relay_await_master(struct sm *sm, struct error *error);
