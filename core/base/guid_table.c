#include "core/base/guid_table.h"

#include "core/base/random.h"
#include "core/base/shared.h"

struct bucket {
    uint64_t guid, value;
};

struct guid_table {
    size_t count, mask;
    struct bucket buckets[];
};

/* The bucket that holds the GUID, or the empty one where it belongs. */
static size_t probe(const struct guid_table *table, uint64_t guid)
{
    size_t at = hash64(guid) & table->mask;
    while (table->buckets[at].guid && table->buckets[at].guid != guid)
        at = (at + 1) & table->mask;
    return at;
}

static struct guid_table *grow(struct guid_table *old)
{
    size_t size = old ? (old->mask + 1) * 2 : 16;
    struct guid_table *table = shared_new(sizeof *table + size * sizeof(struct bucket), NULL);
    table->mask = size - 1;
    table->count = guid_table_count(old);
    struct bucket bucket;
    for (size_t cursor = 0; guid_table_next(old, &cursor, &bucket.guid, &bucket.value);)
        table->buckets[probe(table, bucket.guid)] = bucket;
    shared_unref(old);
    return table;
}

static struct guid_table *edit(struct guid_table **table)
{
    return *table = shared_edit(*table, shared_size(*table), 0);
}

bool guid_table_find(const struct guid_table *table, uint64_t guid, uint64_t *value)
{
    if (!table)
        return false;
    const struct bucket *bucket = &table->buckets[probe(table, guid)];
    if (bucket->guid && value)
        *value = bucket->value;
    return bucket->guid != 0;
}

void guid_table_put(struct guid_table **table, uint64_t guid, uint64_t value)
{
    uint64_t old;
    if (!guid || (guid_table_find(*table, guid, &old) && old == value))
        return;
    if (!*table || (*table)->count * 3 >= (*table)->mask * 2)
        *table = grow(*table);
    struct guid_table *own = edit(table);
    struct bucket *bucket = &own->buckets[probe(own, guid)];
    own->count += !bucket->guid;
    *bucket = (struct bucket){guid, value};
}

void guid_table_remove(struct guid_table **table, uint64_t guid)
{
    if (!guid_table_find(*table, guid, NULL))
        return;
    struct guid_table *own = edit(table);
    size_t at = probe(own, guid);
    own->buckets[at].guid = 0;
    own->count--;
    /* Reinsert the rest of the run, so that no later probe stops at the hole. */
    for (at = (at + 1) & own->mask; own->buckets[at].guid; at = (at + 1) & own->mask) {
        struct bucket moved = own->buckets[at];
        own->buckets[at].guid = 0;
        own->buckets[probe(own, moved.guid)] = moved;
    }
}

size_t guid_table_count(const struct guid_table *table)
{
    return table ? table->count : 0;
}

bool guid_table_next(const struct guid_table *table, size_t *cursor, uint64_t *guid,
                     uint64_t *value)
{
    while (table && *cursor <= table->mask) {
        const struct bucket *bucket = &table->buckets[(*cursor)++];
        if (bucket->guid) {
            *guid = bucket->guid;
            *value = bucket->value;
            return true;
        }
    }
    return false;
}

void guid_table_add_keys(struct guid_table **table, const struct guid_table *from)
{
    uint64_t key, unused;
    for (size_t cursor = 0; guid_table_next(from, &cursor, &key, &unused);)
        guid_table_put(table, key, 0);
}
