/* Slurm's lists of hosts. Every name that comes out is a list of just itself. */
#include <string.h>

#include "core/control/host_list.h"
#include "test/support/fuzz.h"

unsigned fuzz_brief_runs = 500;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    host_list list = {0}, again = {0};
    struct error error = {""};
    if ((host_list_expand(text, &list, &error) != 0) != (*error.text != 0) ||
        list.count > MOST_LISTED_HOSTS)
        abort();
    VECTOR_FOR_EACH(name, &list) {
        again.count = 0;
        if (host_list_expand(name->text, &again, NULL) || again.count != 1 ||
            strcmp(again.items->text, name->text) != 0)
            abort();
    }
    VECTOR_FREE(&list);
    VECTOR_FREE(&again);
    free(text);
    return 0;
}
