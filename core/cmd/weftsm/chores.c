/* Slow work that follows a signal or a sweep, kept off the threads that serve the subnet. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "core/base/journal.h"
#include "core/base/state_writer.h"
#include "core/base/thread.h"
#include "core/cmd/weftsm/daemon.h"
#include "core/control/dump.h"
#include "core/control/route_dumps.h"

/* After a reload the record is on disk, or status says that it is not. */
#define RECORD_PATIENCE (5 * SECOND)

int chores_reload(void *context, struct error *error)
{
    struct daemon *daemon = context;
    pthread_mutex_lock(&daemon->reload_lock);
    const struct policy *policy = policy_reload(daemon->policy, error);
    int code = EINVAL;
    if (policy) {
        if (policy->options.log_flags != daemon->policy->options.log_flags)
            log_set_levels(policy->options.log_flags);
        shared_unref(daemon->policy);
        daemon->policy = policy;
        policy_log_warnings(policy);
        uint64_t version = state_writer_save(daemon->record, policy);
        code = sm_order(daemon->sm, &(struct sm_order){ORDER_RELOAD, .policy = policy}, error);
        state_writer_wait(daemon->record, version, clock_now() + RECORD_PATIENCE, NULL);
    } else {
        journal_add(LEVEL_ERROR, "reload-refused", 0, 0, "%s; the configuration in force stays",
                    error->text);
    }
    pthread_mutex_unlock(&daemon->reload_lock);
    return code;
}

static int write_route_dumps(struct daemon *daemon, const struct map *map, struct error *error)
{
    const struct options *options = &map->policy->options;
    if (!log_enabled(LEVEL_ROUTING) || !options->dump_files_dir || !map->routes)
        return 0;
    int code = route_dumps_write(map, options->dump_files_dir, map->routes != daemon->dumped_routes,
                                 error);
    shared_unref(daemon->dumped_routes);
    daemon->dumped_routes = code ? NULL : shared_ref(map->routes);
    return code;
}

static int write_dumps(struct daemon *daemon, struct error *error)
{
    const struct map *map = map_hold(sm_maps(daemon->sm));
    int code = 0;
    if (map && map->generation != daemon->dumped_generation) {
        daemon->dumped_generation = map->generation;
        thread_busy("writing dump files");
        if (map->policy->options.dump_json)
            code = dump_to_file(&(struct dump){map, .drains = sm_store(daemon->sm)},
                                map->policy->options.dump_json, error);
        if (!code)
            code = write_route_dumps(daemon, map, error);
    }
    shared_unref(map);
    return code;
}

static void follow_status(struct daemon *daemon)
{
    const struct options *options = &daemon->start_policy->options;
    struct sm_status status;
    struct error error;
    sm_read_status(daemon->sm, &status);
    if (!status.has_tried)
        return;
    heap_follow(daemon, status.state);
    int code = write_dumps(daemon, &error);
    if (!options->once) {
        if (code)
            log_error("%s", error.text);
        return;
    }
    if (daemon->has_ended)
        return;
    daemon->has_ended = true;
    if (!status.subnet_up)
        error_set(&daemon->outcome, EAGAIN, "the subnet did not come up: %s", status.obstacle);
    else
        daemon->outcome = code ? error : (struct error){0};
    kill(getpid(), SIGTERM);
}

static void run_chores(void *context)
{
    struct daemon *daemon = context;
    while (!daemon->stopping) {
        if (atomic_exchange(&daemon->hangup, false)) {
            struct error error;
            chores_reload(daemon, &error);
            sm_order(daemon->sm, &(struct sm_order){.kind = ORDER_SWEEP}, &error);
        }
        follow_status(daemon);
        thread_idle();
        wakeup_wait(&daemon->wakeup, NEVER);
    }
}

static void ring(void *wakeup)
{
    wakeup_signal(wakeup);
}

void chores_start(struct daemon *daemon)
{
    if (daemon->start_policy->options.once)
        error_set(&daemon->outcome, EINTR, "stopped before the subnet came up");
    daemon->chores = thread_start("chores", run_chores, daemon);
    sm_watch(daemon->sm, ring, &daemon->wakeup);
}

void chores_stop(struct daemon *daemon)
{
    daemon->stopping = true;
    wakeup_signal(&daemon->wakeup);
    thread_join(daemon->chores);
    shared_unref(daemon->dumped_routes);
}
