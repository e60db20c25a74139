/*
 * The history: what has happened and what the ports have counted, in the state folder. Callers
 * only add to memory, and a thread of its own writes. What the disk has not taken yet is still
 * answered from memory, so a bad disk costs nothing but older history.
 */
#pragma once

#include "core/control/history/counter_tables.h"
#include "core/control/history/event_tables.h"

#define EVENTS_FILE "weft-events.db"
#define COUNTERS_FILE "weft-counters.db"

struct history_limits {
    int64_t age; /* as in times.h */
    int64_t size;
};

/* With no folder it keeps recent events in memory, and no counters. */
struct history *history_start(const char *folder, struct history_limits limits);
/* Writes what is left, unless the disk hangs. Accepts NULL. */
void history_stop(struct history *history);

/* Takes the items. */
void history_add_events(struct history *history, struct entry_queue *events);
/* Call often. It ends incidents, and between them notes which switches the map, if any, has. */
void history_tick(struct history *history, const struct map *map);
/* Takes the reference. */
void history_add_reading(struct history *history, const struct reading *reading);

/* The cables that an earlier run had lost. False until they have been read, and ever after. */
bool history_take_cables(struct history *history, lost_cable_list *cables);
/* Takes the list. */
void history_save_cables(struct history *history, lost_cable_list cables);

/* Appends the entries by time. After a failure they are those in memory. Returns 0 or an errno. */
int history_find(struct history *history, const struct entry_filter *filter, entry_list *found,
                 struct error *error);
/* Runs a question on the counters, once the readings so far are stored. Returns 0 or an errno. */
int history_read_counters(struct history *history, transaction_body *body, void *context,
                          struct error *error);

/* True if something keeps history from being recorded, or has lately cost some. */
bool history_is_failing(struct history *history, struct error *fault);
