#include "core/fabric/terminal.h"

#include <ctype.h>
#include <string.h>
#include <sys/param.h>

enum { NARROWEST_TERMINAL = 60, TAB_STOP = 8 };

/* The sequences are those of ECMA-48: CSI, OSC, and the choice of a character set. */
void terminal_remove_escapes(char *text)
{
    char *out = strchrnul(text, '\033');
    for (const char *in = out; *in;) {
        if (in[0] == '\033' && in[1] == '[') {
            in += 2 + strspn(in + 2, "0123456789;?");
            if (*in && strchr("CGI", *in))
                *out++ = ' ';
            in += isalpha((unsigned char)*in) != 0;
        } else if (in[0] == '\033' && in[1] == ']') {
            in += 2 + strcspn(in + 2, "\a\033\n");
            in += *in == '\a' ? 1 : strncmp(in, "\033\\", 2) == 0 ? 2 : 0;
        } else if (in[0] == '\033' && in[1] == '(' && isalnum((unsigned char)in[2])) {
            in += 3;
        } else {
            *out++ = *in++;
        }
    }
    *out = '\0';
}

static size_t columns_of(const char *line, size_t length)
{
    size_t columns = 0;
    for (size_t i = 0; i < length; i++)
        columns += line[i] == '\t' ? TAB_STOP - columns % TAB_STOP : 1;
    return columns;
}

static size_t widest_line(const char *text)
{
    size_t width = 0;
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        width = MAX(width, columns_of(text, length));
    }
    return width;
}

/* The joined line is followed by as many line ends as it had, so that line numbers hold. */
void terminal_unwrap(char *text, cut_line_test *is_cut)
{
    size_t width = widest_line(text);
    for (char *line = text, *end; width >= NARROWEST_TERMINAL && (end = strchr(line, '\n'));) {
        /* A copy from the screen lacks the blank that a piece ended in. */
        size_t piece = columns_of(line, end - line);
        char *next = end + 1;
        for (unsigned joins = 0; joins < 3 && piece + 1 >= width && is_cut(line, end, next);
             joins++) {
            size_t length = strcspn(next, "\n");
            size_t columns = columns_of(next, length);
            if (piece < width)
                *end++ = ' ';
            memmove(end, next, length);
            end += length;
            next += length;
            memset(end, '\n', next - end);
            next += *next != '\0';
            piece = columns;
        }
        line = next;
    }
}
