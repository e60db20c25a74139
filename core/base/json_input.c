#include "core/base/json_input.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "core/base/file.h"

size_t json_count_values(const char *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i < size; i++)
        count += bytes[i] == ',' || bytes[i] == '[' || bytes[i] == '{';
    return count;
}

int json_read_file(const char *path, size_t size_limit, size_t value_limit, json_t **value,
                   struct error *error)
{
    char *text;
    int code = file_read_limited(strcmp(path, "-") ? path : "/dev/stdin", size_limit, &text, error);
    if (code)
        return code;
    json_error_t fault;
    if (json_count_values(text, strlen(text)) > value_limit)
        code = error_set(error, EFBIG, "%s: more than the limit of %zu values", path, value_limit);
    else if (!(*value = json_loads(text, JSON_REJECT_DUPLICATES, &fault)))
        code = error_set(error, EINVAL, "%s:%d: not JSON: %s", path, fault.line, fault.text);
    free(text);
    return code;
}
