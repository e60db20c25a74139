#include "core/base/journal.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/base/alloc.h"
#include "core/base/shared.h"
#include "core/base/text.h"

/* More than the links and nodes of the largest subnet. */
enum { QUEUE_CAPACITY = 1 << 18 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct journal_entry ring[JOURNAL_CAPACITY];
static uint64_t last_number;
static const struct guid_table *maintenance;

static struct entry_queue queue = STAILQ_HEAD_INITIALIZER(queue);
static size_t queued, left_out;
static bool is_queueing;

static int print_place_fields(char *out, size_t size, const char *prefix, const struct place *place)
{
    if (!place->guid)
        return 0;
    int length = snprintf(out, size, "%sGUID=0x%016" PRIx64 "\n%sPORT=%u\n", prefix, place->guid,
                          prefix, place->port);
    if (*place->name)
        length += snprintf(out + length, size - length, "%sNODE=%s\n", prefix, place->name);
    return length;
}

void journal_log(const struct journal_entry *entry, const char *text)
{
    if (entry->level != LEVEL_ERROR) {
        LOG_AT(entry->level, "", "%s", text);
        return;
    }
    char fields[512];
    int length = snprintf(fields, sizeof fields, "WEFT_KIND=%.64s\n", entry->kind);
    length += print_place_fields(fields + length, sizeof fields - length, "WEFT_", &entry->at);
    print_place_fields(fields + length, sizeof fields - length, "WEFT_PEER_", &entry->peer);
    log_warning_with_fields(fields, text);
}

static bool is_under_maintenance(const struct place *place)
{
    return place->guid && guid_table_find(maintenance, place_key(place->guid, place->port), NULL);
}

static void enqueue(const struct journal_entry *entry)
{
    if (queued == QUEUE_CAPACITY) {
        left_out++;
        return;
    }
    struct queued_entry *item = xmalloc(sizeof *item);
    item->entry = *entry;
    STAILQ_INSERT_TAIL(&queue, item, link);
    queued++;
}

__attribute__((format(printf, 2, 0))) static void record(struct journal_entry *entry,
                                                         const char *format, va_list arguments)
{
    char text[1024];
    vsnprintf(text, sizeof text, format, arguments);
    text_sanitize(entry->text, text, sizeof entry->text - 1);
    if (!entry->time.tv_sec)
        clock_gettime(CLOCK_REALTIME, &entry->time);
    pthread_mutex_lock(&lock);
    entry->number = ++last_number;
    entry->is_maintenance = !entry->is_alarm && (is_under_maintenance(&entry->at) ||
                                                 is_under_maintenance(&entry->peer));
    if (entry->is_maintenance && entry->level == LEVEL_ERROR)
        entry->level = LEVEL_INFO;
    ring[entry->number % JOURNAL_CAPACITY] = *entry;
    if (is_queueing)
        enqueue(entry);
    pthread_mutex_unlock(&lock);
    journal_log(entry, text);
}

void journal_record(struct journal_entry *entry, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(entry, format, arguments);
    va_end(arguments);
}

void journal_add(enum log_level level, const char *kind, uint64_t guid, uint8_t port,
                 const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    record(&(struct journal_entry){.level = level, .kind = kind, .at = {guid, .port = port}},
           format, arguments);
    va_end(arguments);
}

size_t journal_read(uint64_t after, struct journal_entry *entries, size_t capacity)
{
    size_t count = 0;
    pthread_mutex_lock(&lock);
    if (last_number > JOURNAL_CAPACITY && after < last_number - JOURNAL_CAPACITY)
        after = last_number - JOURNAL_CAPACITY;
    while (count < capacity && after < last_number)
        entries[count++] = ring[++after % JOURNAL_CAPACITY];
    pthread_mutex_unlock(&lock);
    return count;
}

uint64_t journal_last_number(void)
{
    pthread_mutex_lock(&lock);
    uint64_t number = last_number;
    pthread_mutex_unlock(&lock);
    return number;
}

void journal_set_maintenance(const struct guid_table *ports)
{
    pthread_mutex_lock(&lock);
    const struct guid_table *before = maintenance;
    maintenance = shared_ref(ports);
    pthread_mutex_unlock(&lock);
    shared_unref(before);
}

void journal_set_queueing(bool is_on)
{
    pthread_mutex_lock(&lock);
    is_queueing = is_on;
    pthread_mutex_unlock(&lock);
}

size_t journal_take_queue(struct entry_queue *taken)
{
    pthread_mutex_lock(&lock);
    STAILQ_CONCAT(taken, &queue);
    size_t lost = left_out;
    queued = left_out = 0;
    pthread_mutex_unlock(&lock);
    return lost;
}
