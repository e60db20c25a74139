#include "core/policy/state_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/shared.h"
#include "core/base/state_writer.h"
#include "core/base/text.h"
#include "core/policy/state_files.h"

#define OWNER_FILE "weft-port"

/* When the file was last written, or 0 if it is absent. */
static int64_t written_at(const char *folder, const char *name)
{
    char *path = xasprintf("%s/%s", folder, name);
    int64_t time = file_modified_at(path);
    free(path);
    return time;
}

static uint64_t read_owner(const char *folder)
{
    char *path = xasprintf("%s/" OWNER_FILE, folder), *text = NULL;
    uint64_t guid = 0;
    if (file_read_text(path, &text, NULL) == 0)
        text_guid(text_trim(text), &guid);
    free(text);
    free(path);
    return guid;
}

static FILE *open_owner_file(const char *folder)
{
    folder_make(folder);
    char *path = xasprintf("%s/" OWNER_FILE, folder);
    int descriptor = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    free(path);
    return descriptor < 0 ? NULL : fdopen(descriptor, "r+");
}

/* In place, since a new file would not bear the lock. */
static int write_owner(const char *folder, const void *guid, struct error *error)
{
    FILE *file = open_owner_file(folder);
    int code = 0;
    if (!file || fprintf(file, "0x%016" PRIx64 "\n", *(const uint64_t *)guid) < 0 || fflush(file) ||
        ftruncate(fileno(file), ftell(file)) || fsync(fileno(file)))
        code =
            error_set(error, errno, "cannot write %s/" OWNER_FILE ": %s", folder, strerror(errno));
    if (file)
        fclose(file);
    return code;
}

/* False only if another SM has the lock: a folder that cannot be written stops no subnet. */
static bool lock(struct state_folder *folder, const char *path)
{
    FILE *file = open_owner_file(path);
    if (file && flock(fileno(file), LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK) {
        fclose(file);
        return false;
    }
    folder->lock = file;
    return true;
}

static bool holds_partitions(const char *folder)
{
    return written_at(folder, PARTITIONS_RECORD) || written_at(folder, PARTITION_EDITS) ||
           written_at(folder, FOUND_PARTITIONS);
}

static bool has_lid_of(const char *folder, uint64_t port_guid)
{
    struct guid_table *lids = port_guid ? guid2lid_read(folder) : NULL;
    bool is_listed = guid_table_find(lids, port_guid, NULL);
    shared_unref(lids);
    return is_listed;
}

/* Weft writes `neighbors` afresh, so that file shows which subnet its other files are about. */
static bool may_take_over(const char *folder, uint64_t owner, uint64_t port_guid)
{
    bool is_wefts = holds_partitions(folder) || written_at(folder, SA_DATABASE) ||
                    written_at(folder, PAST_KEYS) || has_lid_of(folder, owner);
    if (!is_wefts)
        return true;
    neighbor_list links = neighbors_read(folder);
    bool is_same_subnet = !owner && !links.count;
    VECTOR_FOR_EACH(link, &links)
        is_same_subnet |= link->guid == port_guid;
    VECTOR_FREE(&links);
    return is_same_subnet;
}

/* Whether OpenSM's files in cache_dir are newer than the port's own, and not just the owner's. */
static bool has_changed(const char *cache_dir, const char *own, uint64_t owner, uint64_t port_guid)
{
    int64_t own_time = written_at(own, "guid2lid");
    if (written_at(cache_dir, "guid2lid") <= own_time)
        return false;
    if (owner && !has_lid_of(cache_dir, owner))
        return true;
    return has_lid_of(cache_dir, port_guid) && (!own_time || !owner);
}

static void copy_opensm_files(const char *cache_dir, const char *own)
{
    static const char *const names[] = {"guid2mkey", "neighbors", "guid2lid"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char *path = xasprintf("%s/%s", cache_dir, names[i]), *text = NULL;
        struct error error;
        int code = file_read_text(path, &text, &error);
        if (code != ENOENT && (code || state_file_write(own, names[i], text, &error)))
            log_warning("%s", error.text);
        free(text);
        free(path);
    }
}

static void announce_new_folder(const char *cache_dir, const char *own, uint64_t port_guid)
{
    if (holds_partitions(cache_dir))
        log_warning("the partitions recorded in %s are another port's, so this one starts afresh "
                    "in %s; if it replaces that port, write 0x%016" PRIx64 " in %s/" OWNER_FILE
                    " and restart",
                    cache_dir, own, port_guid, cache_dir);
}

int state_folder_open(struct state_folder *folder, const char *cache_dir, uint64_t port_guid,
                      bool read_only, struct error *error)
{
    *folder = (struct state_folder){0};
    if (!cache_dir)
        return 0;
    char *own = xasprintf("%s/" PORT_FOLDER_PREFIX "0x%016" PRIx64, cache_dir, port_guid);
    uint64_t owner = read_owner(cache_dir);
    bool had_own = access(own, F_OK) == 0;
    bool takes_over = owner != port_guid && !had_own &&
                      may_take_over(cache_dir, owner, port_guid) &&
                      (read_only || lock(folder, cache_dir));
    bool is_inside = owner != port_guid && !takes_over;
    folder->path = xstrdup(is_inside ? own : cache_dir);
    free(own);
    if (read_only)
        return 0;
    if (!takes_over && !lock(folder, folder->path))
        return error_set(error, EBUSY,
                         "another SM is running on port 0x%016" PRIx64 " with the state folder %s",
                         port_guid, folder->path);
    if (is_inside && has_changed(cache_dir, folder->path, owner, port_guid))
        copy_opensm_files(cache_dir, folder->path);
    if (is_inside && !had_own)
        announce_new_folder(cache_dir, folder->path, port_guid);
    log_info("the state folder is %s", folder->path);
    if (read_owner(folder->path) == port_guid)
        return 0;

    folder->owner_writer = state_writer_new(
        &(struct state_writer_settings){folder->path, OWNER_FILE, .write = write_owner});
    uint64_t *guid = shared_new(sizeof *guid, NULL);
    *guid = port_guid;
    state_writer_save(folder->owner_writer, guid);
    shared_unref(guid);
    return 0;
}

void state_folder_close(struct state_folder *folder)
{
    state_writer_free(folder->owner_writer);
    if (folder->lock)
        fclose(folder->lock);
    free(folder->path);
}
