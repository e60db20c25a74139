/* weftctl export: the fabric in the formats of other tools. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "core/control/cabling/plan_export.h"
#include "core/control/commands/commands.h"
#include "core/control/commands/slurm/topology.h"
#include "core/control/health.h"
#include "core/control/output.h"
#include "core/map/from_fabric.h"

static void write_topology(const struct map *map, FILE *out)
{
    struct fabric *fabric = map_to_fabric(map);
    fabric_write(fabric, out);
    fabric_free(fabric);
}

/* Graphviz expands entities and backslash sequences even inside quotes. */
static void write_label(const char *text, FILE *out)
{
    char plain[DESCRIPTION_SIZE * sizeof "&amp;"], *end = plain;
    for (; *text; text++)
        end = *text == '&' ? stpcpy(end, "&amp;") : mempcpy(end, text, 1);
    *end = '\0';
    print_quoted(out, plain);
}

static void write_graphviz(const struct map *map, FILE *out)
{
    fputs("graph fabric {\n    rankdir=TB\n", out);
    FOR_EACH_NODE(node, map) {
        fprintf(out, "    \"0x%016" PRIx64 "\" [shape=%s, label=", node->guid,
                node->type == NODE_SWITCH ? "box" : "ellipse");
        write_label(node->description, out);
        fputs("]\n", out);
    }
    FOR_EACH_NODE(node, map)
        FOR_EACH_PORT(number, node) {
            struct port_ref end = port_ref(node->id, number), peer = node->ports[number].peer;
            if (link_starts_here(map, end))
                fprintf(out,
                        "    \"0x%016" PRIx64 "\" -- \"0x%016" PRIx64
                        "\" [taillabel=%u, headlabel=%u, tooltip=\"%s\"%s]\n",
                        node->guid, map_node(map, peer.node)->guid, number, (unsigned)peer.port,
                        rate_text(node->ports[number].rate).text,
                        link_has_problem(map, end) ? ", color=red" : "");
        }
    fputs("}\n", out);
}

int command_export(struct request *request, struct error *error)
{
    static const struct {
        const char *name;
        void (*write)(const struct map *map, FILE *out);
    } formats[] = {
        {"ibnetdiscover", write_topology},
        {"graphviz", write_graphviz},
        {"dot", write_graphviz},
        {"plan", plan_export},
    };
    const char *name = request_argument(request, 0);
    struct slurm_settings slurm = {request_option(request, "rail"),
                                   request_option(request, "block")};
    if (strcasecmp(name, "slurm") == 0)
        return slurm_write_topology(request->map, &slurm, request->out, error);
    if (slurm.rail || slurm.as_blocks)
        return error_set(error, EINVAL, "--rail and --block are for export slurm");
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
        if (strcasecmp(name, formats[i].name) == 0) {
            formats[i].write(request->map, request->out);
            return 0;
        }
    return error_set(error, EINVAL,
                     "the format is ibnetdiscover, graphviz, plan or slurm, not \"%s\"", name);
}
