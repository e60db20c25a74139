#include "core/control/host_list.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#define SEPARATORS ", \t\r\n"

enum { MOST_QUOTED = 80 };

/* One item of the list, such as gpu[001-064]. */
struct pattern {
    const char *start, *end;
    struct host_name name; /* as far as it has been made */
    host_list *list;
    struct error *error;
};

struct range {
    unsigned long first, last;
    int width;
};

static int refuse(const struct pattern *pattern, const char *why)
{
    int length = (int)MIN(pattern->end - pattern->start, MOST_QUOTED);
    return error_set(pattern->error, EINVAL, "\"%.*s\" is not a list of hosts: %s", length,
                     pattern->start, why);
}

/* Returns how many digits it read, or 0 if there are none or too many. */
static int read_number(const char **text, unsigned long *number)
{
    size_t digits = strspn(*text, "0123456789");
    *number = strtoul(*text, NULL, 10);
    *text += digits;
    return digits <= MAX_RANGE_DIGITS ? (int)digits : 0;
}

static bool read_range(const char **text, struct range *range)
{
    *text += **text == ' ';
    range->width = read_number(text, &range->first);
    range->last = range->first;
    if (**text == '-' && (++*text, !read_number(text, &range->last)))
        return false;
    return range->width && range->first <= range->last && (**text == ',' || **text == ']');
}

static int add_name(struct pattern *pattern)
{
    if (pattern->list->count == MOST_LISTED_HOSTS)
        return error_set(pattern->error, E2BIG, "a list may name at most %d hosts",
                         MOST_LISTED_HOSTS);
    VECTOR_PUSH(pattern->list, pattern->name);
    return 0;
}

/* Each level adds to the name, so the limit on its length also bounds the recursion. */
static int expand(struct pattern *pattern, const char *rest, size_t length)
{
    size_t plain = strcspn(rest, "[]" SEPARATORS);
    if (length + plain + (rest[plain] == '[') > DESCRIPTION_SIZE)
        return refuse(pattern, "a name is longer than an adapter's description can be");
    memcpy(pattern->name.text + length, rest, plain);
    pattern->name.text[length += plain] = '\0';
    rest += plain;
    if (rest == pattern->end)
        return add_name(pattern);
    const char *close = strchr(rest, ']');
    if (*rest != '[' || !close)
        return refuse(pattern, "its brackets do not match");
    for (struct range range; rest++ < close;) {
        if (!read_range(&rest, &range))
            return refuse(pattern, "brackets hold numbers and rising ranges, as in [1,5-8]");
        for (unsigned long number = range.first; number <= range.last; number++) {
            int digits = snprintf(pattern->name.text + length, sizeof pattern->name.text - length,
                                  "%0*lu", range.width, number);
            int code = expand(pattern, close + 1, length + digits);
            if (code)
                return code;
        }
    }
    return 0;
}

static const char *find_end(const char *text)
{
    for (bool is_inside = false; *text && (is_inside || !strchr(SEPARATORS, *text)); text++)
        is_inside = *text == '[' || (is_inside && *text != ']');
    return text;
}

int host_list_expand(const char *text, host_list *list, struct error *error)
{
    while (*(text += strspn(text, SEPARATORS))) {
        struct pattern pattern = {text, find_end(text), .list = list, .error = error};
        int code = expand(&pattern, text, 0);
        if (code)
            return code;
        text = pattern.end;
    }
    return 0;
}
