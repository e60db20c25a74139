#include "core/control/metrics_file.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "core/base/file.h"
#include "core/base/log.h"
#include "core/base/thread.h"
#include "core/control/metrics.h"
#include "core/control/state.h"
#include "core/control/ticker.h"
#include "core/control/watch/watch.h"
#include "core/policy/policy.h"

#define INTERVAL (15 * SECOND)
/* With so many links their series take megabytes, and the file is written less often. */
#define LARGE_INTERVAL (60 * SECOND)
enum { MANY_LINKS = 4096 };

struct metrics_file {
    struct control *control;
    char *path;
    struct ticker *ticker;
    bool has_failed, has_links;
    int64_t due_at;
    pid_t remover; /* or 0 */
    int lifeline;  /* the remover acts when this is closed */
};

static void print_metrics(FILE *out, const void *context)
{
    const struct metrics_file *file = context;
    metrics_write(file->control, file->has_links ? METRICS_OF_LINKS : 0, out);
}

static void write_file(void *context)
{
    struct metrics_file *file = context;
    if (clock_now() < file->due_at)
        return;
    const struct map *map = map_hold(sm_maps(file->control->settings.sm));
    file->has_links = map && map->routes && map->policy->options.metrics_links;
    if (file->has_links && map_count(map).links > MANY_LINKS)
        file->due_at = clock_now() + LARGE_INTERVAL;
    shared_unref(map);
    watch_catch_up(file->control->watch);
    struct error error;
    thread_busy("writing the metrics file");
    bool failed = file_replace(file->path, 0644, print_metrics, file, &error);
    thread_idle();
    if (failed && !file->has_failed)
        log_warning("%s", error.text);
    file->has_failed = failed;
}

/*
 * A file that stayed would go on saying that the subnet is up, and a process that is killed can
 * remove nothing. So a shell waits for the end of a pipe that only this process holds. It must not
 * inherit the port's descriptors, which would keep IsSM set. Returns 0 or an errno.
 */
static int start_remover(struct metrics_file *file)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    const char *words[] = {"sh", "-c", "trap '' HUP INT TERM; read -r line; exec rm -f -- \"$0\"",
                           file->path, NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDOUT_FILENO);
    int code = posix_spawn(&file->remover, "/bin/sh", &actions, NULL, (char *const *)words,
                           (char *const[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    close(ends[0]);
    file->lifeline = ends[1];
    return code;
}

struct metrics_file *metrics_file_start(struct control *control, const char *path)
{
    struct metrics_file *file = NEW(struct metrics_file);
    *file = (struct metrics_file){control, xstrdup(path), .lifeline = -1};
    int code = start_remover(file);
    if (code)
        log_warning("%s will stay if weftsm is killed: /bin/sh: %s", path, strerror(code));
    file->ticker = ticker_start("metrics", INTERVAL, write_file, file);
    return file;
}

void metrics_file_stop(struct metrics_file *file)
{
    if (!file)
        return;
    ticker_stop(file->ticker);
    unlink(file->path);
    close(file->lifeline);
    if (file->remover)
        waitpid(file->remover, NULL, 0);
    free(file->path);
    free(file);
}
