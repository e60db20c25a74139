#include "core/base/state_writer.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/base/shared.h"
#include "core/base/thread.h"

#define FIRST_RETRY_DELAY SECOND
#define LAST_RETRY_DELAY (8 * SECOND)
#define STALL_LIMIT (5 * SECOND)

struct waiter {
    LIST_ENTRY(waiter) link;
    struct wakeup wakeup;
};

struct state_writer {
    struct state_writer_settings settings;
    char *folder;
    struct wakeup wakeup;

    /* Under the lock. */
    LIST_ENTRY(state_writer) link;
    LIST_HEAD(, waiter) waiters;
    struct thread *thread; /* started with the first content */
    const void *unsaved;
    uint64_t version, tried_version, saved_version;
    int64_t due, retry_delay;
    int64_t writing_since; /* 0 between attempts */
    int code;              /* of the last attempt */
    struct error error;
    bool is_closing;
};

/* Never held across I/O. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, state_writer) writers;
static _Atomic uint64_t failures;

static void note_attempt(struct state_writer *writer, uint64_t version, int code,
                         const struct error *error)
{
    if (code && !writer->code)
        log_warning("%s; the subnet runs on, and the write will be tried again", error->text);
    if (!code && writer->code)
        log_info("%s is saved in %s again", writer->settings.name, writer->folder);
    writer->writing_since = 0;
    writer->tried_version = version;
    writer->code = code;
    writer->error = *error;
    writer->retry_delay =
        code ? MIN(MAX(writer->retry_delay * 2, FIRST_RETRY_DELAY), LAST_RETRY_DELAY) : 0;
    failures += code != 0;
    if (!code)
        writer->saved_version = version;
    struct waiter *waiter;
    LIST_FOREACH(waiter, &writer->waiters, link)
        wakeup_signal(&waiter->wakeup);
}

/* What cannot be written is put back, unless there is something newer. */
static void attempt(struct state_writer *writer, const void *content, uint64_t version)
{
    struct error error = {0};
    thread_busy("writing a state file");
    int code = writer->settings.write(writer->folder, content, &error);
    thread_idle();

    pthread_mutex_lock(&lock);
    note_attempt(writer, version, code, &error);
    if (code && !writer->unsaved) {
        writer->unsaved = shared_ref(content);
        writer->due = clock_now() + writer->retry_delay;
    }
    pthread_mutex_unlock(&lock);
    if (writer->settings.attempted)
        writer->settings.attempted(writer->settings.context);
}

static void run(void *context)
{
    struct state_writer *writer = context;
    for (bool is_last = false; !is_last;) {
        const void *content = NULL;
        pthread_mutex_lock(&lock);
        is_last = writer->is_closing;
        uint64_t version = writer->version;
        int64_t due = writer->due, now = clock_now();
        if (writer->unsaved && (is_last || now >= due)) {
            content = writer->unsaved;
            writer->unsaved = NULL;
            writer->due = NEVER;
            writer->writing_since = now;
        }
        pthread_mutex_unlock(&lock);

        if (content)
            attempt(writer, content, version);
        else if (!is_last)
            wakeup_wait(&writer->wakeup, due);
        shared_unref(content);
    }
}

struct state_writer *state_writer_new(const struct state_writer_settings *settings)
{
    if (!settings->folder)
        return NULL;
    struct state_writer *writer = NEW(struct state_writer);
    writer->settings = *settings;
    writer->settings.folder = writer->folder = xstrdup(settings->folder);
    writer->due = NEVER;
    wakeup_init(&writer->wakeup);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&writers, writer, link);
    pthread_mutex_unlock(&lock);
    return writer;
}

void state_writer_free(struct state_writer *writer)
{
    if (!writer)
        return;
    pthread_mutex_lock(&lock);
    writer->is_closing = true;
    LIST_REMOVE(writer, link);
    pthread_mutex_unlock(&lock);
    wakeup_signal(&writer->wakeup);
    thread_join(writer->thread);
    wakeup_destroy(&writer->wakeup);
    shared_unref(writer->unsaved);
    free(writer->folder);
    free(writer);
}

uint64_t state_writer_save(struct state_writer *writer, const void *content)
{
    if (!writer)
        return 0;
    int64_t due = clock_now() + writer->settings.delay;
    pthread_mutex_lock(&lock);
    const void *outdated = writer->unsaved;
    writer->unsaved = shared_ref(content);
    writer->due = MIN(writer->due, due);
    uint64_t version = ++writer->version;
    if (!writer->thread)
        writer->thread = thread_start(writer->settings.name, run, writer);
    pthread_mutex_unlock(&lock);
    wakeup_signal(&writer->wakeup);
    shared_unref(outdated);
    return version;
}

static int report_delay(const struct state_writer *writer, struct error *error)
{
    return error_set(error, EINPROGRESS, "%s is still waiting for the disk of %s",
                     writer->settings.name, writer->folder);
}

int state_writer_outcome(struct state_writer *writer, uint64_t version, struct error *error)
{
    if (!writer)
        return 0;
    int code = 0;
    pthread_mutex_lock(&lock);
    if (version > writer->tried_version)
        code = report_delay(writer, error);
    else if (version > writer->saved_version)
        code = error_set(error, writer->code, "%s", writer->error.text);
    pthread_mutex_unlock(&lock);
    return code;
}

int state_writer_wait(struct state_writer *writer, uint64_t version, int64_t deadline,
                      struct error *error)
{
    if (!writer)
        return 0;
    struct waiter waiter;
    wakeup_init(&waiter.wakeup);
    pthread_mutex_lock(&lock);
    LIST_INSERT_HEAD(&writer->waiters, &waiter, link);
    pthread_mutex_unlock(&lock);

    while (state_writer_outcome(writer, version, NULL) == EINPROGRESS &&
           wakeup_wait(&waiter.wakeup, deadline))
        continue;

    pthread_mutex_lock(&lock);
    LIST_REMOVE(&waiter, link);
    pthread_mutex_unlock(&lock);
    wakeup_destroy(&waiter.wakeup);
    return state_writer_outcome(writer, version, error);
}

unsaved_list state_writers_unsaved(void)
{
    unsaved_list reasons = {0};
    int64_t now = clock_now();
    struct state_writer *writer;
    pthread_mutex_lock(&lock);
    LIST_FOREACH(writer, &writers, link) {
        bool is_stalled = writer->writing_since && now - writer->writing_since >= STALL_LIMIT;
        if (is_stalled || writer->code)
            VECTOR_PUSH(&reasons, writer->error);
        if (is_stalled)
            report_delay(writer, &reasons.items[reasons.count - 1]);
    }
    pthread_mutex_unlock(&lock);
    return reasons;
}

uint64_t state_writers_failures(void)
{
    return failures;
}
