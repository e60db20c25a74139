#include "core/fabric/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static char *skip_blanks(char *text)
{
    while (*text == ' ' || *text == '\t')
        text++;
    return text;
}

bool scan_text(char **cursor, const char *text)
{
    char *start = skip_blanks(*cursor);
    size_t length = strlen(text);
    if (strncasecmp(start, text, length) != 0)
        return false;
    *cursor = start + length;
    return true;
}

static bool scan_number(char **cursor, int base, uint64_t *number)
{
    char *start = skip_blanks(*cursor), *end;
    if (!isxdigit((unsigned char)*start))
        return false;
    errno = 0;
    uint64_t value = strtoull(start, &end, base);
    if (errno || end == start)
        return false;
    *number = value;
    *cursor = end;
    return true;
}

bool scan_decimal(char **cursor, uint64_t *number)
{
    return scan_number(cursor, 10, number);
}

bool scan_hex(char **cursor, uint64_t *number)
{
    return scan_number(cursor, 16, number);
}

bool scan_quoted(char **cursor, char **text)
{
    char *start = skip_blanks(*cursor);
    char *end = *start == '"' ? strchr(start + 1, '"') : NULL;
    if (!end)
        return false;
    *end = '\0';
    *text = start + 1;
    *cursor = end + 1;
    return true;
}

bool scan_rate(char **cursor, struct link_rate *rate)
{
    char *start = *cursor;
    uint64_t lanes;
    if (!scan_decimal(&start, &lanes) || lanes > UINT8_MAX || !width_bit(lanes) ||
        !scan_text(&start, "x"))
        return false;
    for (unsigned speed = 0; speed < SPEED_COUNT; speed++) {
        char *end = start;
        if (scan_text(&end, speed_name(speed)) && !isalnum((unsigned char)*end)) {
            *rate = (struct link_rate){lanes, speed};
            *cursor = end;
            return true;
        }
    }
    return false;
}
