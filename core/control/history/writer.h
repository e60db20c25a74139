/* The inside of the history, which history.c fills and the thread of writer.c empties. */
#pragma once

#include "core/control/history/history.h"
#include "core/control/history/incidents.h"
#include "core/control/times.h"

/* One of the two files. */
struct volume {
    struct database database;
    int64_t trim_at, retry_at; /* the writer's own */
    uint64_t replacements;
    struct error failure; /* of the last write, or empty */
};

struct history {
    struct volume events, counters;
    struct thread *thread; /* NULL if there is no folder */
    struct wakeup wakeup, has_ended;
    atomic_bool is_stopping, has_opened;
    _Atomic int64_t writing_since; /* or 0 */

    pthread_mutex_t lock; /* for the rest, and for the volumes' failures */
    struct history_limits limits;
    struct error loss;
    int64_t loss_at;

    /* The latest events, to which more of the same cause may still come. */
    timed_event_list open;
    struct guid_table *open_times, *switches;
    uint64_t switches_generation;
    int64_t opened_at, added_at, closed_at, closed_until;
    entry_list open_entries; /* made from them when first needed */

    entry_list unwritten;
    bool has_new_events, has_new_cables;
    VECTOR(const struct reading *) readings;
    lost_cable_list cables;
    enum { CABLES_UNREAD, CABLES_READ, CABLES_TAKEN } cables_phase;
};

void writer_run(void *context);
/* References to all that memory holds. Call under the lock. */
entry_list history_list_recent(struct history *history);
