#include "core/fabric/scan.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/text.h"
#include "core/fabric/formats.h"

/* Between tokens, what is not ASCII is some kind of space. Logs spell out tabs and returns. */
static size_t blank_length(const char *text)
{
    static const char *const spelt[] = {"^I", "^M", "\\t", "\\r", "#011", "#015"};
    if (*text && !isgraph((unsigned char)*text))
        return 1;
    for (size_t i = 0; (*text == '^' || *text == '\\' || *text == '#') && i < ARRAY_SIZE(spelt);
         i++)
        if (text_starts_with(text, spelt[i]))
            return strlen(spelt[i]);
    return 0;
}

static char *skip_blanks(char *text)
{
    for (size_t length; (length = blank_length(text));)
        text += length;
    return text;
}

bool scan_end_of_line(char **cursor)
{
    *cursor = skip_blanks(*cursor);
    return !**cursor;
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

bool scan_width(char **cursor, struct link_rate *rate)
{
    char *start = *cursor;
    uint64_t lanes;
    if (!scan_decimal(&start, &lanes) || lanes > UINT8_MAX || !width_bit(lanes) ||
        !scan_text(&start, "x"))
        return false;
    rate->lanes = lanes;
    *cursor = start;
    return true;
}

bool scan_rate(char **cursor, struct link_rate *rate)
{
    char *start = *cursor;
    struct link_rate found;
    if (!scan_width(&start, &found))
        return false;
    for (found.speed = 0; found.speed < SPEED_COUNT; found.speed++) {
        char *end = start;
        if (scan_text(&end, speed_name(found.speed)) && !isalnum((unsigned char)*end)) {
            *rate = found;
            *cursor = end;
            return true;
        }
    }
    return false;
}

bool scan_lane_speed(char **cursor, struct link_rate *rate)
{
    if (scan_text(cursor, "FDR10")) {
        rate->speed = SPEED_FDR10;
        return true;
    }
    /* Tools give the signalling rate or the nominal one, which is up to a tenth less. */
    char *end;
    double mbps = 1000 * strtod(skip_blanks(*cursor), &end);
    for (unsigned speed = 0; speed < SPEED_COUNT; speed++) {
        double nominal = link_rate_mbps((struct link_rate){4, speed}) / 4.0;
        if (mbps >= nominal && mbps < nominal * 1.1) {
            rate->speed = speed;
            *cursor = end;
            return true;
        }
    }
    return false;
}

bool scan_node_type(char **cursor, enum node_type *type)
{
    for (enum node_type candidate = NODE_CA; candidate <= NODE_ROUTER; candidate++)
        if (scan_text(cursor, node_spellings[candidate].in_port_list)) {
            *type = candidate;
            return true;
        }
    return false;
}
