#include "core/base/log.h"

#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>
#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>
#include <time.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/text.h"
#include "core/base/thread.h"

enum { BUFFER_LIMIT = 8 << 20, LINE_LIMIT = 2048, BURST = 20, MOST_FIELDS = 12 };

struct line {
    STAILQ_ENTRY(line) link;
    struct timespec time;
    enum log_level level;
    const char *fields; /* they follow the text */
    char text[];
};

STAILQ_HEAD(line_list, line);

static atomic_uint enabled_levels = LEVEL_ERROR | LEVEL_INFO;
static atomic_bool is_open, reopen_wanted;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct line_list waiting = STAILQ_HEAD_INITIALIZER(waiting);
static size_t waiting_bytes, dropped;

static struct log_settings current;
static FILE *out; /* NULL if the log is syslog */
static struct wakeup wakeup;
static struct thread *writer;

static bool is_file(void)
{
    return out && out != stdout && out != stderr;
}

static FILE *open_path(const char *path, bool truncate)
{
    if (strcmp(path, "stdout") == 0 || strcmp(path, "-") == 0)
        return stdout;
    if (strcmp(path, "stderr") == 0)
        return stderr;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | (truncate ? O_TRUNC : 0);
    int descriptor = open(path, flags, 0640);
    return descriptor < 0 ? NULL : fdopen(descriptor, "a");
}

static void replace_file(bool truncate)
{
    FILE *fresh = is_file() ? open_path(current.path, truncate) : NULL;
    if (fresh) {
        fclose(out);
        out = fresh;
    }
}

static int priority_of(const struct line *line)
{
    if (line->level == LEVEL_ERROR)
        return text_starts_with(line->text, "error: ") ? LOG_ERR : LOG_WARNING;
    return line->level == LEVEL_SYSTEM ? LOG_NOTICE
           : line->level == LEVEL_INFO ? LOG_INFO
                                       : LOG_DEBUG;
}

static void send_to_syslog(const struct line *line)
{
    syslog(LOG_DAEMON | priority_of(line), "%s%s%s", current.prefix, *current.prefix ? ": " : "",
           line->text);
}

static void send_to_journald(const struct line *line)
{
    char *text = xasprintf("MESSAGE=%s%s%s\nPRIORITY=%d\nSYSLOG_FACILITY=%d\n%s", current.prefix,
                           *current.prefix ? ": " : "", line->text, priority_of(line),
                           LOG_FAC(LOG_DAEMON), line->fields);
    struct iovec fields[MOST_FIELDS];
    int count = 0;
    for (char *at = text; *at && count < MOST_FIELDS; at += strspn(at, "\n")) {
        fields[count] = (struct iovec){at, strcspn(at, "\n")};
        at += fields[count++].iov_len;
    }
    sd_journal_sendv(fields, count);
    free(text);
}

static void print_line(const struct line *line)
{
    bool is_for_journald = current.use_journald && line->level == LEVEL_ERROR;
    if (is_for_journald)
        send_to_journald(line);
    /* Where journald runs, syslog leads there too, and so may the standard streams. */
    if (!out && !(is_for_journald && sd_booted() > 0))
        send_to_syslog(line);
    if (!out || (is_for_journald && !is_file() && !current.use_terminal))
        return;
    char stamp[32];
    struct tm local;
    strftime(stamp, sizeof stamp, "%F %T", localtime_r(&line->time.tv_sec, &local));
    fprintf(out, "%s.%06ld %s\n", stamp, line->time.tv_nsec / 1000, line->text);
    if (line->level != LEVEL_SYSTEM)
        return;
    fflush(out);
    if (current.use_terminal && is_file()) {
        puts(line->text);
        fflush(stdout);
    }
    if (current.use_syslog)
        send_to_syslog(line);
}

static void write_waiting_lines(void)
{
    struct line_list lines = STAILQ_HEAD_INITIALIZER(lines);
    pthread_mutex_lock(&lock);
    STAILQ_CONCAT(&lines, &waiting);
    size_t lost = dropped;
    waiting_bytes = dropped = 0;
    pthread_mutex_unlock(&lock);

    struct stat status;
    if (atomic_exchange(&reopen_wanted, false))
        replace_file(false);
    if (out && current.size_limit && fstat(fileno(out), &status) == 0 &&
        (uint64_t)status.st_size > current.size_limit)
        replace_file(true);
    for (struct line *line = STAILQ_FIRST(&lines), *next; line; line = next) {
        next = STAILQ_NEXT(line, link);
        print_line(line);
        free(line);
    }
    if (out)
        fflush(out);
    if (lost)
        log_warning("the log could not keep up, and %zu lines were dropped", lost);
}

static void run_writer(void *unused)
{
    (void)unused;
    for (bool last = false; !last;) {
        wakeup_wait(&wakeup, NEVER);
        last = !is_open;
        thread_busy("writing the log");
        write_waiting_lines();
        thread_idle();
    }
}

int log_open(const struct log_settings *settings, struct error *error)
{
    bool is_syslog = strcmp(settings->path, "syslog") == 0;
    out = is_syslog ? NULL : open_path(settings->path, settings->truncate);
    if (!out && !is_syslog)
        return error_set(error, errno,
                         "cannot open the log %s: %s; name another with -f, or use -f stdout",
                         settings->path, strerror(errno));
    current = *settings;
    current.path = xstrdup(settings->path);
    current.prefix = xstrdup(settings->prefix ? settings->prefix : "");
    wakeup_init(&wakeup);
    is_open = true;
    writer = thread_start("log", run_writer, NULL);
    return 0;
}

void log_reopen(void)
{
    reopen_wanted = true;
    if (is_open)
        wakeup_signal(&wakeup);
}

void log_close(void)
{
    if (!atomic_exchange(&is_open, false))
        return;
    wakeup_signal(&wakeup);
    thread_join(writer);
    wakeup_destroy(&wakeup);
    if (is_file())
        fclose(out);
    free((char *)current.path);
    free((char *)current.prefix);
}

void log_set_levels(unsigned levels)
{
    enabled_levels = levels;
}

unsigned log_levels(void)
{
    return atomic_load_explicit(&enabled_levels, memory_order_relaxed);
}

static void enqueue(enum log_level level, const char *text, const char *fields)
{
    size_t size = sizeof(struct line) + strlen(text) + 1 + strlen(fields) + 1;
    struct line *line = xmalloc(size);
    clock_gettime(CLOCK_REALTIME, &line->time);
    line->level = level;
    line->fields = strcpy(stpcpy(line->text, text) + 1, fields);

    pthread_mutex_lock(&lock);
    bool fits = waiting_bytes < BUFFER_LIMIT;
    if (fits) {
        STAILQ_INSERT_TAIL(&waiting, line, link);
        waiting_bytes += size;
    }
    dropped += !fits;
    pthread_mutex_unlock(&lock);
    if (!fits)
        free(line);
    wakeup_signal(&wakeup);
}

static void deliver(enum log_level level, char text[LINE_LIMIT], const char *fields)
{
    text_sanitize(text, text, LINE_LIMIT - 1);
    if (is_open)
        enqueue(level, text, fields);
    else if (level == LEVEL_ERROR)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

void log_write(enum log_level level, const char *label, const char *format, ...)
{
    char text[LINE_LIMIT];
    char *message = stpcpy(text, label);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof text - (message - text), format, arguments);
    va_end(arguments);
    deliver(level, text, "");
}

void log_warning_with_fields(const char *fields, const char *text)
{
    char line[LINE_LIMIT];
    snprintf(line, sizeof line, "warning: %s", text);
    if (log_enabled(LEVEL_ERROR))
        deliver(LEVEL_ERROR, line, fields);
}

void log_fatal(const char *message)
{
    if (is_open)
        log_write(LEVEL_ERROR, "error: ", "%s", message);
    bool log_shows_it =
        is_open && out && !is_file() && isatty(fileno(out)) && isatty(STDERR_FILENO);
    if (!log_shows_it)
        fprintf(stderr, "%s: %s\n", program_invocation_short_name, message);
}

bool log_limit_allows(struct log_limit *limit)
{
    int64_t now = clock_now(), paid_until = limit->paid_until;
    if (paid_until >= now + BURST * SECOND)
        return false;
    limit->paid_until = MAX(paid_until, now) + SECOND;
    return true;
}
