/*
 * The log. Callers only copy a line into memory and a thread of its own writes it, so a blocked
 * disk delays nobody; lines past the buffer are dropped and counted. Every line is sanitised.
 * Until log_open, errors and warnings go straight to stderr and the rest is discarded.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/base/error.h"

/* The bits of OpenSM's -D flag. */
enum log_level {
    LEVEL_ERROR = 0x01, /* errors and warnings */
    LEVEL_INFO = 0x02,
    LEVEL_VERBOSE = 0x04,
    LEVEL_DEBUG = 0x08,
    LEVEL_FRAMES = 0x20,
    LEVEL_ROUTING = 0x40, /* write the routing dump files */
    LEVEL_SYSTEM = 0x80,  /* always logged, and copied to the terminal and to syslog */
};

struct log_settings {
    const char *path;              /* or "stdout", "stderr" or "syslog" */
    const char *prefix;            /* for lines sent to syslog; may be NULL */
    bool truncate;                 /* start with an empty file */
    uint64_t size_limit;           /* in bytes; past it the file starts again. 0 for none */
    bool use_syslog, use_terminal; /* for copies of the lines at LEVEL_SYSTEM */
    bool use_journald;             /* for copies of warnings and errors */
};

int log_open(const struct log_settings *settings, struct error *error);
/* Opens the path again, after the file has been rotated. */
void log_reopen(void);
/* Writes what is still buffered. */
void log_close(void);

void log_set_levels(unsigned levels);
unsigned log_levels(void);

static inline bool log_enabled(enum log_level level)
{
    return (log_levels() | LEVEL_SYSTEM) & level;
}

void log_write(enum log_level level, const char *label, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The arguments are not evaluated when the level is off. */
#define LOG_AT(level, label, ...)                                                                  \
    (log_enabled(level) ? log_write(level, label, __VA_ARGS__) : (void)0)
#define log_error(...) LOG_AT(LEVEL_ERROR, "error: ", __VA_ARGS__)
#define log_warning(...) LOG_AT(LEVEL_ERROR, "warning: ", __VA_ARGS__)
#define log_info(...) LOG_AT(LEVEL_INFO, "", __VA_ARGS__)
#define log_verbose(...) LOG_AT(LEVEL_VERBOSE, "", __VA_ARGS__)
#define log_debug(...) LOG_AT(LEVEL_DEBUG, "", __VA_ARGS__)

/* `fields` are for journald: lines of NAME=VALUE. */
void log_warning_with_fields(const char *fields, const char *text);

/* An error that ends the program: it goes to stderr as well as to the log. */
void log_fatal(const char *message);

/* Lets a burst of 20 lines through, then one a second. All zeros is a fresh one. */
struct log_limit {
    _Atomic int64_t paid_until;
};

bool log_limit_allows(struct log_limit *limit);
