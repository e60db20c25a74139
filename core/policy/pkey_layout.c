#include "core/policy/pkey_layout.h"

#include <sys/param.h>

/* One byte for each 16-bit key, all zero between calls. */
static uint8_t *marks_of(struct pkey_layout *layout)
{
    if (!layout->marks)
        layout->marks = NEW_ARRAY(uint8_t, UINT16_MAX + 1);
    return layout->marks;
}

static void mark_all(uint8_t *marks, const uint16_t *keys, size_t count, bool mark)
{
    for (size_t i = 0; i < count; i++)
        marks[keys[i]] = mark;
}

/* A marked key is wanted and has no place yet. */
struct placement {
    struct pkey_layout *layout;
    const uint16_t *held;
    size_t held_count, capacity;
    size_t next_unused, next_freed;
};

static void place(struct placement *placement, size_t index, uint16_t key)
{
    struct pkey_layout *layout = placement->layout;
    while (layout->table.count <= index)
        VECTOR_PUSH(&layout->table, 0);
    layout->table.items[index] = key;
    layout->marks[key] = false;
}

static bool is_free(const struct placement *placement, size_t index)
{
    return index >= placement->layout->table.count || !placement->layout->table.items[index];
}

static bool was_used(const struct placement *placement, size_t index)
{
    return index < placement->held_count && (placement->held[index] & PKEY_BASE);
}

/*
 * An index that is being freed comes last, since a queue pair that still used it would find itself
 * in the new partition. So does index 0, which programs use without looking.
 */
static bool place_anywhere(struct placement *placement, uint16_t key)
{
    for (size_t *index = &placement->next_unused; *index < placement->capacity; ++*index) {
        if (is_free(placement, *index) && !was_used(placement, *index)) {
            place(placement, *index, key);
            return true;
        }
    }
    for (size_t *step = &placement->next_freed; *step <= placement->capacity; ++*step) {
        if (is_free(placement, *step % placement->capacity)) {
            place(placement, *step % placement->capacity, key);
            return true;
        }
    }
    return false;
}

/* `flip` is PKEY_FULL to keep the places of keys whose membership changes. */
static void keep_places(struct placement *placement, uint16_t flip)
{
    for (size_t index = 0; index < placement->held_count; index++)
        if (is_free(placement, index) && placement->layout->marks[placement->held[index] ^ flip])
            place(placement, index, placement->held[index] ^ flip);
}

static uint16_t wanted_default(const struct wanted_pkeys *wanted)
{
    uint16_t found = DEFAULT_PKEY;
    VECTOR_FOR_EACH(key, &wanted->keys)
        if ((*key & PKEY_BASE) == DEFAULT_PKEY)
            found |= *key;
    return found;
}

static void leave_out(struct pkey_layout *layout, uint16_t key)
{
    if (layout->left_out++ == 0)
        layout->first_left_out = key;
}

/* Without its default key a port cannot reach the SA. */
static void make_room_for_default(struct placement *placement, uint16_t key)
{
    if (placement->layout->marks[key] && !place_anywhere(placement, key)) {
        leave_out(placement->layout, placement->layout->table.items[placement->capacity - 1]);
        place(placement, placement->capacity - 1, key);
    }
}

void pkey_layout_make(struct pkey_layout *layout, const uint16_t *held, size_t held_count,
                      size_t capacity, const struct wanted_pkeys *wanted)
{
    layout->table.count = 0;
    layout->left_out = capacity ? 0 : wanted->keys.count;
    layout->first_left_out = wanted->keys.items[0];
    if (!capacity)
        return;
    uint8_t *marks = marks_of(layout);
    mark_all(marks, wanted->keys.items, wanted->keys.count, true);
    struct placement placement = {layout, held, MIN(held_count, capacity), capacity, 1, 1};
    uint16_t first = wanted->keys.items[0], default_key = wanted_default(wanted);

    if (wanted->first_is_pinned)
        place(&placement, 0, first);
    else if (!placement.held_count || !(marks[held[0]] || marks[held[0] ^ PKEY_FULL]))
        place(&placement, 0, default_key); /* Linux takes IPoIB's key from there */
    keep_places(&placement, 0);
    keep_places(&placement, PKEY_FULL);
    if (marks[default_key] && is_free(&placement, 0))
        place(&placement, 0, default_key);
    /* The key that indx0 displaced was in use, so it goes before newcomers. */
    if (wanted->keys.count > capacity && placement.held_count && marks[held[0]] &&
        held[0] != default_key)
        place_anywhere(&placement, held[0]);
    VECTOR_FOR_EACH(key, &wanted->keys) {
        if (*key != default_key && marks[*key] && !place_anywhere(&placement, *key))
            leave_out(layout, *key);
    }
    make_room_for_default(&placement, default_key);
    mark_all(marks, wanted->keys.items, wanted->keys.count, false);
}

void pkey_layout_free(struct pkey_layout *layout)
{
    VECTOR_FREE(&layout->table);
    free(layout->marks);
}

void wanted_pkeys_drop_redundant(struct pkey_layout *layout, struct wanted_pkeys *wanted)
{
    uint8_t *marks = marks_of(layout);
    mark_all(marks, wanted->keys.items, wanted->keys.count, true);
    size_t kept = 0;
    VECTOR_FOR_EACH(key, &wanted->keys) {
        if ((*key & PKEY_FULL) || !marks[*key | PKEY_FULL])
            wanted->keys.items[kept++] = *key;
        else
            marks[*key] = false;
    }
    wanted->keys.count = kept;
    mark_all(marks, wanted->keys.items, kept, false);
}

void wanted_pkeys_add_vports(struct pkey_layout *layout, struct wanted_pkeys *wanted,
                             const struct policy *policy, const struct map *map,
                             struct port_ref endport)
{
    const struct node *node = map_node(map, endport.node);
    if (!node->vports)
        return;
    uint8_t *marks = marks_of(layout);
    struct wanted_pkeys own = {0};
    mark_all(marks, wanted->keys.items, wanted->keys.count, true);
    FOR_EACH_ENDPOINT(endpoint, node) {
        if (!endpoint.vport || endpoint.ref.port != endport.port)
            continue;
        policy_endpoint_pkeys(policy, map, &endpoint, &own);
        VECTOR_FOR_EACH(key, &own.keys) {
            if (!marks[*key])
                VECTOR_PUSH(&wanted->keys, *key);
            marks[*key] = true;
        }
    }
    mark_all(marks, wanted->keys.items, wanted->keys.count, false);
    VECTOR_FREE(&own.keys);
    wanted_pkeys_drop_redundant(layout, wanted);
}

void wanted_pkeys_keep_held(struct pkey_layout *layout, struct wanted_pkeys *wanted,
                            const uint16_t *table, size_t count)
{
    uint8_t *marks = marks_of(layout);
    mark_all(marks, table, count, true);
    size_t kept = 1;
    for (size_t i = 1; i < wanted->keys.count; i++) {
        uint16_t key = wanted->keys.items[i];
        if (marks[key] || marks[key ^ PKEY_FULL] || (key & PKEY_BASE) == DEFAULT_PKEY)
            wanted->keys.items[kept++] = key;
    }
    wanted->keys.count = kept;
    mark_all(marks, table, count, false);
}
