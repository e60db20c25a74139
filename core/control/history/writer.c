#include "core/control/history/writer.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "core/base/thread.h"

enum { NICENESS = 10, EVENTS_SHARE = 4 }; /* events get a quarter of the size */

#define INTERVAL SECOND
#define RETRY_INTERVAL (5 * SECOND)
#define TRIM_INTERVAL (3600 * SECOND)

entry_list history_list_recent(struct history *history)
{
    entry_list list = {0};
    if (!history->open_entries.count)
        incidents_group(&history->open, history->switches, &history->open_entries);
    VECTOR_FOR_EACH(entry, &history->unwritten)
        VECTOR_PUSH(&list, shared_ref(*entry));
    VECTOR_FOR_EACH(entry, &history->open_entries)
        VECTOR_PUSH(&list, shared_ref(*entry));
    return list;
}

struct batch {
    struct history_limits limits;
    bool is_trim_due;
    entry_list entries;
    lost_cable_list cables;
    bool has_cables;
    const struct reading *reading;
};

static void write_events(struct transaction *transaction, void *context)
{
    const struct batch *batch = context;
    int64_t size_limit = batch->limits.size / EVENTS_SHARE;
    events_store(transaction, &batch->entries);
    if (batch->has_cables)
        cables_store(transaction, &batch->cables);
    if (batch->is_trim_due || sql_size(transaction) > size_limit)
        events_trim(transaction, wall_now() - batch->limits.age, size_limit);
}

static void write_counters(struct transaction *transaction, void *context)
{
    const struct batch *batch = context;
    int64_t size_limit = batch->limits.size - batch->limits.size / EVENTS_SHARE;
    if (batch->reading)
        counters_store(transaction, batch->reading);
    counters_condense(transaction, wall_now());
    if (batch->is_trim_due || sql_size(transaction) > size_limit)
        counters_trim(transaction, wall_now() - batch->limits.age, size_limit);
}

static void note_replacement(struct history *history, struct volume *volume)
{
    const char *path = volume->database.path;
    volume->replacements = volume->database.replacements;
    error_set(&history->loss, 0,
              "%s was damaged, so the history in it is lost; it is now %s.damaged", path, path);
    history->loss_at = clock_now();
    history->has_new_cables = history->cables_phase == CABLES_TAKEN;
    journal_add(LEVEL_ERROR, "history", 0, 0, "%s", history->loss.text);
}

/* Call under the lock, which it lets go of meanwhile. True if the batch is stored. */
static bool write_batch(struct history *history, struct volume *volume, transaction_body *body,
                        struct batch *batch)
{
    struct error failure = {""};
    batch->limits = history->limits;
    batch->is_trim_due = clock_now() >= volume->trim_at;
    pthread_mutex_unlock(&history->lock);
    int code = database_update(&volume->database, body, batch, &failure);
    if (code == EBADMSG)
        code = database_update(&volume->database, body, batch, &failure);
    pthread_mutex_lock(&history->lock);

    if (volume->replacements != volume->database.replacements)
        note_replacement(history, volume);
    if (code && !*volume->failure.text)
        journal_add(LEVEL_ERROR, "history", 0, 0, "%s; until that succeeds, history is not kept",
                    failure.text);
    else if (!code && *volume->failure.text)
        journal_add(LEVEL_INFO, "history", 0, 0, "%s is written again", volume->database.path);
    volume->failure = code ? failure : (struct error){""};
    volume->retry_at = code ? clock_now() + RETRY_INTERVAL : 0;
    if (!code && batch->is_trim_due)
        volume->trim_at = clock_now() + TRIM_INTERVAL;
    return !code;
}

static bool is_due(const struct history *history, const struct volume *volume, bool has_entries)
{
    int64_t now = clock_now();
    return (now >= volume->retry_at || history->is_stopping) &&
           (has_entries || volume->retry_at || now >= volume->trim_at ||
            volume->database.is_damaged);
}

static void drop_written(entry_list *unwritten, const struct entry *last)
{
    size_t count = unwritten->count;
    while (count && unwritten->items[count - 1] != last)
        count--;
    entries_drop_first(unwritten, count);
}

static void flush_events(struct history *history)
{
    if (!is_due(history, &history->events, history->has_new_events || history->has_new_cables))
        return;
    struct batch batch = {.entries = history_list_recent(history),
                          .has_cables = history->has_new_cables};
    size_t closed = history->unwritten.count;
    for (size_t i = 0; batch.has_cables && i < history->cables.count; i++)
        VECTOR_PUSH(&batch.cables, history->cables.items[i]);
    history->has_new_events = history->has_new_cables = false;
    if (!write_batch(history, &history->events, write_events, &batch))
        history->has_new_cables |= batch.has_cables;
    else if (closed)
        drop_written(&history->unwritten, batch.entries.items[closed - 1]);
    entries_free(&batch.entries);
    VECTOR_FREE(&batch.cables);
}

static void flush_counters(struct history *history)
{
    for (bool goes_on = is_due(history, &history->counters, history->readings.count); goes_on;) {
        struct batch batch = {.reading =
                                  history->readings.count ? history->readings.items[0] : NULL};
        goes_on = write_batch(history, &history->counters, write_counters, &batch) && batch.reading;
        if (!goes_on)
            break;
        shared_unref(batch.reading);
        memmove(history->readings.items, history->readings.items + 1,
                --history->readings.count * sizeof(void *));
        goes_on = history->readings.count;
    }
}

static void load_cables(struct transaction *transaction, void *cables)
{
    cables_load(transaction, cables);
}

static void read_cables(struct history *history)
{
    lost_cable_list cables = {0};
    pthread_mutex_unlock(&history->lock);
    int code = database_query(&history->events.database, load_cables, &cables, NULL);
    pthread_mutex_lock(&history->lock);
    if (code)
        VECTOR_FREE(&cables);
    history->cables = cables;
    history->cables_phase = code ? CABLES_UNREAD : CABLES_READ;
}

void writer_run(void *context)
{
    struct history *history = context;
    /* On Linux this changes only the calling thread. */
    setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + NICENESS);
    int64_t events_due = 0;
    for (bool is_last = false; !is_last;) {
        is_last = history->is_stopping;
        int64_t began = clock_now();
        history->writing_since = began;
        pthread_mutex_lock(&history->lock);
        if (began >= events_due || is_last) {
            flush_events(history);
            /* An incident that grows is written again and again, and may be large. */
            events_due = began + MIN(5 * (clock_now() - began), RETRY_INTERVAL);
        }
        if (history->cables_phase == CABLES_UNREAD)
            read_cables(history);
        flush_counters(history);
        pthread_mutex_unlock(&history->lock);
        history->has_opened = true;
        history->writing_since = 0;
        if (!is_last)
            wakeup_wait(&history->wakeup, clock_now() + INTERVAL);
    }
    wakeup_signal(&history->has_ended);
}
