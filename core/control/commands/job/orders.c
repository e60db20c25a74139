/* weftctl job add and remove. Each returns once the routes are in the switches. */
#include <errno.h>

#include "core/base/log.h"
#include "core/control/commands/job/actions.h"
#include "core/control/commands/job/flows.h"
#include "core/control/output.h"
#include "core/control/state.h"
#include "core/control/times.h"
#include "core/control/view.h"
#include "core/ha/job_orders.h"
#include "routing/jobs/sharing.h"
#include "routing/live/live.h"

static int read_job(const struct request *request, struct cluster_job **job, struct error *error)
{
    const char *name = request_argument(request, 1), *path = request_option(request, "flows");
    const char *expires = request_option(request, "expires");
    int64_t lifetime = 0;
    if (job_check_name(name, error))
        return EINVAL;
    if (expires && (!read_duration(expires, &lifetime) || lifetime < SECOND))
        return error_set(
            error, EINVAL,
            "--expires takes a duration of at least 1s, such as 90min or 2d, not \"%.80s\"",
            expires);
    struct host_index index = host_index_new(request->map);
    char *text = xstrdup(json_is_string(request->input) ? json_string_value(request->input) : "");
    int code = path ? job_from_flows(request->map, &index, name, path, text, job, error)
                    : job_from_hosts(&index, name, request_argument(request, 2), job, error);
    free(text);
    host_index_destroy(&index);
    if (code)
        return code;
    /* Rounded up, so that it lasts for at least its lifetime. */
    (*job)->added_at = time(NULL);
    (*job)->expires_at = expires ? (*job)->added_at + lifetime / SECOND + 1 : 0;
    return job_check_paths(request->map, *job, error);
}

/* Returns the members of the answer, or NULL. */
static json_t *await_routes(struct sm *sm, const char *name, int64_t began, struct error *error)
{
    int code = sm_order(sm, &(struct sm_order){.kind = ORDER_STEER}, error);
    if (code && code != EHOSTUNREACH)
        return NULL;
    json_t *warnings = json_array();
    if (code)
        json_array_append_new(warnings, json_text("%s", error->text));
    return json_pack("{ss sf so}", "name", name, "duration_ms", clock_ms(clock_now() - began),
                     "warnings", warnings);
}

/* 0 if the job has gone again. */
static double measure_share(struct sm *sm, const char *name)
{
    struct view view = view_hold(sm);
    const struct jobs *jobs = job_orders_hold(sm);
    size_t position = jobs_position(jobs, name);
    double share = 0;
    if (view.map && position < jobs_count(jobs)) {
        struct sharing sharing = sharing_measure(view.map, jobs);
        share = sharing.shares[position].mean;
        sharing_destroy(&sharing);
    }
    shared_unref(jobs);
    view_release(&view);
    return share;
}

static int add(struct request *request, const struct cluster_job *job, int64_t began,
               struct error *error)
{
    struct sm *sm = request->control->settings.sm;
    int code = job_orders_store(sm, job->name, job, error);
    bool is_new = !code;
    json_t *fields = is_new || code == EALREADY ? await_routes(sm, job->name, began, error) : NULL;
    if (!fields)
        return is_new || code == EALREADY ? EAGAIN : code;
    double percent = 100 * measure_share(sm, job->name);
    if (is_new)
        log_info("job %s has %u flows, at %.0f%% of line rate", job->name, job->flow_count,
                 percent);
    if (!routes_can_be_steered(request->map->routes))
        json_array_append_new(json_object_get(fields, "warnings"),
                              json_string("routes that use SLs or have a credit loop are not "
                                          "changed for jobs; the engine auto can do it"));
    json_object_update_new(fields,
                           json_pack("{sb sI sf}", "changed", is_new, "flows",
                                     (json_int_t)job->flow_count, "line_rate_percent", percent));
    return reply_fields(request, fields,
                        "Job %s was %s. Its %u flows can expect %.0f%% of line rate.", job->name,
                        is_new ? "added" : "there already", job->flow_count, percent);
}

int job_add(struct request *request, struct error *error)
{
    if (request_check_order(request, error))
        return EACCES;
    int64_t began = clock_now();
    struct cluster_job *job = NULL;
    int code = read_job(request, &job, error);
    code = code ? code : add(request, job, began, error);
    shared_unref(job);
    return code;
}

int job_remove(struct request *request, struct error *error)
{
    struct sm *sm = request->control->settings.sm;
    const char *name = request_argument(request, 1);
    if (request_check_order(request, error))
        return EACCES;
    int64_t began = clock_now();
    int code = job_orders_store(sm, name, NULL, error);
    if (code)
        return code == EALREADY ? job_refuse_unknown(name, error) : code;
    log_info("job %s was removed", name);
    json_t *fields = await_routes(sm, name, began, error);
    return fields ? reply_fields(request, fields, "Removed job %s.", name) : EAGAIN;
}
