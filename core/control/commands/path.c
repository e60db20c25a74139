/* weftctl path: what the SA would answer for two ports, and the way that packets take. */
#include <errno.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/partition_names.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "sa/inspect.h"

static void print_path(struct request *request, const json_t *path)
{
    static const struct heading columns[] = {
        {"hop", "HOP"}, {"from", "FROM"}, {"to", "TO"}, {"rate", "RATE"}, {"mtu", "MTU"}, {0},
    };
    FILE *out = request->out;
    static const char *const ends[][2] = {{"From:  ", "source"}, {"To:    ", "destination"}};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        const json_t *end = json_object_get(path, ends[i][1]);
        fputs(ends[i][0], out);
        print_value(request, out, end);
        fprintf(out, ", LID %.0f; partitions: ", member_number(end, "lid"));
        print_value(request, out, json_object_get(end, "partitions"));
        putc('\n', out);
    }
    if (!*member_text(path, "failure"))
        fprintf(out, "Path:  %g Gb/s, MTU %.0f, P_Key %s%s\nSL:    %.0f, chosen by %s\n",
                member_number(path, "rate_gbps"), member_number(path, "mtu"),
                member_text(path, "pkey"),
                json_is_true(json_object_get(path, "reversible")) ? "" : ", one way only",
                member_number(path, "sl"), member_text(path, "sl_rule"));
    print_table(request, columns, json_object_get(path, "hops"));
}

static json_t *describe_end(const struct map *map, struct port_ref ref)
{
    json_t *end = json_port(map, ref);
    json_object_set_new(end, "lid", json_integer(map_port(map, ref)->lid));
    json_object_set_new(end, "partitions", json_partitions(map, map_port(map, ref)));
    return end;
}

static json_t *describe_hops(const struct map *map, const struct sa_path *path)
{
    json_t *hops = json_array();
    for (unsigned i = 0; i < path->hop_count; i++) {
        const struct port *port = map_port(map, path->hops[i].from);
        json_array_append_new(hops,
                              json_pack("{si so so ss si}", "hop", i + 1, "from",
                                        json_port(map, path->hops[i].from), "to",
                                        json_port(map, path->hops[i].to), "rate",
                                        rate_text(port->rate).text, "mtu", mtu_bytes(port->mtu)));
    }
    return hops;
}

static int read_wishes(const struct request *request, struct sa_path_components *components,
                       struct error *error)
{
    static const struct {
        const char *option;
        uint64_t highest;
    } kinds[] = {{"--pkey", UINT16_MAX}, {"--qos-class", 0xfff}, {"--service-id", UINT64_MAX}};
    uint64_t values[ARRAY_SIZE(kinds)] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        const char *text = request_option(request, kinds[i].option + 2);
        if (text && parse_number(text, kinds[i].option, 1, kinds[i].highest, &values[i], error))
            return EINVAL;
    }
    *components = (struct sa_path_components){values[0], values[1], values[2]};
    return 0;
}

int command_path(struct request *request, struct error *error)
{
    const struct map *map = request->map;
    struct port_ref source, destination;
    struct sa_path_components components;
    if (read_wishes(request, &components, error) ||
        lookup_endport(map, request_argument(request, 0), &source, error) ||
        lookup_endport(map, request_argument(request, 1), &destination, error))
        return EINVAL;
    if (!map->routes)
        return error_set(error, EAGAIN, "this SM has not routed the subnet; ask the master");

    struct sa_path path;
    sa_explain_path(map, endpoint_at(map, source), endpoint_at(map, destination), &components,
                    &path);
    json_t *answer = json_pack("{so so ss? so}", "source", describe_end(map, source), "destination",
                               describe_end(map, destination), "failure", path.failure, "hops",
                               describe_hops(map, &path));
    if (!path.failure)
        json_object_update_new(
            answer,
            json_pack("{sf si so si so sb}", "rate_gbps", rate_code_mbps(path.rate) / 1000.0, "mtu",
                      mtu_bytes(path.mtu), "pkey", json_text("0x%04x", path.pkey), "sl", path.sl,
                      "sl_rule", json_text("%s", path.sl_rule), "reversible", path.reversible));
    reply(request, answer, print_path);
    return path.failure ? error_set(error, EHOSTUNREACH, "there is no path: %s", path.failure) : 0;
}
