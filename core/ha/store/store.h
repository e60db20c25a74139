/*
 * The store: this SM's order book, kept on disk. Every function is safe from any thread, and only
 * store_await_disk waits.
 */
#pragma once

#include "core/base/clock.h"
#include "core/ha/store/book.h"
#include "core/policy/policy.h"

struct store;

/*
 * Reads the book from the policy's state folder, and takes in the partitions.edits that an earlier
 * release left there. NULL if the book is there and cannot be read: to go on without it would undo
 * orders on the fabric. A dry run writes nothing.
 */
struct store *store_open(const struct policy *policy, struct error *error);
/* Accepts NULL. */
void store_close(struct store *store);

/* Signals `wakeup` after each change. Call before other threads use the store. */
void store_watch(struct store *store, struct wakeup *wakeup);

/* A reference to the book. `edition`, which may be NULL, rises with each change. */
const struct order_book *store_hold(struct store *store, uint64_t *edition);
uint64_t store_edition(struct store *store);

/* Merges in an amended copy of the book, or that of another SM. False if it had nothing to add. */
bool store_merge(struct store *store, const struct order_book *other);

/* Returns 0 once the book as it is now is on disk, or an errno with the reason. */
int store_await_disk(struct store *store, int64_t deadline, struct error *error);
