/* weftctl route: what weftsm would make of a FABRIC under the same flags, and how long it takes. */
#include <errno.h>
#include <string.h>

#include "core/base/clock.h"
#include "core/base/thread.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/commands/figures.h"
#include "core/control/output.h"
#include "core/control/route_dumps.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "core/policy/policy.h"

static unsigned count_sls(const struct routes *routes)
{
    unsigned used = 1;
    for (uint32_t id = 0; id < routes->node_limit; id++)
        for (size_t lid = shared_size(routes->switches[id].path_sls); lid-- > 0;)
            used |= 1U << routes->switches[id].path_sls[lid];
    return __builtin_popcount(used);
}

static json_t *describe(const struct map *map, int64_t duration, unsigned threads)
{
    const struct routes *routes = map->routes;
    json_t *roots = json_array(), *passed_over = json_array();
    for (size_t i = 0; i < shared_size(routes->roots) / sizeof *routes->roots; i++)
        json_array_append_new(roots, json_guid(routes->roots[i]));
    for (const char *line = routes->passed_over; line && *line; line = strchr(line, '\n') + 1)
        json_array_append_new(passed_over, json_text("%.*s", (int)strcspn(line, "\n"), line));
    struct graph *graph = graph_build(map);
    json_t *answer = json_pack(
        "{ss so so si si si so sf so}", "engine", routes->engine, "passed_over", passed_over,
        "roots", roots, "switches", graph->switch_count, "hosts", graph->host_count, "sls",
        count_sls(routes), "credit_loop",
        routes->credit_loop ? json_text("%s", routes->credit_loop) : json_null(), "milliseconds",
        clock_ms(duration), "quality", figures_measure(graph, routes, threads));
    graph_free(graph);
    return answer;
}

static void print_answer(struct request *request, const json_t *answer)
{
    FILE *out = request->out;
    const char *loop = member_text(answer, "credit_loop");
    fprintf(out, "Fabric:       %.0f switches, %.0f hosts\n", member_number(answer, "switches"),
            member_number(answer, "hosts"));
    fprintf(out, "Engine:       %s\nRoots:        %zu\nSLs:          %.0f\nCredit loop:  %s\n",
            member_text(answer, "engine"), json_array_size(json_object_get(answer, "roots")),
            member_number(answer, "sls"), *loop ? loop : "none");
    figures_print(request, json_object_get(answer, "quality"));
    fprintf(out, "Time:         %.1f ms to route and verify\n",
            member_number(answer, "milliseconds"));
}

static int route_map(struct request *request, struct map *map, struct error *error)
{
    const struct options *options = &map->policy->options;
    unsigned threads = options->threads ? options->threads : thread_cpu_count();
    int64_t start = clock_now();
    struct warnings warnings = {0};
    struct routes *routes = routes_compute(
        &(struct routes_request){map, map->policy, .threads = threads, .warnings = &warnings},
        error);
    int64_t duration = clock_now() - start;
    warnings_log(&warnings);
    if (!routes)
        return EINVAL;
    draft_set_routes(map, routes);
    shared_unref(routes);
    if (options->dump_files_dir && route_dumps_write(map, options->dump_files_dir, true, error))
        return EIO;
    return reply(request, describe(map, duration, threads), print_answer);
}

/* The FABRIC is the first word, or the last if a flag comes first. */
int command_route(struct request *request, struct error *error)
{
    VECTOR_PUSH(&request->arguments, NULL);
    const char **flags = request->arguments.items;
    const char **source = **flags == '-' ? &flags[request->arguments.count - 2] : flags++;
    struct fabric *fabric = offline_load(request, *source, error);
    *source = NULL;
    const struct policy *policy = fabric ? policy_from_flags(flags, error) : NULL;
    struct map *map = policy ? map_from_fabric(fabric, policy->options.lmc) : NULL;
    fabric_free(fabric);
    if (!map)
        return EINVAL;
    request->map = map;
    policy_log_warnings(policy);
    draft_set_policy(map, policy);
    shared_unref(policy);
    return route_map(request, map, error);
}
