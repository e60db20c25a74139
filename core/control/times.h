/* Durations and points in time as people type them. Points are microseconds since 1970. */
#pragma once

#include "core/base/clock.h"
#include "core/base/error.h"
#include "core/control/values.h"

#define WALL_SECOND INT64_C(1000000)
#define WALL_MINUTE (60 * WALL_SECOND)
#define WALL_HOUR (60 * WALL_MINUTE)
#define WALL_DAY (24 * WALL_HOUR)

/* Such as 500ms, 10s, 5 min, 1.5h, 2d, 1w or 1h30m, of up to 100 years. Gives nanoseconds. */
bool read_duration(const char *text, int64_t *duration);

/*
 * A duration before `now`; now, today or yesterday; the latest 03:12 or 03:12:40; or a date as
 * 2027-01-04, which a time of day may follow. It is local time, unless Z or an offset ends it.
 * `what` names it in the message. Returns 0 or EINVAL.
 */
int parse_time(const char *text, const char *what, int64_t now, int64_t *time, struct error *error);

int64_t wall_now(void);
int64_t wall_time(struct timespec time);
/* In local time, as the log has it: 2027-01-04 03:12:40. */
struct name wall_text(int64_t time);
/* As in "2.5 h", for the time since then. */
struct name wall_age_text(int64_t time);
json_t *json_wall_time(int64_t time);
