#include "routing/live/request.h"

#include <errno.h>

#include "core/base/thread.h"
#include "core/policy/policy.h"

unsigned request_threads(const struct reroute_request *request)
{
    const struct policy *policy = request->map->policy;
    if (!policy)
        return 1;
    return policy->options.threads ? policy->options.threads : thread_cpu_count();
}

bool request_is_cancelled(const struct reroute_request *request)
{
    thread_busy("routing");
    return request->cancel && *request->cancel;
}

const struct routes *request_finish(const struct reroute_request *request,
                                    const struct routes *routes, struct error *error)
{
    if (!request_is_cancelled(request))
        return routes;
    shared_unref(routes);
    error_set(error, ECANCELED, "routing was cancelled");
    return NULL;
}
