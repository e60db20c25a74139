/* The nodes of a map by the words of their descriptions, for looking up thousands of names. */
#pragma once

#include "core/map/map.h"

struct name_index;

struct indexed_word {
    uint64_t hash;
    const struct node *node;
};

struct name_candidates {
    const struct indexed_word *items;
    size_t count;
};

/* Borrows the map. */
struct name_index *name_index_new(const struct map *map);
/* Accepts NULL. */
void name_index_free(struct name_index *index);

/* Each node whose description holds all the words of `name`, in any case, and perhaps others. */
struct name_candidates name_index_find(const struct name_index *index, const char *name);
