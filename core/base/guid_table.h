/*
 * A hash table from a non-zero GUID to a 64-bit value. It is one shared block, copied on the
 * first write while others hold it, and freed with shared_unref. NULL is the empty table.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct guid_table;

/* `value` may be NULL, and is left alone when the GUID is absent. */
bool guid_table_find(const struct guid_table *table, uint64_t guid, uint64_t *value);
void guid_table_put(struct guid_table **table, uint64_t guid, uint64_t value);
void guid_table_remove(struct guid_table **table, uint64_t guid);
size_t guid_table_count(const struct guid_table *table);

/* Steps through the entries in no useful order. `cursor` starts at 0. */
bool guid_table_next(const struct guid_table *table, size_t *cursor, uint64_t *guid,
                     uint64_t *value);
/* Puts each key of `from` into the table, with the value 0. */
void guid_table_add_keys(struct guid_table **table, const struct guid_table *from);
