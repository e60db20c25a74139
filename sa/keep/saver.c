#include "sa/keep/saver.h"

#include <errno.h>
#include <sys/param.h>

#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/state_writer.h"
#include "core/base/thread.h"
#include "core/policy/state_files.h"
#include "sa/keep/database.h"

#define DUMP_FILE "opensm-sa.dump"
#define SAVE_INTERVAL (500 * MILLISECOND)

/* Saving takes at most one part in this many of the thread's time. */
enum { REST_FACTOR = 10 };

struct saver {
    struct sa *sa;
    struct thread *thread;
    struct wakeup stop;
    uint64_t saved_changes;
    struct state_writer *writer;
};

static struct snapshot *load(const char *path, bool is_own)
{
    struct snapshot *snapshot = NULL;
    struct error error;
    int code = path ? database_read(path, &snapshot, &error) : ENOENT;
    if (!code)
        log_info("restoring the SA database from %s", path);
    else if (code != ENOENT && is_own)
        state_file_keep_aside(path, error.text);
    else if (path && (code != ENOENT || !is_own))
        log_warning("%s; the SA database is not restored from it", error.text);
    return snapshot;
}

struct snapshot *saver_load(const struct options *options)
{
    char *own = options->cache_dir ? xasprintf("%s/" SA_DATABASE, options->cache_dir) : NULL;
    struct snapshot *snapshot = NULL;
    if (file_modified_at(options->sa_db_file) >= file_modified_at(own))
        snapshot = load(options->sa_db_file, false);
    if (!snapshot)
        snapshot = load(own, true);
    free(own);
    return snapshot;
}

/* A shared block. */
struct content {
    struct snapshot *snapshot;
    const struct map *map;
};

static void release_content(void *block)
{
    struct content *content = block;
    shared_unref(content->snapshot);
    shared_unref(content->map);
}

static void print_content(FILE *out, const void *context)
{
    const struct content *content = context;
    database_write(out, content->snapshot, content->map);
}

static const char *dump_folder(const struct options *options)
{
    return options->sa_db_dump ? options->dump_files_dir : NULL;
}

/* A reload can change where the dump goes, so the folders are those of the content's policy. */
static int write_content(const char *folder, const void *block, struct error *error)
{
    (void)folder;
    const struct content *content = block;
    const struct options *options = &content->map->policy->options;
    int dump_code =
        state_file_print(dump_folder(options), DUMP_FILE, print_content, content, error);
    int code = state_file_print(options->cache_dir, SA_DATABASE, print_content, content, error);
    return code ? code : dump_code;
}

static void save(struct saver *saver, const struct map *map)
{
    const struct sa *sa = saver->sa;
    const struct options *options = &map->policy->options;
    const char *folder = options->cache_dir ? options->cache_dir : dump_folder(options);
    if (!saver->writer)
        saver->writer = state_writer_new(
            &(struct state_writer_settings){folder, SA_DATABASE, .write = write_content});
    /* Between terms the registries are empty, and must not replace the file. */
    unsigned term = sa->terms_ended;
    if (!folder || !sa->serving)
        return;
    struct content *content = shared_new(sizeof *content, release_content);
    *content = (struct content){snapshot_take(sa, options->subnet_prefix), shared_ref(map)};
    uint64_t version = sa->terms_ended == term ? state_writer_save(saver->writer, content) : 0;
    shared_unref(content);
    state_writer_wait(saver->writer, version, NEVER, NULL);
}

static void save_changes(struct saver *saver)
{
    uint64_t changes = sa_changes(saver->sa);
    const struct map *map = changes != saver->saved_changes ? map_hold(saver->sa->maps) : NULL;
    if (!map)
        return;
    save(saver, map);
    saver->saved_changes = changes;
    shared_unref(map);
}

static void run(void *context)
{
    struct saver *saver = context;
    int64_t rest = SAVE_INTERVAL;
    for (bool stopping = false; !stopping;) {
        stopping = wakeup_wait(&saver->stop, clock_now() + rest);
        int64_t began = clock_now();
        save_changes(saver);
        rest = MIN(MAX(SAVE_INTERVAL, (clock_now() - began) * REST_FACTOR), 10 * SECOND);
    }
}

struct saver *saver_start(struct sa *sa)
{
    struct saver *saver = NEW(struct saver);
    saver->sa = sa;
    wakeup_init(&saver->stop);
    saver->thread = thread_start("sa-saver", run, saver);
    return saver;
}

void saver_stop(struct saver *saver)
{
    if (!saver)
        return;
    wakeup_signal(&saver->stop);
    thread_join(saver->thread);
    state_writer_free(saver->writer);
    wakeup_destroy(&saver->stop);
    free(saver);
}
