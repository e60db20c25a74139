/* Tries the engines that were asked for, and then auto, and says why any was passed over. */
#include <errno.h>
#include <string.h>

#include "core/policy/policy.h"
#include "routing/engines/engines.h"
#include "routing/engines/settings.h"

#define ENGINE_ROW(id, name) &id##_engine,
static const struct engine *const engines[] = {NAMED_ENGINES(ENGINE_ROW)};

/* The options hold only these names and "auto". */
static const struct engine *engine_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(engines); i++)
        if (strcmp(engines[i]->name, name) == 0)
            return engines[i];
    return &auto_engine;
}

/* Adds a line to `passed_over` for each engine that fails. */
static struct routes *try_engines(const struct graph *graph, const struct routes_request *request,
                                  FILE *passed_over)
{
    static const struct engine_list none;
    const struct engine_list *list =
        request->policy ? &request->policy->options.routing_engine : &none;
    unsigned count = list->count + (!list->count || !list->no_fallback);
    for (unsigned i = 0; i < count; i++) {
        const struct engine *engine = i < list->count ? engine_named(list->names[i]) : &auto_engine;
        struct error why;
        struct routes *routes = engine_run(engine, graph, request, &why);
        if (routes)
            return routes;
        fprintf(passed_over, "%s: %s\n", engine->name, why.text);
        if (request->cancel && *request->cancel)
            break;
        warnings_add(request->warnings, "routing engine %s was passed over: %s", engine->name,
                     why.text);
    }
    return NULL;
}

struct routes *routes_compute(const struct routes_request *request, struct error *error)
{
    struct graph *graph = graph_build(request->map);
    if (request->policy)
        report_unknown_guids(graph, request->policy->routing_files, request->warnings);
    char *reasons;
    size_t length;
    FILE *passed_over = open_memstream(&reasons, &length);
    struct routes *routes = try_engines(graph, request, passed_over);
    fclose(passed_over);

    if (routes && length)
        routes_set_text(&routes->passed_over, reasons);
    if (routes && routes->credit_loop)
        warnings_add(request->warnings,
                     "the routes of %s have a credit loop, which can deadlock the fabric; auto has "
                     "none. The loop: %s",
                     routes->engine, routes->credit_loop);
    if (!routes) {
        reasons[length - 1] = '\0';
        for (char *end = reasons; (end = strchr(end, '\n'));)
            *end = ';';
        error_set(error, EINVAL, "no engine can route the fabric: %s", reasons);
    }
    free(reasons);
    graph_free(graph);
    return routes;
}
