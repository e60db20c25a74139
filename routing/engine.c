#include "routing/engine.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/base/thread.h"
#include "routing/verify.h"

bool engine_is_cancelled(const struct engine_job *job)
{
    thread_busy("computing routes");
    return job->cancel && *job->cancel;
}

static int check_tables(const struct engine *engine, const struct engine_job *job,
                        struct error *error)
{
    struct verify_request request = {.graph = job->graph,
                                     .routes = job->routes,
                                     .with_tree = true,
                                     .threads = job->threads,
                                     .cancel = job->cancel};
    struct turns *used;
    struct verdict verdict = verify_routes(&request, &used);
    int code = 0;
    if (!verdict_delivers(&verdict))
        code = error_set(error, EINVAL, "%" PRIu64 " routes fail: %s",
                         verdict.unreachable + verdict.looping, verdict.fault.text);
    else if (verdict.credit_loop_length && engine->rejects_credit_loops)
        code = error_set(error, EINVAL, "credit loop: %s", verdict.credit_loop.text);
    else if (verdict.credit_loop_length)
        routes_set_text(&job->routes->credit_loop, verdict.credit_loop.text);
    if (!code && !job->routes->uses_sls)
        turns_store(used, job->routes);
    turns_free(used);
    return code;
}

struct routes *engine_run(const struct engine *engine, const struct graph *graph,
                          const struct routes_request *request, struct error *error)
{
    struct engine_job job = {graph,
                             request->policy,
                             request->threads,
                             request->cancel,
                             routes_new_in_parallel(graph, request->threads),
                             request->warnings};
    snprintf(job.routes->engine, sizeof job.routes->engine, "%s", engine->name);
    if (!graph->switch_count)
        return job.routes;
    int code = engine->route(&job, error);
    if (!code && !engine_is_cancelled(&job))
        code = check_tables(engine, &job, error);
    if (engine_is_cancelled(&job))
        code = error_set(error, ECANCELED, "routing was cancelled");
    if (!code)
        return job.routes;
    shared_unref(job.routes);
    return NULL;
}
