/* Describing how new routes differ from old ones. */
#pragma once

#include "routing/live/live.h"
#include "routing/routes.h"

/* Fills in `entries` and the scope. Both routings have upkeep; `before` may be NULL. */
void change_measure(struct change *change, enum change_scope scope, const struct routes *before,
                    const struct routes *after);

/* The entries in which two tables differ. Either may be short or NULL. */
uint64_t change_count_entries(const uint8_t *a, const uint8_t *b);

void change_explain(struct change *change, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* The place in the upkeep's graph of the switch with this GUID, or NO_INDEX. */
uint32_t change_find_switch(const struct upkeep *upkeep, uint64_t guid);
