/* Any text is refused with a message, or restores to registries whose own file reads back. */
#include <assert.h>

#include "sa/keep/database.h"
#include "test/support/fuzz.h"
#include "test/support/served.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct served *served;
    if (!served)
        served = served_new("fattree:4,2", NULL, NULL);
    struct snapshot *snapshot;
    struct error error = {""};
    const char *path = fuzz_file(data, size);
    if (database_read(path, &snapshot, &error)) {
        assert(strstr(error.text, path));
        return 0;
    }
    sa_stop_serving(served->sa);
    shared_unref(served->sa->last_served);
    served->sa->last_served = snapshot;
    sa_start_serving(served->sa);

    char *text;
    FILE *out = open_memstream(&text, &size);
    struct snapshot *kept = snapshot_take(served->sa, DEFAULT_GID_PREFIX);
    database_write(out, kept, served->map);
    fclose(out);
    assert(!database_read(fuzz_file(text, size), &snapshot, &error));
    assert(snapshot->members.count == kept->members.count &&
           snapshot->aliases.count == kept->aliases.count &&
           snapshot->subscribers.count == kept->subscribers.count);
    shared_unref(snapshot);
    shared_unref(kept);
    free(text);
    return 0;
}
