#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/control/history/writer.h"

enum {
    MOST_OPEN_EVENTS = 1 << 18,
    /* What waits for a bad disk. */
    MOST_UNWRITTEN_ENTRIES = 4096,
    MOST_UNWRITTEN_DETAILS = 1 << 18,
    MOST_UNWRITTEN_READINGS = 20,
};

#define QUIET_TIME (5 * SECOND)
#define LONGEST_INCIDENT (60 * SECOND)
#define WRITER_PATIENCE SECOND
#define STALL_TIME (30 * SECOND)
#define LOSS_MEMORY (24 * 3600 * SECOND)
/* An event that seems to be older than this shows that the clock was set back. */
#define LONGEST_DELAY (10 * WALL_MINUTE)

struct history *history_start(const char *folder, struct history_limits limits)
{
    struct history *history = NEW(struct history);
    history->limits = limits;
    pthread_mutex_init(&history->lock, NULL);
    wakeup_init(&history->wakeup);
    wakeup_init(&history->has_ended);
    if (!folder)
        return history;
    database_init(&history->events.database, folder, EVENTS_FILE, event_schema);
    database_init(&history->counters.database, folder, COUNTERS_FILE, counter_schema);
    history->thread = thread_start("history", writer_run, history);
    return history;
}

/* The sweeper logs each link as mere information, and only the whole shows that it is grave. */
static void warn_of_incident(const struct entry *entry)
{
    if (!entry->is_warning || entry->counts[DETAIL_EVENT])
        return;
    const struct detail *first = entry->details.items;
    journal_log(
        &(struct journal_entry){
            .level = LEVEL_ERROR, .kind = entry->kind, .at = first->at, .peer = first->peer},
        entry->text);
}

static void bound_unwritten(entry_list *unwritten)
{
    size_t kept = 0, details = 0;
    while (kept < MIN(unwritten->count, MOST_UNWRITTEN_ENTRIES) && details < MOST_UNWRITTEN_DETAILS)
        details += unwritten->items[unwritten->count - ++kept]->details.count;
    entries_drop_first(unwritten, unwritten->count - kept);
}

static void close_incidents(struct history *history)
{
    bound_unwritten(&history->unwritten);
    size_t before = history->unwritten.count;
    incidents_group(&history->open, history->switches, &history->unwritten);
    for (size_t i = before; i < history->unwritten.count; i++)
        warn_of_incident(history->unwritten.items[i]);
    VECTOR_FOR_EACH(event, &history->open) {
        history->closed_until = MAX(history->closed_until, event->time);
        free(event->item);
    }
    VECTOR_FREE(&history->open);
    entries_free(&history->open_entries);
    shared_unref(history->open_times);
    history->open_times = NULL;
    history->closed_at = clock_now();
    history->has_new_events = true;
}

void history_stop(struct history *history)
{
    if (!history)
        return;
    pthread_mutex_lock(&history->lock);
    close_incidents(history);
    pthread_mutex_unlock(&history->lock);
    history->is_stopping = true;
    wakeup_signal(&history->wakeup);
    /* The SM must still give up its port, so a writer that hangs is left with all that it uses. */
    if (history->thread && !wakeup_wait(&history->has_ended, clock_now() + WRITER_PATIENCE))
        return;
    if (history->thread) {
        thread_join(history->thread);
        database_destroy(&history->events.database);
        database_destroy(&history->counters.database);
    }
    VECTOR_FOR_EACH(reading, &history->readings)
        shared_unref(*reading);
    VECTOR_FREE(&history->readings);
    VECTOR_FREE(&history->cables);
    entries_free(&history->unwritten);
    shared_unref(history->switches);
    wakeup_destroy(&history->wakeup);
    wakeup_destroy(&history->has_ended);
    pthread_mutex_destroy(&history->lock);
    free(history);
}

/* The time is an entry's key, and comes after those of the incidents that have ended. */
static int64_t choose_time(struct history *history, int64_t time)
{
    if (time < history->closed_until - LONGEST_DELAY ||
        (history->open.count && time < history->open.items->time - LONGEST_DELAY)) {
        close_incidents(history);
        history->closed_until = 0;
    }
    time = MAX(time, history->closed_until + 1);
    while (guid_table_find(history->open_times, time, NULL))
        time++;
    guid_table_put(&history->open_times, time, 0);
    return time;
}

void history_add_events(struct history *history, struct entry_queue *events)
{
    if (STAILQ_EMPTY(events))
        return;
    pthread_mutex_lock(&history->lock);
    for (struct queued_entry *item; (item = STAILQ_FIRST(events));) {
        STAILQ_REMOVE_HEAD(events, link);
        if (history->open.count == MOST_OPEN_EVENTS)
            close_incidents(history);
        int64_t time = choose_time(history, wall_time(item->entry.time));
        if (!history->open.count)
            history->opened_at = clock_now();
        VECTOR_PUSH(&history->open, (struct timed_event){time, item});
    }
    history->added_at = clock_now();
    history->has_new_events = true;
    entries_free(&history->open_entries);
    pthread_mutex_unlock(&history->lock);
}

/* In a restless fabric each incident stays open for the longest time, so that repeats are one. */
static bool is_time_to_close(const struct history *history)
{
    int64_t now = clock_now();
    bool is_restless =
        history->closed_at && history->opened_at - history->closed_at < LONGEST_INCIDENT / 2;
    return now - history->opened_at >= LONGEST_INCIDENT ||
           (!is_restless && now - history->added_at >= QUIET_TIME);
}

static void note_switches(struct history *history, const struct map *map)
{
    shared_unref(history->switches);
    history->switches = NULL;
    history->switches_generation = map->generation;
    FOR_EACH_SWITCH(node, map)
        guid_table_put(&history->switches, node->guid, 0);
}

void history_tick(struct history *history, const struct map *map)
{
    pthread_mutex_lock(&history->lock);
    if (history->open.count && is_time_to_close(history))
        close_incidents(history);
    /* What a first sweep finds has no events, and has not joined. */
    if (map && map->routes && map->generation != history->switches_generation &&
        (!history->open.count || !history->switches))
        note_switches(history, map);
    pthread_mutex_unlock(&history->lock);
}

void history_add_reading(struct history *history, const struct reading *reading)
{
    pthread_mutex_lock(&history->lock);
    if (history->thread && history->readings.count < MOST_UNWRITTEN_READINGS)
        VECTOR_PUSH(&history->readings, shared_ref(reading));
    pthread_mutex_unlock(&history->lock);
    wakeup_signal(&history->wakeup);
    shared_unref(reading);
}

bool history_take_cables(struct history *history, lost_cable_list *cables)
{
    pthread_mutex_lock(&history->lock);
    bool has_them = history->cables_phase == CABLES_READ;
    if (has_them) {
        *cables = history->cables;
        history->cables = (lost_cable_list){0};
        history->cables_phase = CABLES_TAKEN;
    }
    pthread_mutex_unlock(&history->lock);
    return has_them;
}

void history_save_cables(struct history *history, lost_cable_list cables)
{
    pthread_mutex_lock(&history->lock);
    if (history->cables_phase == CABLES_TAKEN) {
        lost_cable_list before = history->cables;
        history->cables = cables;
        history->has_new_cables = true;
        cables = before;
    }
    pthread_mutex_unlock(&history->lock);
    VECTOR_FREE(&cables);
}

/* A question right after the start or a reading should see it, unless the disk is failing. */
static void await_writer(struct history *history, bool for_readings)
{
    for (int64_t end = clock_real() + WRITER_PATIENCE; clock_real() < end;) {
        pthread_mutex_lock(&history->lock);
        bool waits = !history->has_opened ||
                     (for_readings && history->readings.count && !*history->counters.failure.text);
        pthread_mutex_unlock(&history->lock);
        int64_t since = history->writing_since;
        if (!waits || (since && clock_now() - since > WRITER_PATIENCE))
            return;
        clock_nap(MILLISECOND);
    }
}

struct question {
    const struct entry_filter *filter;
    struct time_range in_memory;
    entry_list *found;
};

static void find_stored(struct transaction *transaction, void *context)
{
    struct question *question = context;
    events_find(transaction, question->filter, question->in_memory, question->found);
}

int history_find(struct history *history, const struct entry_filter *filter, entry_list *found,
                 struct error *error)
{
    if (history->thread)
        await_writer(history, false);
    pthread_mutex_lock(&history->lock);
    entry_list recent = history_list_recent(history);
    pthread_mutex_unlock(&history->lock);
    struct question question = {filter, entries_range(&recent), found};
    VECTOR_FOR_EACH(entry, &recent) {
        const struct entry *part = filter_apply(filter, *entry);
        if (part)
            VECTOR_PUSH(found, part);
    }
    entries_free(&recent);
    int code = history->thread && filter->last
                   ? database_query(&history->events.database, find_stored, &question, error)
                   : 0;
    entries_keep_last(found, filter->last);
    return code;
}

int history_read_counters(struct history *history, transaction_body *body, void *context,
                          struct error *error)
{
    if (!history->thread)
        return error_set(error, ENODATA,
                         "counters are not recorded, since there is no state folder or "
                         "history_days was 0 at the start");
    await_writer(history, true);
    return database_query(&history->counters.database, body, context, error);
}

bool history_is_failing(struct history *history, struct error *fault)
{
    int64_t since = history->writing_since, now = clock_now();
    pthread_mutex_lock(&history->lock);
    const char *failure = *history->events.failure.text ? history->events.failure.text
                                                        : history->counters.failure.text;
    *fault->text = '\0';
    if (*failure)
        error_set(fault, 0, "%s; until that succeeds, history is not kept", failure);
    else if (since && now - since > STALL_TIME)
        error_set(fault, 0, "the history has been waiting for the disk for %s",
                  duration_text(now - since).text);
    else if (history->loss_at && now - history->loss_at < LOSS_MEMORY)
        *fault = history->loss;
    pthread_mutex_unlock(&history->lock);
    return *fault->text;
}
