#include "core/sweep/key_ring.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/text.h"

/* After the header, each line is a key, the oldest first, or a port GUID and its replaced key. */
#define HEADER "weft-mkeys 1"

static unsigned position_of(const struct key_ring *ring, uint64_t key)
{
    unsigned at = 0;
    while (at < ring->past_count && ring->past[at] != key)
        at++;
    return at;
}

bool key_ring_remembers(const struct key_ring *ring, uint64_t key)
{
    return position_of(ring, key) < ring->past_count;
}

void key_ring_remember(struct key_ring *ring, uint64_t key)
{
    if (!key)
        return;
    unsigned at = position_of(ring, key);
    if (at == ring->past_count && at < MAX_PAST_KEYS)
        ring->past_count++;
    memmove(ring->past + 1, ring->past, MIN(at, MAX_PAST_KEYS - 1) * sizeof key);
    ring->past[0] = key;
}

static bool take_line(struct key_ring *ring, char *line)
{
    uint64_t first, key;
    if (!text_number(strsep(&line, " \t"), UINT64_MAX, &first) || !first ||
        (line && !text_number(text_trim(line), UINT64_MAX, &key)))
        return false;
    if (line)
        guid_table_put(&ring->replaced, first, key);
    else
        key_ring_remember(ring, first);
    return true;
}

static void read_own_file(struct key_ring *ring, const char *folder)
{
    char *path = xasprintf("%s/" PAST_KEYS, folder), *text = NULL;
    struct error error;
    int code = file_read_text(path, &text, &error);
    struct lines lines = {.path = path, .rest = text};
    char *line = lines_next(&lines);
    if (!code && (!line || strcmp(line, HEADER) != 0))
        code = lines_error(&lines, &error, "damaged, or from a later Weft");
    else
        while ((line = lines_next(&lines)))
            if (*line && !take_line(ring, line) && !code)
                code = lines_error(&lines, &error, "damaged, so only the good lines are used");
    if (code && code != ENOENT)
        state_file_keep_aside(path, error.text);
    free(text);
    free(path);
}

struct key_ring key_ring_read(const char *folder)
{
    struct key_ring ring = {.by_port = guid2mkey_read(folder)};
    uint64_t guid, key;
    for (size_t cursor = 0; guid_table_next(ring.by_port, &cursor, &guid, &key);)
        key_ring_remember(&ring, key);
    if (folder)
        read_own_file(&ring, folder);
    return ring;
}

static void print_own_file(FILE *out, const void *context)
{
    const struct key_ring *ring = context;
    fputs(HEADER "\n", out);
    for (unsigned i = ring->past_count; i--;)
        fprintf(out, "0x%016" PRIx64 "\n", ring->past[i]);
    uint64_t guid, key;
    for (size_t cursor = 0; guid_table_next(ring->replaced, &cursor, &guid, &key);)
        fprintf(out, "0x%016" PRIx64 " 0x%016" PRIx64 "\n", guid, key);
}

int key_ring_write(const struct key_ring *ring, const char *folder, struct error *error)
{
    int code = state_file_print(folder, PAST_KEYS, print_own_file, ring, error);
    return code ? code : guid2mkey_write(folder, ring->by_port, error);
}

struct key_ring key_ring_copy(const struct key_ring *ring)
{
    struct key_ring copy = *ring;
    copy.by_port = shared_ref(ring->by_port);
    copy.replaced = shared_ref(ring->replaced);
    return copy;
}

void key_ring_destroy(struct key_ring *ring)
{
    shared_unref(ring->by_port);
    shared_unref(ring->replaced);
}
