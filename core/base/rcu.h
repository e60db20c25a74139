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
#include <stddef.h>
#include <urcu/list.h>
#include <urcu/rculfhash.h>

void rcu_enter(void);
void rcu_leave(void);

/* It takes the address of an _Atomic pointer. */
#define rcu_load(pointer) atomic_load_explicit(pointer, memory_order_acquire)

/* Calls release(object) on a background thread after a grace period. Accepts a NULL object. */
void rcu_retire(void *object, void (*release)(void *object));
/* Waits until everything retired so far has been released. */
void rcu_drain(void);

/*
 * liburcu's lists and hash tables, for one writer at a time. Everything is done inside a section,
 * by the writer too. A reader meets each entry that stays throughout, and a walk may remove entries
 * as it goes. The entries belong to the caller, who retires one after removing it.
 */

/* Adds at the front. */
void rcu_list_add(struct cds_list_head *list, struct cds_list_head *link);
void rcu_list_remove(struct cds_list_head *link);
/* A reader meets one of the two, never both or neither. */
void rcu_list_replace(struct cds_list_head *old, struct cds_list_head *link);
/* The entry after `link`, which is the list itself for the first; or NULL. */
void *rcu_list_next(const struct cds_list_head *list, const struct cds_list_head *link,
                    size_t link_offset);

#define RCU_LIST_FIRST(type, list, member)                                                         \
    ((type *)rcu_list_next(list, list, offsetof(type, member)))

/* An entry begins with this, and its key, a multiple of 8 bytes, follows at once. */
typedef struct cds_lfht_node rcu_table_node;

struct rcu_table {
    struct cds_lfht *entries;
    size_t key_size;
    atomic_size_t count;
};

/* `buckets`, a power of two, stays fixed. The table holds any number of entries, in longer chains.
 */
void rcu_table_init(struct rcu_table *table, size_t key_size, size_t buckets);
/* A power of two. A fuzzer that starts an SM for each input lowers it, before any thread starts. */
extern size_t rcu_table_most_buckets;
/* It must be empty. Call this outside any section. */
void rcu_table_destroy(struct rcu_table *table);

void *rcu_table_find(const struct rcu_table *table, const void *key);
/* The key must be absent. */
void rcu_table_add(struct rcu_table *table, void *entry);
void rcu_table_remove(struct rcu_table *table, void *entry);
/* The entries in no useful order, and then NULL. All zeros is the start. */
void *rcu_table_next(const struct rcu_table *table, struct cds_lfht_iter *cursor);

/* Both declare `entry`, a pointer to `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RCU_LIST_FOR_EACH(type, entry, list, member)                                               \
    for (type *list_##entry = (void *)(list),                                                      \
              *entry = RCU_LIST_FIRST(type, (void *)list_##entry, member);                         \
         entry;                                                                                    \
         entry = rcu_list_next((void *)list_##entry, &entry->member, offsetof(type, member)))
#define RCU_TABLE_FOR_EACH(type, entry, table)                                                     \
    for (type * entry, *cursor_ = (void *)&(struct cds_lfht_iter){0};                              \
         (entry = rcu_table_next(table, (void *)cursor_));)
/* NOLINTEND(bugprone-macro-parentheses) */
