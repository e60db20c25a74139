#include "core/base/journal.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

#include "core/base/text.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct journal_entry ring[JOURNAL_CAPACITY];
static uint64_t last_number;

void journal_add(enum log_level level, const char *kind, uint64_t guid, uint8_t port,
                 const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    LOG_AT(level, level == LEVEL_ERROR ? "warning: " : "", "%s", text);

    struct journal_entry entry = {.kind = kind, .guid = guid, .port = port};
    clock_gettime(CLOCK_REALTIME, &entry.time);
    text_sanitize(entry.text, text, sizeof entry.text - 1);
    pthread_mutex_lock(&lock);
    entry.number = ++last_number;
    ring[entry.number % JOURNAL_CAPACITY] = entry;
    pthread_mutex_unlock(&lock);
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
