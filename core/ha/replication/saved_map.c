#include "core/ha/replication/saved_map.h"

#include <errno.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/log.h"
#include "core/ha/replication/parts.h"
#include "core/policy/state_files.h"

#define FILE_NAME "map"
/* A restart reads the fabric again in any case, so the file need not be the very latest. */
#define SAVE_DELAY (5 * SECOND)

enum { SEQUENCE = 1 };

static void print_frame(FILE *out, const void *context)
{
    const byte_list *frame = context;
    fwrite(frame->items, 1, frame->count, out);
}

static int write_map(const char *folder, const void *map, struct error *error)
{
    byte_list frame = part_encode(PART_MAP, &(struct part_version){0},
                                  &(struct part_version){SEQUENCE, map, NULL});
    int code = state_file_print(folder, FILE_NAME, print_frame, &frame, error);
    VECTOR_FREE(&frame);
    return code;
}

struct state_writer *saved_map_writer(const struct policy *policy)
{
    const struct options *options = &policy->options;
    return state_writer_new(&(struct state_writer_settings){
        .folder = options->dry_run || options->once ? NULL : options->cache_dir,
        .name = FILE_NAME,
        .write = write_map,
        .delay = SAVE_DELAY});
}

static int read_map(FILE *in, const struct policy *policy, struct part_version *map,
                    struct error *error)
{
    /* Only the pages that the file fills are ever touched. */
    uint8_t *frame = xmalloc(MAX_FRAME_SIZE);
    size_t size = fread(frame, 1, MAX_FRAME_SIZE, in);
    struct decoding decoding = {PART_MAP, &(struct part_version){0}, SEQUENCE, policy, 0};
    int code = ferror(in) ? error_set(error, errno, "%s", strerror(errno))
                          : part_decode(&decoding, frame, size, map, error);
    free(frame);
    return code;
}

const struct map *saved_map_read(const struct policy *policy)
{
    if (!policy->options.cache_dir)
        return NULL;
    char *path = xasprintf("%s/" FILE_NAME, policy->options.cache_dir);
    struct part_version map = {0};
    struct error error;
    FILE *in = fopen(path, "re");
    int code =
        in ? read_map(in, policy, &map, &error) : error_set(&error, errno, "%s", strerror(errno));
    if (code && code != ENOENT)
        log_warning("%s is not used, and the fabric is discovered afresh: %s", path, error.text);
    if (in)
        fclose(in);
    free(path);
    return map.content;
}
