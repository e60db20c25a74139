/* The commands that list what the map holds. */
#include <errno.h>
#include <string.h>

#include "core/control/commands/commands.h"
#include "core/control/dump.h"
#include "core/control/health.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/selection.h"
#include "core/control/state.h"
#include "core/control/view.h"

static json_t *describe_node(const struct node *node)
{
    json_t *lids = json_array();
    unsigned active = 0;
    FOR_EACH_ENDPORT(number, node)
        if (node->ports[number].lid)
            json_array_append_new(lids, json_integer(node->ports[number].lid));
    FOR_EACH_PORT(number, node)
        active += node->ports[number].state == PORT_ACTIVE;
    return json_pack("{so ss so si si ss}", "guid", json_guid(node->guid), "type",
                     node_type_name(node->type), "lids", lids, "port_count", node->port_count,
                     "active_ports", active, "description", node->description);
}

static json_t *describe_vport(const struct map *map, const struct node *node,
                              const struct vport *vport)
{
    struct endpoint endpoint = endpoint_of_vport(node, vport);
    struct vport_ref ref = {port_ref(node->id, vport->port), vport->index};
    return json_pack("{so so sb ss so ss ss?}", "guid", json_guid(vport_shown_guid(vport)), "lid",
                     endpoint.lid ? json_integer(endpoint.lid) : json_null(), "shares_lid",
                     !vport_needs_lid(vport), "state", port_state_name(vport_state(vport)), "port",
                     json_vport(map, ref), "description", vport->description, "trouble",
                     vport->fault ? vport_fault_text(vport->fault) : NULL);
}

/* `match` may be NULL, and fits the host's description too. */
static int list_vports(struct request *request, const char *match)
{
    static const struct heading columns[] = {
        {"guid", "GUID"}, {"lid", "LID"},          {"shares_lid", "SHARED"}, {"state", "STATE"},
        {"port", "PORT"}, {"description", "NAME"}, {"trouble", "TROUBLE"},   {0},
    };
    struct listing *listing = listing_open(request, columns);
    node_list nodes = nodes_by_name(request->map);
    VECTOR_FOR_EACH(node, &nodes)
        FOR_EACH_VPORT(vport, *node)
            if (!match || strcasestr(vport->description, match) ||
                strcasestr((*node)->description, match))
                listing_add(listing, describe_vport(request->map, *node, vport));
    VECTOR_FREE(&nodes);
    return listing_close(listing, "No virtual port fits.");
}

int command_nodes(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"guid", "GUID"},
        {"type", "TYPE"},
        {"lids", "LID"},
        {"port_count", "PORTS"},
        {"active_ports", "ACTIVE"},
        {"description", "NAME"},
        {0},
    };
    const char *type = request_option(request, "type"), *match = request_option(request, "match");
    if (type && strcasecmp(type, "vport") == 0)
        return list_vports(request, match);
    enum node_type wanted = NODE_CA;
    while (type && strcasecmp(type, node_type_name(wanted)) != 0)
        if (++wanted > NODE_ROUTER)
            return error_set(error, EINVAL, "the type is switch, ca, router or vport, not \"%s\"",
                             type);
    struct listing *listing = listing_open(request, columns);
    node_list nodes = nodes_by_name(request->map);
    VECTOR_FOR_EACH(node, &nodes)
        if ((!type || (*node)->type == wanted) &&
            (!match || strcasestr((*node)->description, match)))
            listing_add(listing, describe_node(*node));
    VECTOR_FREE(&nodes);
    return listing_close(listing, "No node fits.");
}

static json_t *describe_link(const struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    enum exclusion exclusion = link_exclusion(map, end);
    if (link_state(map, end) == PORT_DOWN)
        return json_pack("{so so ss sn sn sn ss}", "from", json_port(map, end), "to",
                         json_port(map, port->peer), "state", port_state_name(PORT_DOWN), "rate",
                         "capability", "mtu", "trouble", "the link is lost or disabled");
    return json_pack("{so so ss ss ss si ss?}", "from", json_port(map, end), "to",
                     json_port(map, port->peer), "state", port_state_name(link_state(map, end)),
                     "rate", rate_text(port->rate).text, "capability",
                     rate_text(link_capability(map, end)).text, "mtu", mtu_bytes(port->mtu),
                     "trouble", exclusion ? exclusion_text(exclusion) : NULL);
}

int command_links(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"from", "FROM"},         {"to", "TO"},   {"state", "STATE"},     {"rate", "RATE"},
        {"capability", "CAN DO"}, {"mtu", "MTU"}, {"trouble", "TROUBLE"}, {0},
    };
    const char *name = request_option(request, "node");
    bool slow = request_option(request, "slow"), problems = request_option(request, "problems");
    struct selection selection = selection_new(name ? request->control : NULL, request->map);
    const struct map *map = selection.map;
    int code = name ? selection_add(&selection, name, error) : 0;
    port_list ends = selection_list_ports(&selection);
    if (!name)
        FOR_EACH_NODE(node, map)
            FOR_EACH_PORT(number, node)
                if (link_starts_here(map, port_ref(node->id, number)))
                    VECTOR_PUSH(&ends, port_ref(node->id, number));

    if (!code) {
        struct listing *listing = listing_open(request, columns);
        VECTOR_FOR_EACH(end, &ends)
            if (map_port(map, *end)->peer.node && (!slow || link_is_slow(map, *end)) &&
                (!problems || link_has_problem(map, *end)))
                listing_add(listing, describe_link(map, *end));
        listing_close(listing, slow       ? "No link runs below its capability."
                               : problems ? "No link has a problem."
                                          : "There are no links.");
    }
    VECTOR_FREE(&ends);
    selection_destroy(&selection);
    return code;
}

int command_dump(struct request *request, struct error *error)
{
    struct control *control = request->control;
    struct dump dump = {request->map, .tables = request_option(request, "tables")};
    if (control) {
        dump.drains = sm_store(control->settings.sm);
        dump.age = request->view->is_standby ? view_age(request->view) : 0;
    }
    if (request_option(request, "counters")) {
        if (!control)
            return error_set(error, EINVAL, "a FABRIC has no counters; ask a running weftsm");
        dump.counters = control->perfmgr;
        if (!perfmgr_read_summary(control->perfmgr).passes && perfmgr_pass(control->perfmgr, error))
            return EAGAIN;
    }
    dump_write(&dump, request->out);
    return 0;
}
