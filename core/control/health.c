#include "core/control/health.h"

#include <inttypes.h>
#include <stdarg.h>
#include <sys/param.h>

#include "core/control/output.h"
#include "core/wire/field.h"

enum { LANES_OF_A_CONNECTOR = 4 };

struct port_ref find_node_port(const struct map *map, uint64_t node_guid, unsigned port)
{
    const struct node *node = map_find_node(map, node_guid);
    return node && port <= node->port_count ? port_ref(node->id, port) : port_ref(NO_NODE, 0);
}

bool port_is_disabled(const struct port *port)
{
    return port->state == PORT_DOWN &&
           field_get(port->info, IB_PORT_PHYS_STATE_F) == PHYSICAL_DISABLED;
}

/* Starting from a switch where there is one lists the hosts of each leaf together. */
bool link_starts_here(const struct map *map, struct port_ref end)
{
    const struct node *node = map_node(map, end.node);
    struct port_ref far = node->ports[end.port].peer;
    const struct node *peer = map_node(map, far.node);
    if (!peer)
        return false;
    if ((node->type == NODE_SWITCH) != (peer->type == NODE_SWITCH))
        return node->type == NODE_SWITCH;
    return node == peer ? end.port < far.port : node->guid < peer->guid;
}

static struct link_rate port_capability(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    const struct port *port = &node->ports[ref.port];
    const struct port *endport = &node->ports[node_endport(node, ref.port)];
    return link_rate_supported(port->info, endport->capabilities, endport->capabilities2,
                               port->fdr10 & FDR10_SUPPORTED);
}

struct link_rate link_capability(const struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    struct link_rate near = port_capability(map, end), far = port_capability(map, port->peer);
    /* A switch that claims 8 or 12 lanes needs several connectors for them. */
    unsigned cable_lanes = MAX(port->rate.lanes, LANES_OF_A_CONNECTOR);
    struct link_rate best = {MIN(MIN(near.lanes, far.lanes), cable_lanes),
                             MIN(near.speed, far.speed)};
    return link_rate_mbps(best) > link_rate_mbps(port->rate) ? best : port->rate;
}

bool link_is_slow(const struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    return port->state >= PORT_INIT &&
           link_rate_mbps(link_capability(map, end)) > link_rate_mbps(port->rate);
}

enum port_state link_state(const struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    return MIN(port->state, map_port(map, port->peer)->state);
}

static enum exclusion end_exclusion(const struct map *map, struct port_ref end)
{
    const struct port *ports = map_node(map, end.node)->ports;
    return ports[end.port].exclusion ? ports[end.port].exclusion : ports[0].exclusion;
}

enum exclusion link_exclusion(const struct map *map, struct port_ref end)
{
    enum exclusion near = end_exclusion(map, end);
    return near ? near : end_exclusion(map, map_port(map, end)->peer);
}

bool link_has_problem(const struct map *map, struct port_ref end)
{
    return link_state(map, end) != PORT_ACTIVE || link_exclusion(map, end) ||
           link_is_slow(map, end);
}

const char *problem_kind_name(enum problem_kind kind)
{
    static const char *const names[PROBLEM_KINDS] = {
        [PROBLEM_EXCLUDED] = "trouble",      [PROBLEM_LOST] = "lost",
        [PROBLEM_NOT_ACTIVE] = "not-active", [PROBLEM_NO_IPOIB] = "no-ipoib",
        [PROBLEM_ERRORS] = "errors",         [PROBLEM_SLOW] = "slow",
        [PROBLEM_MISCABLED] = "miscabled",   [PROBLEM_DRAINED] = "drained",
        [PROBLEM_DISABLED] = "disabled",     [PROBLEM_FLAPPING] = "flapping",
        [PROBLEM_TRAPS] = "traps",           [PROBLEM_AUTO_DRAINED] = "auto-drained",
        [PROBLEM_VPORT] = "vport",
    };
    return names[kind];
}

void problem_add(problem_list *problems, enum problem_kind kind, struct port_ref port,
                 const char *format, ...)
{
    struct problem problem = {.kind = kind, .port = port};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem.text, sizeof problem.text, format, arguments);
    va_end(arguments);
    VECTOR_PUSH(problems, problem);
}

static void check_port(const struct map *map, struct port_ref ref, problem_list *problems)
{
    const struct port *port = map_port(map, ref), *peer = map_port(map, port->peer);
    bool starts_link = link_starts_here(map, ref);
    if (port->exclusion && (starts_link || !peer || peer->exclusion != port->exclusion))
        problem_add(problems,
                    port->exclusion == EXCLUDED_DRAINED ? PROBLEM_DRAINED : PROBLEM_EXCLUDED, ref,
                    "%s", exclusion_text(port->exclusion));
    if (port->agent_faults)
        problem_add(problems, PROBLEM_EXCLUDED, ref, "%s; its traffic is left to flow",
                    agent_fault_text(port->agent_faults));
    if (!starts_link)
        return;
    if (link_state(map, ref) != PORT_ACTIVE && !link_exclusion(map, ref))
        problem_add(problems, PROBLEM_NOT_ACTIVE, ref, "the link is %s, not Active",
                    port_state_name(link_state(map, ref)));
    if (link_is_slow(map, ref))
        problem_add(problems, PROBLEM_SLOW, ref, "the link runs at %s, but both ends support %s",
                    rate_text(port->rate).text, rate_text(link_capability(map, ref)).text);
}

void find_map_problems(const struct map *map, problem_list *problems)
{
    FOR_EACH_NODE(node, map) {
        for (unsigned number = 0; number <= node->port_count; number++)
            check_port(map, port_ref(node->id, number), problems);
        /* Virtual functions that nobody uses yet have no GUID. */
        FOR_EACH_VPORT(vport, node)
            if (vport->fault && vport->fault != VPORT_NO_GUID)
                problem_add(problems, PROBLEM_VPORT, port_ref(node->id, vport->port),
                            "virtual port %u (0x%016" PRIx64 ") is refused: %s", vport->index,
                            vport_shown_guid(vport), vport_fault_text(vport->fault));
    }
}
