#include "core/control/control.h"

#include <errno.h>
#include <sys/resource.h>

#include "core/base/log.h"
#include "core/control/metrics_file.h"
#include "core/control/order_log.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/pulse.h"
#include "core/control/readings.h"
#include "core/control/server.h"
#include "core/control/state.h"
#include "core/control/view.h"
#include "core/control/watch/watch.h"
#include "core/policy/policy.h"

enum { BULKY_NICENESS = 10 };

static int run_request(struct request *request, struct error *error)
{
    const struct command *command = request->command;
    struct timespec began;
    clock_gettime(CLOCK_REALTIME, &began);
    watch_catch_up(request->control->watch);
    struct view view = view_hold(request->control->settings.sm);
    char *whose = view_describe(&view);
    request->view = &view;
    request->map = shared_ref(view.map);
    /* On Linux this changes only the calling thread, which ends with the request. */
    if (command->flags & IS_BULKY)
        setpriority(PRIO_PROCESS, 0, getpriority(PRIO_PROCESS, 0) + BULKY_NICENESS);
    int code = request->map || !(command->flags & NEEDS_MAP)
                   ? command->run(request, error)
                   : error_set(error, EAGAIN, "%s; see weftctl status",
                               whose ? whose : "the SM has not read the fabric yet");
    if (!code && whose && command->flags & SHOWS_AGE && !request->json)
        fprintf(request->out, "\nNote: %s.\n", whose);
    if (request->is_order) {
        log_order(request, began, code, error);
        watch_catch_up(request->control->watch);
    }
    request->view = NULL;
    view_release(&view);
    free(whose);
    return code;
}

void request_begin_acting(struct request *request)
{
    pthread_mutex_lock(&request->control->acting_lock);
    struct view view = view_hold(request->control->settings.sm);
    if (view.map) {
        shared_unref(request->map);
        request->map = shared_ref(view.map);
    }
    view_release(&view);
}

void request_end_acting(struct request *request)
{
    pthread_mutex_unlock(&request->control->acting_lock);
}

int control_reload(struct control *control, struct error *error)
{
    pthread_mutex_lock(&control->reload_lock);
    int code = control->settings.reload(control->settings.context, error);
    pthread_mutex_unlock(&control->reload_lock);
    return code;
}

struct control *control_start(const struct control_settings *settings, struct error *error)
{
    const struct options *options = &settings->policy->options;
    struct listener listener;
    if (socket_listen(options->control, settings->transport->port_guid, options->simulate != NULL,
                      &listener, error))
        return NULL;
    struct access_groups groups = {options->control_read_group, options->control_order_group};
    if ((groups.read || groups.order) && socket_open_to_all(&listener, error)) {
        socket_unlisten(&listener);
        return NULL;
    }
    log_info("the control socket is %s", listener.path);

    struct control *control = NEW(struct control);
    control->settings = *settings;
    shared_ref(settings->policy);
    pthread_mutex_init(&control->reload_lock, NULL);
    pthread_mutex_init(&control->acting_lock, NULL);
    control->watch = watch_start(settings->sm, options);
    control->perfmgr = perfmgr_start(settings->sm, readings_follow, control);
    control->pulse = pulse_start(settings->sm);
    if (options->metrics_file)
        control->metrics_file = metrics_file_start(control, options->metrics_file);
    control->server = server_start(listener, groups, control_commands, run_request, control);
    return control;
}

void control_stop(struct control *control)
{
    if (!control)
        return;
    perfmgr_cancel(control->perfmgr);
    server_stop(control->server);
    metrics_file_stop(control->metrics_file);
    pulse_stop(control->pulse);
    perfmgr_stop(control->perfmgr);
    watch_stop(control->watch);
    shared_unref(control->error_tallies);
    pthread_mutex_destroy(&control->acting_lock);
    pthread_mutex_destroy(&control->reload_lock);
    shared_unref(control->settings.policy);
    free(control);
}
