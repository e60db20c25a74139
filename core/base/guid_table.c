#include "core/base/guid_table.h"

#include "core/base/random.h"
#include "core/base/shared.h"

struct slot {
    uint64_t guid, value;
};

struct guid_table {
    size_t count, mask;
    struct slot slots[];
};

/* The slot that holds the GUID, or the empty one where it belongs. */
static size_t probe(const struct guid_table *table, uint64_t guid)
{
    size_t at = hash64(guid) & table->mask;
    while (table->slots[at].guid && table->slots[at].guid != guid)
        at = (at + 1) & table->mask;
    return at;
}

static struct guid_table *grow(struct guid_table *old)
{
    size_t size = old ? (old->mask + 1) * 2 : 16;
    struct guid_table *table = shared_new(sizeof *table + size * sizeof(struct slot), NULL);
    table->mask = size - 1;
    table->count = guid_table_count(old);
    struct slot slot;
    for (size_t cursor = 0; guid_table_next(old, &cursor, &slot.guid, &slot.value);)
        table->slots[probe(table, slot.guid)] = slot;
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
    const struct slot *slot = &table->slots[probe(table, guid)];
    if (slot->guid && value)
        *value = slot->value;
    return slot->guid != 0;
}

void guid_table_put(struct guid_table **table, uint64_t guid, uint64_t value)
{
    uint64_t old;
    if (!guid || (guid_table_find(*table, guid, &old) && old == value))
        return;
    if (!*table || (*table)->count * 3 >= (*table)->mask * 2)
        *table = grow(*table);
    struct guid_table *own = edit(table);
    struct slot *slot = &own->slots[probe(own, guid)];
    own->count += !slot->guid;
    *slot = (struct slot){guid, value};
}

void guid_table_remove(struct guid_table **table, uint64_t guid)
{
    if (!guid_table_find(*table, guid, NULL))
        return;
    struct guid_table *own = edit(table);
    size_t at = probe(own, guid);
    own->slots[at].guid = 0;
    own->count--;
    /* Reinsert the rest of the run, so that no later probe stops at the hole. */
    for (at = (at + 1) & own->mask; own->slots[at].guid; at = (at + 1) & own->mask) {
        struct slot moved = own->slots[at];
        own->slots[at].guid = 0;
        own->slots[probe(own, moved.guid)] = moved;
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
        const struct slot *slot = &table->slots[(*cursor)++];
        if (slot->guid) {
            *guid = slot->guid;
            *value = slot->value;
            return true;
        }
    }
    return false;
}
