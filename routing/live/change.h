/* Describing how new routes differ from old ones. */
#pragma once

#include "routing/live/live.h"
#include "routing/routes.h"

/* Fills in the counts and the scope. `after` has upkeep; `before` may be NULL. */
void change_measure(struct change *change, enum change_scope scope, const struct routes *before,
                    const struct routes *after);

/* The entries in which two tables differ. Either may be short or NULL. */
uint64_t change_count_entries(const uint8_t *a, const uint8_t *b);

/* The entries in which routes differ from what the switches hold. */
uint64_t change_count_unwritten(const struct map *map, const struct routes *routes);

/* Whether each switch has the same parent in the spanning tree. Both routings have upkeep. */
bool change_keeps_tree(const struct routes *before, const struct routes *after);

void change_explain(struct change *change, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The place in a graph of the switch with this GUID, or NO_INDEX. */
uint32_t change_find_switch(const struct graph *graph, uint64_t guid);
