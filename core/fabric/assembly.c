#include "core/fabric/assembly.h"

#include <errno.h>
#include <inttypes.h>

#include "core/base/log.h"
#include "core/base/random.h"
#include "core/base/shared.h"
#include "core/fabric/formats.h"
#include "core/fabric/scan.h"

uint64_t assembly_key(const char *text, uint64_t number)
{
    uint64_t key = hash64(number + 1);
    for (; *text; text++)
        key = hash64(key + (unsigned char)*text);
    return key | 1;
}

int assembly_add_node(struct assembly *assembly, uint64_t key, enum node_type type, uint64_t guid,
                      uint64_t port_count, const char *description)
{
    uint64_t earlier;
    if (guid_table_find(assembly->indices, key, &earlier))
        return ASSEMBLY_FAIL(assembly, "this node is already described at line %u",
                             assembly->node_lines.items[earlier]);
    if (port_count < 1 || port_count > MAX_PORTS)
        return ASSEMBLY_FAIL(assembly, "a node has 1 to %d ports, not %" PRIu64, MAX_PORTS,
                             port_count);
    assembly->switch_count += type == NODE_SWITCH;
    if (assembly->node_lines.count == FABRIC_MAX_NODES ||
        assembly->switch_count > FABRIC_MAX_SWITCHES)
        return ASSEMBLY_FAIL(assembly, "the fabric is past the limit of %d nodes or %d switches",
                             FABRIC_MAX_NODES, FABRIC_MAX_SWITCHES);
    guid_table_put(&assembly->indices, key,
                   fabric_add_node(assembly->fabric, type, guid, port_count, description));
    VECTOR_PUSH(&assembly->node_lines, assembly->lines.number);
    return 0;
}

static int check_port(struct assembly *assembly, uint32_t index, uint64_t port)
{
    const struct fabric_node *node = &assembly->fabric->nodes.items[index];
    if (port >= 1 && port <= node->port_count)
        return 0;
    return ASSEMBLY_FAIL(assembly, "\"%s\" has no port %" PRIu64 ": its ports are 1 to %u",
                         node->name, port, node->port_count);
}

static struct fabric_port *port_of(struct assembly *assembly, uint32_t node, uint64_t port)
{
    return &assembly->fabric->nodes.items[node].ports[port];
}

/* Until the cables are connected, a port's `peer` is the index of its cable_end. */
int assembly_add_end(struct assembly *assembly, struct cable_end end)
{
    if (check_port(assembly, end.node, end.port))
        return EINVAL;
    struct fabric_port *port = port_of(assembly, end.node, end.port);
    const struct cable_end *earlier =
        port->peer == FABRIC_NO_NODE ? NULL : &assembly->ends.items[port->peer];
    if (earlier && earlier->peer_key == end.peer_key && earlier->peer_port == end.peer_port)
        return 0;
    if (earlier)
        return ASSEMBLY_FAIL(assembly, "port %" PRIu64 " of \"%s\" already has a cable, at line %u",
                             end.port, assembly->fabric->nodes.items[end.node].name, earlier->line);
    port->peer = assembly->ends.count;
    end.path = assembly->lines.path;
    end.line = assembly->lines.number;
    VECTOR_PUSH(&assembly->ends, end);
    return 0;
}

void assembly_set_lid(struct fabric_port *port, uint64_t lid, uint64_t lmc)
{
    if (lid <= MAX_UNICAST_LID && lmc <= MAX_LMC) {
        port->lid = lid;
        port->lmc = lmc;
    }
}

void assembly_pass_over(struct assembly *assembly, char *line)
{
    /* ibnetdiscover's headings and progress lines, and libibmad's warnings. */
    static const char *const harmless[] = {
        "#", "Chassis", "Non-Chassis", "Hostname:", "DR path", "ibwarn:", "src/"};
    for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
        if (scan_text(&line, harmless[i]))
            return;
    if (assembly->has_records && !scan_end_of_line(&line) && assembly->trailing.count++ == 0)
        assembly->trailing.first = assembly->lines.number;
}

void assembly_note_record(struct assembly *assembly)
{
    if (!assembly->inside.count)
        assembly->inside.first = assembly->trailing.first;
    assembly->inside.count += assembly->trailing.count;
    assembly->trailing.count = 0;
    assembly->has_records = true;
}

/* FABRIC_NO_NODE if the file does not describe it. */
static uint32_t peer_of(const struct assembly *assembly, const struct cable_end *end)
{
    uint64_t peer = FABRIC_NO_NODE;
    guid_table_find(assembly->indices, end->peer_key, &peer);
    return peer;
}

/* Checks that the far end leads back here, and gives this end the slower of their two rates. */
static int match_end(struct assembly *assembly, struct cable_end *end)
{
    assembly->lines.path = end->path;
    assembly->lines.number = end->line;
    uint32_t peer = peer_of(assembly, end);
    if (peer == FABRIC_NO_NODE)
        return ASSEMBLY_FAIL(assembly,
                             "the cable leads to \"%s\", which the file does not describe; "
                             "is the file cut short?",
                             end->peer_name);
    if (check_port(assembly, peer, end->peer_port))
        return EINVAL;
    uint32_t far_index = port_of(assembly, peer, end->peer_port)->peer;
    if (far_index == FABRIC_NO_NODE)
        return ASSEMBLY_FAIL(assembly,
                             "the cable leads to port %" PRIu64
                             " of \"%s\", which lists no cable there "
                             "(line %u); is the file cut short?",
                             end->peer_port, end->peer_name, assembly->node_lines.items[peer]);
    const struct cable_end *far = &assembly->ends.items[far_index];
    if (far == end)
        return ASSEMBLY_FAIL(assembly, "the cable leads from a port to the same port");
    if (peer_of(assembly, far) != end->node || far->peer_port != end->port)
        return ASSEMBLY_FAIL(
            assembly,
            "the cable leads to port %" PRIu64 " of \"%s\", but line %u connects that "
            "to port %" PRIu64 " of \"%s\"",
            end->peer_port, end->peer_name, far->line, far->peer_port, far->peer_name);
    bool far_is_slower = link_rate_mbps(far->rate) < link_rate_mbps(end->rate) ||
                         (link_rate_mbps(far->rate) == link_rate_mbps(end->rate) &&
                          far->rate.speed < end->rate.speed);
    if (far->rate.lanes && (!end->rate.lanes || far_is_slower))
        end->rate = far->rate;
    return 0;
}

static int connect_cables(struct assembly *assembly)
{
    VECTOR_FOR_EACH(end, &assembly->ends)
        if (match_end(assembly, end))
            return EINVAL;
    VECTOR_FOR_EACH(end, &assembly->ends) {
        struct fabric_port *port = port_of(assembly, end->node, end->port);
        port->peer = peer_of(assembly, end);
        port->peer_port = end->peer_port;
        port->rate = end->rate.lanes ? end->rate : DEFAULT_RATE;
        if (end->peer_port_guid && assembly->fabric->nodes.items[port->peer].type != NODE_SWITCH)
            port_of(assembly, port->peer, port->peer_port)->guid = end->peer_port_guid;
    }
    return 0;
}

static int claim_guid(struct assembly *assembly, struct guid_table **lines, uint64_t guid,
                      const char *kind)
{
    uint64_t line;
    if (!guid)
        return ASSEMBLY_FAIL(assembly, "a %s GUID cannot be 0", kind);
    if (guid_table_find(*lines, guid, &line) && line == assembly->lines.number)
        return ASSEMBLY_FAIL(assembly,
                             "ports of this node share the GUID 0x%016" PRIx64
                             ", as in a fabric with planes, which Weft cannot manage",
                             guid);
    if (guid_table_find(*lines, guid, &line))
        return ASSEMBLY_FAIL(assembly,
                             "%s GUID 0x%016" PRIx64 " also belongs to the node at line %" PRIu64,
                             kind, guid, line);
    guid_table_put(lines, guid, assembly->lines.number);
    return 0;
}

static int check_guids(struct assembly *assembly)
{
    struct guid_table *nodes = NULL, *ports = NULL;
    int code = 0;
    for (size_t index = 0; index < assembly->node_lines.count && !code; index++) {
        const struct fabric_node *node = &assembly->fabric->nodes.items[index];
        assembly->lines.number = assembly->node_lines.items[index];
        code = claim_guid(assembly, &nodes, node->guid, "node");
        for (unsigned number = 0; number <= node->port_count && !code; number++)
            if (node->type == NODE_SWITCH ? number == 0
                                          : node->ports[number].peer != FABRIC_NO_NODE)
                code = claim_guid(assembly, &ports, node->ports[number].guid, "port");
    }
    shared_unref(nodes);
    shared_unref(ports);
    return code;
}

static uint32_t find_origin(const struct assembly *assembly)
{
    const struct fabric *fabric = assembly->fabric;
    VECTOR_FOR_EACH(node, &fabric->nodes)
        if (node->guid == assembly->origin_guid)
            return node - fabric->nodes.items;
    VECTOR_FOR_EACH(node, &fabric->nodes)
        if (node->type == NODE_CA && node->ports[fabric_first_endport(node)].peer != FABRIC_NO_NODE)
            return node - fabric->nodes.items;
    return 0;
}

struct fabric *assembly_finish(struct assembly *assembly, int code)
{
    struct fabric *fabric = assembly->fabric;
    const char *path = assembly->lines.path;
    if (!code && !fabric->nodes.count)
        code = error_set(assembly->error, EINVAL,
                         "%s: describes no nodes; expected the output of ibnetdiscover, "
                         "or of iblinkinfo, a subnet list or a JSON dump",
                         assembly->lines.path);
    if (code || connect_cables(assembly) || check_guids(assembly)) {
        fabric_free(fabric);
        fabric = NULL;
    } else {
        fabric->origin = find_origin(assembly);
    }
    if (fabric && assembly->inside.count)
        log_warning(
            "%s:%u: text on this line means nothing to Weft, and is passed over; such lines: %u",
            path, assembly->inside.first, assembly->inside.count);
    VECTOR_FOR_EACH(text, &assembly->included)
        free(*text);
    VECTOR_FREE(&assembly->included);
    shared_unref(assembly->indices);
    VECTOR_FREE(&assembly->node_lines);
    VECTOR_FREE(&assembly->ends);
    return fabric;
}
