/* Times as people type them. What is accepted reads the same once it has been printed. */
#include <stdlib.h>
#include <string.h>

#include "core/control/times.h"
#include "test/support/fuzz.h"

unsigned fuzz_brief_runs = 2000;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const int64_t now = 1800000000 * WALL_SECOND;
    char *text = strndup((const char *)data, size);
    int64_t time, again;
    if (!parse_time(text, "it", now, &time, NULL) && time > WALL_DAY && time < 2 * now) {
        json_t *printed = json_wall_time(time);
        if (parse_time(json_string_value(printed), "it", now, &again, NULL) ||
            again != time / 1000 * 1000)
            abort();
        json_decref(printed);
    }
    free(text);
    return 0;
}
