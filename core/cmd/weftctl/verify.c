/* weftctl verify: the verifier's verdict on the tables of any subnet manager, all on one VL. */
#include <errno.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/figures.h"
#include "core/control/output.h"
#include "core/map/from_fabric.h"
#include "routing/engines/file.h"
#include "routing/verify.h"

static void print_answer(struct request *request, const json_t *answer)
{
    FILE *out = request->out;
    const char *fault = member_text(answer, "fault"), *loop = member_text(answer, "credit_loop");
    fprintf(out, "Lost routes:  %.0f\nEndless ones: %.0f\n", member_number(answer, "unreachable"),
            member_number(answer, "looping"));
    if (*fault)
        fprintf(out, "First fault:  %s\n", fault);
    fprintf(out, "Credit loop:  %s\n", *loop ? loop : "none");
    figures_print(request, json_object_get(answer, "quality"));
}

static json_t *text_or_null(const struct error *message)
{
    return message->text[0] ? json_text("%s", message->text) : json_null();
}

static int judge(struct request *request, const struct graph *graph, const struct routes *routes,
                 struct error *error)
{
    struct verify_request check = {graph, routes, request_option(request, "hosts-only") != NULL,
                                   .threads = thread_cpu_count()};
    struct verdict verdict = verify_routes(&check, NULL);
    reply(request,
          json_pack("{sb sI sI so so so}", "sound", verdict_is_sound(&verdict), "unreachable",
                    (json_int_t)verdict.unreachable, "looping", (json_int_t)verdict.looping,
                    "fault", text_or_null(&verdict.fault), "credit_loop",
                    text_or_null(&verdict.credit_loop), "quality",
                    figures_measure(graph, routes, check.threads)),
          print_answer);
    if (verdict_is_sound(&verdict))
        return 0;
    const char *what = verdict_delivers(&verdict) ? "have a credit loop" : "lose routes";
    check.hosts_only = true;
    struct verdict among_hosts = verify_routes(&check, NULL);
    return error_set(error, EINVAL, "the tables %s%s", what,
                     verdict_is_sound(&among_hosts)
                         ? ", but only with traffic to or from switches; see --hosts-only"
                         : "");
}

static unsigned recorded_lmc(const struct fabric *fabric)
{
    unsigned lmc = 0;
    VECTOR_FOR_EACH(node, &fabric->nodes)
        for (unsigned port = 0; port <= node->port_count; port++)
            lmc = MAX(lmc, node->ports[port].lmc);
    return lmc;
}

int command_verify(struct request *request, struct error *error)
{
    struct fabric *fabric = fabric_load(request_argument(request, 0), request->variation, error);
    if (!fabric)
        return EINVAL;
    request->map = map_from_fabric(fabric, recorded_lmc(fabric));
    fabric_free(fabric);
    const struct table_file *file = table_file_load(request_argument(request, 1), error);
    if (!file)
        return EINVAL;
    struct graph *graph = graph_build(request->map);
    struct routes *routes = routes_new(graph);
    int code = tables_from_file(file, graph, routes, error);
    if (!code)
        code = judge(request, graph, routes, error);
    shared_unref(routes);
    graph_free(graph);
    shared_unref(file);
    return code;
}
