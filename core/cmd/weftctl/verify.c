/* weftctl verify: the verifier's verdict on the tables of any subnet manager, all on one VL. */
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "core/base/thread.h"
#include "core/cmd/weftctl/local.h"
#include "core/control/commands/figures.h"
#include "core/control/output.h"
#include "core/fabric/json_stream.h"
#include "core/map/from_fabric.h"
#include "routing/engines/file.h"
#include "routing/engines/settings.h"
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

static int read_table_file(const char *path, const struct graph *graph, struct routes *routes,
                           struct error *error)
{
    const struct table_file *file = table_file_load(path, error);
    struct warnings warnings = {0};
    int code = file ? routes_from_file(file, graph, routes, &warnings, error) : EINVAL;
    warnings_log(&warnings);
    shared_unref(file);
    return code;
}

static bool read_hex_table(const char *hex, uint8_t *lft, size_t size)
{
    size_t digits = strspn(hex, "0123456789abcdefABCDEF");
    for (size_t lid = 0; lid < size && lid < digits / 2; lid++)
        lft[lid] = strtoul((char[]){hex[2 * lid], hex[2 * lid + 1], '\0'}, NULL, 16);
    return digits && digits % 2 == 0 && !hex[digits];
}

struct table_reader {
    const struct graph *graph;
    struct routes *routes;
    size_t count;
};

static int take_table(void *context, const struct dump_value *node, struct error *error)
{
    (void)error;
    struct table_reader *reader = context;
    const struct graph *graph = reader->graph;
    const char *guid = dump_member_text(node, "guid"), *lft = dump_member_text(node, "lft");
    uint32_t at = guid && lft ? switch_with_guid(graph, strtoull(guid, NULL, 16)) : NO_INDEX;
    reader->count +=
        at != NO_INDEX &&
        read_hex_table(lft, routes_at(reader->routes, graph, at)->lft, graph->lid_limit);
    return 0;
}

static int read_json_tables(const char *path, const struct graph *graph, struct routes *routes,
                            struct error *error)
{
    struct table_reader reader = {.graph = graph, .routes = routes};
    struct dump_header header;
    FILE *in = fopen(path, "re");
    if (in) {
        dump_stream_read(path, "", in, take_table, &reader, &header, error);
        fclose(in);
    }
    if (reader.count == graph->switch_count)
        return 0;
    return error_set(error, EINVAL,
                     "%s lacks a table for some switch; name a file of TABLES, or make the FABRIC "
                     "with weftctl dump --tables",
                     path);
}

int command_verify(struct request *request, struct error *error)
{
    const char *source = request_argument(request, 0), *tables = request_argument(request, 1);
    struct fabric *fabric = offline_load(request, source, error);
    if (!fabric)
        return EINVAL;
    request->map = map_from_fabric(fabric, recorded_lmc(fabric));
    fabric_free(fabric);
    struct graph *graph = graph_build(request->map);
    struct routes *routes = routes_new(graph);
    int code = tables ? read_table_file(tables, graph, routes, error)
                      : read_json_tables(source, graph, routes, error);
    if (!code)
        code = judge(request, graph, routes, error);
    shared_unref(routes);
    graph_free(graph);
    return code;
}
