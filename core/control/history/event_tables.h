/* The tables of weft-events.db: the entries with their details, and the cables that are lost. */
#pragma once

#include "core/control/history/database.h"
#include "core/control/history/entry.h"

extern const char event_schema[];

/* Each replaces all that is stored from its first event to its last. */
void events_store(struct transaction *transaction, const entry_list *entries);
/* Appends the newest entries that fit, but none from the time that is left out. */
void events_find(struct transaction *transaction, const struct entry_filter *filter,
                 struct time_range left_out, entry_list *found);
void events_trim(struct transaction *transaction, int64_t before, int64_t size_limit);

struct lost_cable {
    int64_t time;
    struct place at, peer;
};

typedef VECTOR(struct lost_cable) lost_cable_list;

void cables_store(struct transaction *transaction, const lost_cable_list *cables);
void cables_load(struct transaction *transaction, lost_cable_list *cables);
