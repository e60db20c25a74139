/* weftctl path: what the SA would answer for two ports, and the way that packets take. */
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/commands/commands.h"
#include "core/control/commands/partition_names.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/perfmgr/loads.h"
#include "core/control/selection.h"
#include "core/control/state.h"
#include "sa/inspect.h"

enum { MOST_PATHS = 1024 };

static void print_path(struct request *request, const json_t *path)
{
    static const struct heading columns[] = {
        {"hop", "HOP"}, {"from", "FROM"}, {"to", "TO"}, {"rate", "RATE"}, {"mtu", "MTU"}, {0},
    };
    static const struct heading with_counters[] = {
        {"hop", "HOP"},           {"from", "FROM"},         {"to", "TO"},
        {"rate", "RATE"},         {"mtu", "MTU"},           {"errors", "ERRORS"},
        {"use_percent", "USE %"}, {"wait_per_s", "WAIT/s"}, {0},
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
    bool has_counters = request->control && perfmgr_read_summary(request->control->perfmgr).passes;
    print_table(request, has_counters ? with_counters : columns, json_object_get(path, "hops"));
}

static void print_paths(struct request *request, const json_t *paths)
{
    for (size_t i = 0; i < json_array_size(paths); i++) {
        const json_t *path = json_array_get(paths, i);
        fputs(i ? "\n" : "", request->out);
        print_path(request, path);
        if (*member_text(path, "failure"))
            fprintf(request->out, "There is no path: %s.\n", member_text(path, "failure"));
    }
}

static json_t *describe_end(const struct map *map, const struct endpoint *endpoint)
{
    json_t *end = json_endpoint(map, endpoint);
    json_object_set_new(end, "lid", json_integer(endpoint->lid));
    json_object_set_new(end, "partitions", json_partitions(map, endpoint));
    return end;
}

static bool read_counters(const struct request *request, struct port_ref ref,
                          struct port_counters *counters)
{
    *counters = (struct port_counters){0};
    const struct node *node = map_node(request->map, ref.node);
    return request->control && node &&
           perfmgr_read_port(request->control->perfmgr, node->guid, ref.port, counters);
}

/* The errors are those of both ends, and the load is that of the sender. */
static json_t *describe_hop(const struct request *request, unsigned number, struct sa_hop hop)
{
    const struct map *map = request->map;
    const struct port *port = map_port(map, hop.from);
    struct port_counters sender, receiver;
    bool is_read = read_counters(request, hop.from, &sender);
    is_read |= read_counters(request, hop.to, &receiver);
    struct load load = counters_load(&sender);
    double errors = (double)(counters_faults(&sender) + counters_faults(&receiver));
    return json_pack(
        "{si so so ss si so so so}", "hop", number, "from", json_port(map, hop.from), "to",
        json_port(map, hop.to), "rate", rate_text(port->rate).text, "mtu", mtu_bytes(port->mtu),
        "errors", json_whole_figure(is_read ? errors : UNKNOWN_LOAD), "use_percent",
        json_figure(load_percent(load, port->rate)), "wait_per_s", json_whole_figure(load.wait));
}

static int read_components(const struct request *request, struct sa_path_components *components,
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

struct ends {
    const struct endpoint *source, *destination;
};

typedef VECTOR(struct endpoint) endpoint_list;
typedef VECTOR(struct ends) ends_list;

static json_t *describe_path(const struct request *request, const struct map *recalled,
                             struct ends ends, const struct sa_path_components *components)
{
    const struct map *map = request->map;
    struct endpoint source = map_find_endpoint(map, ends.source->guid),
                    destination = map_find_endpoint(map, ends.destination->guid);
    struct sa_path path = {.failure = "an end has left the subnet; weftctl why says when"};
    if (source.guid && destination.guid)
        sa_explain_path(map, source, destination, components, &path);
    json_t *hops = json_array();
    for (unsigned i = 0; i < path.hop_count; i++)
        json_array_append_new(hops, describe_hop(request, i + 1, path.hops[i]));
    json_t *answer =
        json_pack("{so so ss? so}", "source", describe_end(recalled, ends.source), "destination",
                  describe_end(recalled, ends.destination), "failure", path.failure, "hops", hops);
    if (!path.failure)
        json_object_update_new(
            answer,
            json_pack("{sf si so si so sb}", "rate_gbps", rate_code_mbps(path.rate) / 1000.0, "mtu",
                      mtu_bytes(path.mtu), "pkey", json_text("0x%04x", path.pkey), "sl", path.sl,
                      "sl_rule", json_text("%s", path.sl_rule), "reversible", path.reversible));
    return answer;
}

static int add_vport(const struct map *map, struct vport_ref ref, endpoint_list *endpoints,
                     struct error *error)
{
    const struct vport *vport = map_vport(map, ref);
    if (!vport->guid)
        return error_set(error, EHOSTUNREACH, "there is no path: %s is not up; see weftctl why",
                         vport_name(map, ref).text);
    VECTOR_PUSH(endpoints, endpoint_of_vport(map_node(map, ref.port.node), vport));
    return 0;
}

/* One node stands for its first port, and several for all of theirs. */
static int find_endpoints(struct selection *selection, const char *text, endpoint_list *endpoints,
                          struct error *error)
{
    struct vport_ref vport;
    int code = lookup_vport(selection->present, text, &vport, error);
    if (code != ENOENT)
        return code ? code : add_vport(selection->present, vport, endpoints, error);
    selection_clear(selection);
    code = selection_add(selection, text, error);
    VECTOR_FOR_EACH(ref, &selection->ports)
        FOR_EACH_ENDPORT(number, map_node(selection->map, ref->node))
            if ((!ref->port || map_endport(selection->map, *ref).port == number) &&
                (selection->ports.count > 1 || !endpoints->count))
                VECTOR_PUSH(endpoints, endpoint_at(selection->map, port_ref(ref->node, number)));
    return code || endpoints->count
               ? code
               : error_set(error, ENOENT, "%s is not in this subnet",
                           port_name(selection->map, *selection->ports.items).text);
}

static uint64_t rail_of(const struct map *map, struct port_ref ref)
{
    const char *description = map_node(map, ref.node)->description;
    return place_key(text_hash(description + plain_name_length(description)), ref.port);
}

/* Hosts talk rail by rail. Where no rails match, or one end is one port, each meets each. */
static void pair_up(const struct map *map, const endpoint_list *sources,
                    const endpoint_list *destinations, ends_list *pairs)
{
    struct guid_table *rails = NULL;
    bool by_rail = false;
    VECTOR_FOR_EACH(destination, destinations)
        guid_table_put(&rails, rail_of(map, destination->ref), 0);
    VECTOR_FOR_EACH(source, sources)
        by_rail |= guid_table_find(rails, rail_of(map, source->ref), NULL);
    by_rail &= sources->count > 1 && destinations->count > 1;
    VECTOR_FOR_EACH(source, sources) {
        uint64_t rail = rail_of(map, source->ref);
        if (pairs->count > MOST_PATHS || (by_rail && !guid_table_find(rails, rail, NULL)))
            continue;
        VECTOR_FOR_EACH(destination, destinations)
            if ((!by_rail || rail == rail_of(map, destination->ref)) &&
                (source->guid != destination->guid || sources->count * destinations->count == 1))
                VECTOR_PUSH(pairs, (struct ends){source, destination});
    }
    shared_unref(rails);
}

static int answer_paths(struct request *request, const struct map *recalled, const ends_list *pairs,
                        bool is_list, const struct sa_path_components *components,
                        struct error *error)
{
    if (!request->map->routes)
        return error_set(error, EAGAIN, "this SM has not routed the subnet; ask the master");
    if (pairs->count > MOST_PATHS)
        return error_set(error, EFBIG, "that is more than %d paths; name fewer hosts", MOST_PATHS);
    json_t *paths = json_array();
    size_t failures = 0;
    VECTOR_FOR_EACH(ends, pairs) {
        json_t *path = describe_path(request, recalled, *ends, components);
        if (*member_text(path, "failure") && !failures++)
            error_set(error, 0, "there is no path: %s", member_text(path, "failure"));
        json_array_append_new(paths, path);
    }
    if (is_list && failures)
        error_set(error, 0, "there is no path for %zu of %zu pairs", failures, pairs->count);
    reply(request, json_incref(is_list ? paths : json_array_get(paths, 0)),
          is_list ? print_paths : print_path);
    json_decref(paths);
    return failures ? EHOSTUNREACH : 0;
}

int command_path(struct request *request, struct error *error)
{
    struct sa_path_components components;
    struct selection selection = selection_new(request->control, request->map);
    endpoint_list sources = {0}, destinations = {0};
    ends_list pairs = {0};
    int code = read_components(request, &components, error);
    if (!code)
        code = find_endpoints(&selection, request_argument(request, 0), &sources, error);
    if (!code)
        code = find_endpoints(&selection, request_argument(request, 1), &destinations, error);
    if (!code) {
        pair_up(selection.map, &sources, &destinations, &pairs);
        code = answer_paths(request, selection.map, &pairs,
                            sources.count > 1 || destinations.count > 1, &components, error);
    }
    VECTOR_FREE(&pairs);
    VECTOR_FREE(&sources);
    VECTOR_FREE(&destinations);
    selection_destroy(&selection);
    return code;
}
