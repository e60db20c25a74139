/*
 * liburcu behind one door. Any thread may read, with no registration.
 *
 * - A pointer loaded by rcu_load inside a section stays valid until rcu_leave.
 * - An object that is unlinked and then given to rcu_retire is released once every section that
 *   could have seen it has ended. The writer does not wait.
 * - Sections nest, and must be short: no I/O and no waiting inside one.
 *
 * The system's liburcu is not built with ThreadSanitizer, so these orderings are declared to it
 * here.
 */
#pragma once

#include <stdatomic.h>

void rcu_enter(void);
void rcu_leave(void);

/* Both take the address of an _Atomic pointer. */
#define rcu_load(pointer) atomic_load_explicit(pointer, memory_order_acquire)
#define rcu_store(pointer, value) atomic_store_explicit(pointer, value, memory_order_release)

/* Calls release(object) on a background thread after a grace period. Accepts a NULL object. */
void rcu_retire(void *object, void (*release)(void *object));
/* Waits until everything retired so far has been released. */
void rcu_drain(void);
