#include "core/base/text.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"

char *text_trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    char *end = text + strlen(text);
    while (end > text && isspace((unsigned char)end[-1]))
        *--end = '\0';
    return text;
}

char *text_cut(char **rest, const char *separators)
{
    return *rest ? text_trim(strsep(rest, separators)) : NULL;
}

bool text_starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

uint64_t text_hash(const char *text)
{
    uint64_t hash = 0;
    while (*text)
        hash = hash * 1000003 + (uint8_t)*text++;
    return hash64(hash) | 1;
}

bool text_number(const char *text, uint64_t limit, uint64_t *number)
{
    if (!isdigit((unsigned char)*text))
        return false;
    char *end;
    errno = 0;
    uint64_t value = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || *end || value > limit)
        return false;
    *number = value;
    return true;
}

static bool read_digit_groups(const char *text, size_t group_size, uint64_t *guid)
{
    enum { GUID_DIGITS = 16 };
    char digits[GUID_DIGITS + 1] = "";
    for (size_t at = 0; at < GUID_DIGITS; at += group_size, text += group_size + 1) {
        if (strspn(text, "0123456789abcdefABCDEF") != group_size ||
            text[group_size] != (at + group_size < GUID_DIGITS ? ':' : '\0'))
            return false;
        memcpy(digits + at, text, group_size);
    }
    *guid = strtoull(digits, NULL, 16);
    return true;
}

bool text_guid(const char *text, uint64_t *guid)
{
    return read_digit_groups(text, 16, guid) || read_digit_groups(text, 4, guid) ||
           read_digit_groups(text, 2, guid) || text_number(text, UINT64_MAX, guid);
}

bool text_percent(const char *text, double *percent)
{
    char *end;
    double value = strtod(text, &end);
    if (end == text || end[*end == '%'] || !(value >= 0 && value <= 100))
        return false;
    *percent = value;
    return true;
}

static bool is_printable(uint32_t code)
{
    bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
    bool reorders_or_breaks =
        (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return !control && !reorders_or_breaks && !surrogate && code <= 0x10ffff;
}

/* The length of the printable UTF-8 character at `in`, or 0. */
static size_t printable_length(const uint8_t *in, size_t available)
{
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (in[0] < 0x80)
        return is_printable(in[0]);
    size_t length = __builtin_clz(~((uint32_t)in[0] << 24));
    if (length < 2 || length > 4 || length > available)
        return 0;
    uint32_t code = in[0] & (0x7f >> length);
    for (size_t i = 1; i < length; i++) {
        if ((in[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (in[i] & 0x3f);
    }
    return code >= lowest[length] && is_printable(code) ? length : 0;
}

void text_sanitize(char *out, const void *bytes, size_t length)
{
    const uint8_t *in = bytes;
    length = strnlen(bytes, length);
    for (size_t at = 0; at < length;) {
        size_t run = printable_length(in + at, length - at);
        if (!run)
            out[at++] = '?';
        for (; run; run--, at++)
            out[at] = (char)in[at];
    }
    out[length] = '\0';
}

enum { SLIP_DISTANCE = 2 };

/* Any distance above `limit` may be given as limit + 1. */
static unsigned edit_distance(const char *a, const char *b, unsigned limit)
{
    enum { LONGEST = 64 };
    unsigned row[LONGEST + 1];
    size_t a_length = strnlen(a, LONGEST), b_length = strnlen(b, LONGEST);
    if (MAX(a_length, b_length) - MIN(a_length, b_length) > limit)
        return limit + 1;
    for (size_t j = 0; j <= b_length; j++)
        row[j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        unsigned diagonal = row[0]++, least = row[0];
        int letter = tolower((unsigned char)a[i - 1]);
        for (size_t j = 1; j <= b_length; j++) {
            unsigned replace = diagonal + (letter != tolower((unsigned char)b[j - 1]));
            diagonal = row[j];
            row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
            least = MIN(least, row[j]);
        }
        if (least > limit)
            return limit + 1;
    }
    return row[b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    unsigned limit = suggestion->best ? suggestion->distance : UINT_MAX;
    unsigned distance = edit_distance(suggestion->word, candidate,
                                      suggestion->only_slips ? MIN(limit, SLIP_DISTANCE) : limit);
    if (!suggestion->best || distance < suggestion->distance) {
        suggestion->best = candidate;
        suggestion->distance = distance;
        suggestion->is_tied = false;
    } else if (distance == suggestion->distance && strcasecmp(candidate, suggestion->best) != 0) {
        suggestion->is_tied = true;
    }
}

/* A word that differs in a digit, as tenant7 does from tenant1, names something else. */
static bool has_same_digits(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strcspn(a, "0123456789");
        b += strcspn(b, "0123456789");
        if (*a != *b || !*a)
            return *a == *b;
    }
}

bool suggestion_is_slip(const struct suggestion *suggestion)
{
    return suggestion->best && !suggestion->is_tied && suggestion->distance <= SLIP_DISTANCE &&
           suggestion->distance * 2 <= strlen(suggestion->word) &&
           has_same_digits(suggestion->word, suggestion->best);
}
