/*
 * A hash table with one writer at a time, and readers inside RCU sections who never wait.
 *
 * It holds pointers to entries that begin with their key. The entries belong to the caller, who
 * retires one after removing it. A reader sees each entry that stays in the table throughout.
 */
#pragma once

#include <stddef.h>

#include "core/base/rcu.h"

/* Set `key_size`, a multiple of 8, and leave the rest zero. */
struct rcu_table {
    size_t key_size;
    atomic_size_t count;
    struct rcu_slots *_Atomic slots;
};

/* Frees the slots but not the entries. No reader may be left. */
void rcu_table_destroy(struct rcu_table *table);

void *rcu_table_find(const struct rcu_table *table, const void *key);
/* The key must be absent. */
void rcu_table_add(struct rcu_table *table, void *entry);
/* The entry must be present. */
void rcu_table_remove(struct rcu_table *table, const void *entry);

/* All zeros is the start. A writer may use one too, inside an RCU section, and edit as it goes. */
struct rcu_cursor {
    const struct rcu_slots *slots;
    size_t next;
};

/* The entries in no useful order, and then NULL. */
void *rcu_table_next(const struct rcu_table *table, struct rcu_cursor *cursor);

/* Declares `entry`, a pointer to `type`. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define RCU_TABLE_FOR_EACH(type, entry, table)                                                     \
    for (type * entry, *cursor_ = (void *)&(struct rcu_cursor){0};                                 \
         (entry = rcu_table_next(table, (void *)cursor_));)
/* NOLINTEND(bugprone-macro-parentheses) */
