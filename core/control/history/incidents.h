/* Turns the events of a short time into entries, so that one cause is one entry. */
#pragma once

#include "core/control/history/entry.h"

struct timed_event {
    int64_t time; /* as in times.h; no two are the same */
    struct queued_entry *item;
};

typedef VECTOR(struct timed_event) timed_event_list;

/* Appends the entries. `switches` holds the GUIDs of those that were there before the events. */
void incidents_group(const timed_event_list *events, const struct guid_table *switches,
                     entry_list *entries);
