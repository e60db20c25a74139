/* The most recent things that happened to the subnet, numbered, for programs to follow. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "core/base/log.h"

enum { JOURNAL_CAPACITY = 4096 };

struct journal_entry {
    uint64_t number; /* from 1 */
    struct timespec time;
    const char *kind; /* a constant such as "link-down" */
    uint64_t guid;    /* of the node concerned, or 0 */
    uint8_t port;
    char text[320];
};

/* Keeps the event, and logs its text at `level`; LEVEL_ERROR makes it a warning. */
void journal_add(enum log_level level, const char *kind, uint64_t guid, uint8_t port,
                 const char *format, ...) __attribute__((format(printf, 5, 6)));

/* Copies the oldest entries numbered above `after`, and returns how many. */
size_t journal_read(uint64_t after, struct journal_entry *entries, size_t capacity);
uint64_t journal_last_number(void);
