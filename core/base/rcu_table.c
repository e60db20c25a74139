/* Open addressing. A removed entry leaves a marker, and a crowded array is replaced whole. */
#include "core/base/rcu_table.h"

#include <stdbool.h>
#include <string.h>

#include "core/base/alloc.h"
#include "core/base/random.h"

struct slot {
    void *_Atomic entry;
    uint64_t hash; /* written once, before the entry */
};

struct rcu_slots {
    size_t mask, used;
    struct slot slots[];
};

static const char removed;

static uint64_t hash_key(const struct rcu_table *table, const uint8_t *key)
{
    uint64_t hash = 0, word;
    for (size_t at = 0; at < table->key_size; at += sizeof word) {
        memcpy(&word, key + at, sizeof word);
        hash = hash64(hash + word);
    }
    return hash;
}

void rcu_table_destroy(struct rcu_table *table)
{
    free(table->slots);
}

static void *probe(const struct rcu_table *table, const void *key, struct slot **slot)
{
    struct rcu_slots *slots = rcu_load(&table->slots);
    if (!slots)
        return NULL;
    uint64_t hash = hash_key(table, key);
    for (size_t at = hash;; at++) {
        *slot = &slots->slots[at & slots->mask];
        void *entry = rcu_load(&(*slot)->entry);
        if (!entry ||
            (entry != &removed && (*slot)->hash == hash && !memcmp(entry, key, table->key_size)))
            return entry;
    }
}

void *rcu_table_find(const struct rcu_table *table, const void *key)
{
    struct slot *slot;
    return probe(table, key, &slot);
}

static void place(struct rcu_slots *slots, void *entry, uint64_t hash)
{
    size_t at = hash & slots->mask;
    while (rcu_load(&slots->slots[at].entry))
        at = (at + 1) & slots->mask;
    slots->slots[at].hash = hash;
    rcu_store(&slots->slots[at].entry, entry);
    slots->used++;
}

static struct rcu_slots *rebuild(struct rcu_table *table, struct rcu_slots *old)
{
    size_t size = 16;
    while (size < table->count * 3)
        size *= 2;
    struct rcu_slots *slots = xcalloc(1, sizeof *slots + size * sizeof(struct slot));
    slots->mask = size - 1;
    for (size_t at = 0; old && at <= old->mask; at++) {
        void *entry = rcu_load(&old->slots[at].entry);
        if (entry && entry != &removed)
            place(slots, entry, old->slots[at].hash);
    }
    rcu_store(&table->slots, slots);
    rcu_retire(old, free);
    return slots;
}

void rcu_table_add(struct rcu_table *table, void *entry)
{
    struct rcu_slots *slots = rcu_load(&table->slots);
    if (!slots || slots->used * 3 >= slots->mask * 2)
        slots = rebuild(table, slots);
    place(slots, entry, hash_key(table, entry));
    table->count++;
}

void rcu_table_remove(struct rcu_table *table, const void *entry)
{
    struct slot *slot;
    if (!probe(table, entry, &slot))
        abort();
    rcu_store(&slot->entry, (void *)&removed);
    table->count--;
}

void *rcu_table_next(const struct rcu_table *table, struct rcu_cursor *cursor)
{
    if (!cursor->slots)
        cursor->slots = rcu_load(&table->slots);
    while (cursor->slots && cursor->next <= cursor->slots->mask) {
        void *entry = rcu_load(&cursor->slots->slots[cursor->next++].entry);
        if (entry && entry != &removed)
            return entry;
    }
    return NULL;
}
