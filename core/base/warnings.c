#include "core/base/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "core/base/log.h"

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    if (!warnings)
        return;
    char *end = strchr(warnings->text, '\0');
    size_t room = warnings->text + sizeof warnings->text - end;
    va_list arguments;
    va_start(arguments, format);
    size_t length = vsnprintf(end, room, format, arguments);
    va_end(arguments);
    if (length + sizeof "\n" <= room) {
        memcpy(end + length, "\n", sizeof "\n");
    } else {
        *end = '\0';
        warnings->left_out++;
    }
}

void warnings_log(const struct warnings *warnings)
{
    for (const char *line = warnings->text, *end; (end = strchr(line, '\n')); line = end + 1)
        log_warning("%.*s", (int)(end - line), line);
    if (warnings->left_out)
        log_warning("%u more warnings were left out", warnings->left_out);
}
