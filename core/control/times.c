#include "core/control/times.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/text.h"
#include "core/control/lookup.h"

#define LONGEST_DURATION (100 * 365.0 * 86400 * SECOND)

static int64_t unit_length(const char *word, size_t length)
{
    static const struct {
        const char *spellings;
        int64_t length;
    } units[] = {
        {"ms", MILLISECOND},
        {"s sec secs second seconds", SECOND},
        {"m min mins minute minutes", 60 * SECOND},
        {"h hr hrs hour hours", 3600 * SECOND},
        {"d day days", 86400 * SECOND},
        {"w week weeks", 7 * (86400 * SECOND)},
    };
    char unit[16];
    snprintf(unit, sizeof unit, "%.*s", (int)MIN(length, sizeof unit), word);
    /* A capital M is a month in some tools and a minute in others. */
    for (size_t i = 0; i < ARRAY_SIZE(units) && strcmp(unit, "M") != 0; i++)
        if (mentions_name(units[i].spellings, unit))
            return units[i].length;
    return 0;
}

bool read_duration(const char *text, int64_t *duration)
{
    double sum = 0;
    do {
        size_t digits = strspn(text, "0123456789."), letters = 0;
        char *end;
        double number = strtod(text, &end);
        if (!digits || end != text + digits)
            return false;
        text = end + strspn(end, " ");
        while (isalpha((uint8_t)text[letters]))
            letters++;
        int64_t unit = unit_length(text, letters);
        sum += number * (double)unit;
        if (!unit || sum > LONGEST_DURATION)
            return false;
        text += letters + strspn(text + letters, " ");
    } while (*text);
    *duration = (int64_t)sum;
    return true;
}

/* Moves past the text if it fits the format. */
static bool take(const char **text, const char *format, struct tm *parts)
{
    struct tm read = *parts;
    const char *end = strptime(*text, format, &read);
    if (end) {
        *text = end;
        *parts = read;
    }
    return end;
}

static bool take_date(const char **text, struct tm *parts)
{
    if (take(text, "today", parts))
        return true;
    if (take(text, "yesterday", parts)) {
        parts->tm_mday--;
        return true;
    }
    if (!take(text, "%Y-%m-%d", parts))
        return false;
    /* The 31st of February would otherwise be a day in March. */
    struct tm checked = *parts;
    if (timegm(&checked) < 0 || checked.tm_mday != parts->tm_mday)
        *text = "?";
    return true;
}

static int64_t take_fraction(const char **text)
{
    int64_t fraction = 0, place = WALL_SECOND;
    if (**text == '.' && isdigit((uint8_t)(*text)[1]))
        while (isdigit((uint8_t) * ++*text))
            fraction += (**text - '0') * (place /= 10);
    return fraction;
}

static int64_t convert(struct tm parts, const struct tm *zone)
{
    parts.tm_isdst = -1;
    return (zone ? timegm(&parts) - zone->tm_gmtoff : mktime(&parts)) * WALL_SECOND;
}

static bool read_calendar_time(const char *text, int64_t now, int64_t *time)
{
    struct tm parts, zone = {0};
    localtime_r(&(time_t){now / WALL_SECOND}, &parts);
    parts.tm_hour = parts.tm_min = parts.tm_sec = 0;
    bool has_date = take_date(&text, &parts);
    text += has_date && *text == 'T';
    bool has_seconds = take(&text, " %H:%M:%S", &parts);
    bool has_clock = has_seconds || take(&text, " %H:%M", &parts);
    int64_t fraction = has_seconds ? take_fraction(&text) : 0;
    bool has_zone = take(&text, " %z", &zone) || take(&text, " UTC", &zone);
    if (*text || !(has_date || has_clock))
        return false;
    /* In another zone it may be tomorrow already. */
    parts.tm_mday += !has_date;
    while ((*time = convert(parts, has_zone ? &zone : NULL) + fraction) > now && !has_date)
        parts.tm_mday--;
    return true;
}

int parse_time(const char *text, const char *what, int64_t now, int64_t *time, struct error *error)
{
    char copy[64], *word = copy;
    snprintf(copy, sizeof copy, "%s", strlen(text) < sizeof copy ? text : "");
    word = text_trim(word);
    size_t length = strlen(word);
    if (length > strlen(" ago") && strcmp(word + length - strlen(" ago"), " ago") == 0)
        word[length - strlen(" ago")] = '\0';
    int64_t duration = 0;
    if (strcmp(word, "now") == 0 || read_duration(word + (*word == '-'), &duration))
        *time = now - duration / MICROSECOND;
    else if (!read_calendar_time(word, now, time))
        return error_set(error, EINVAL,
                         "%s takes a time such as 30min, 2h, 7d, 03:12, yesterday or "
                         "\"2027-01-04 03:12\", not \"%s\"",
                         what, text);
    return 0;
}

int64_t wall_time(struct timespec time)
{
    return time.tv_sec * WALL_SECOND + time.tv_nsec / MICROSECOND;
}

int64_t wall_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return wall_time(now);
}

struct name wall_text(int64_t time)
{
    struct name name = {"?"};
    struct tm parts;
    if (localtime_r(&(time_t){time / WALL_SECOND}, &parts))
        strftime(name.text, sizeof name.text, "%F %T", &parts);
    return name;
}

struct name wall_age_text(int64_t time)
{
    return duration_text(MAX(wall_now() - time, 0) * MICROSECOND);
}

json_t *json_wall_time(int64_t time)
{
    return json_time((struct timespec){time / WALL_SECOND, time % WALL_SECOND * MICROSECOND});
}
