/*
 * weftctl why: all that is known about a port, as sentences. Each check adds those of one subject.
 */
#include <errno.h>
#include <inttypes.h>
#include <sys/param.h>

#include "core/control/commands/commands.h"
#include "core/control/commands/partition_names.h"
#include "core/control/history/wording.h"
#include "core/control/lookup.h"
#include "core/control/output.h"
#include "core/control/perfmgr/perfmgr.h"
#include "core/control/selection.h"
#include "core/control/state.h"
#include "core/control/watch/watch.h"
#include "core/policy/policy.h"
#include "core/wire/field.h"
#include "sa/inspect.h"

enum { EVENTS_SHOWN = 3, MOST_NODES_WITH_EVENTS = 128 };

struct inquiry {
    struct control *control; /* NULL offline */
    const struct map *map;
    struct sm_status status;
    const struct map *recalled; /* the map with what has left it */
    problem_list problems;
    bool shows_events;

    /* The port in question. */
    struct port_ref ref;
    const struct node *node;
    const struct port *port;
    struct endpoint endpoint; /* that port, one of its virtual ports, or none */
    json_t *findings;
};

static void add_finding(struct inquiry *inquiry, const char *subject, bool is_problem, json_t *text)
{
    json_array_append_new(inquiry->findings, json_pack("{ss sb so}", "subject", subject, "problem",
                                                       is_problem, "text", text));
}

#define FACT(subject, ...) add_finding(inquiry, subject, false, json_text(__VA_ARGS__))
#define PROBLEM(subject, ...) add_finding(inquiry, subject, true, json_text(__VA_ARGS__))

static const char *why_down(const struct port *port)
{
    switch (field_get(port->info, IB_PORT_PHYS_STATE_F)) {
    case PHYSICAL_DISABLED:
        return "the port has been disabled; weftctl port enable turns it on";
    case PHYSICAL_SLEEP:
        return "the port sleeps until the far end wakes it";
    case PHYSICAL_POLLING:
        return "it hears nothing: there is no cable, the cable is bad, or the far end is off or "
               "disabled";
    default:
        return "the link is still training; if that lasts, the cable is bad or the ends share no "
               "speed";
    }
}

static const char *why_not_active(const struct inquiry *inquiry)
{
    if (inquiry->port->exclusion || inquiry->node->ports[0].exclusion ||
        (inquiry->port->peer.node && link_exclusion(inquiry->map, inquiry->ref)))
        return "the SM has set it aside";
    if (inquiry->control && inquiry->status.state != SM_MASTER)
        return "only the master activates ports, and this SM is not the master";
    if (inquiry->control && !inquiry->status.subnet_up)
        return "the SM is still bringing the subnet up";
    return "the SM has yet to activate it, or the port refused; weftctl sweep tries again";
}

struct clause {
    char text[2 * sizeof(struct name)];
};

static struct clause former_cable(const struct inquiry *inquiry)
{
    struct clause clause = {""};
    struct port_ref peer = map_port(inquiry->recalled, inquiry->ref)->peer;
    struct lost_cable cable;
    if (!peer.node)
        return clause;
    bool has_time =
        inquiry->control &&
        watch_find_loss(inquiry->control->watch, inquiry->node->guid, inquiry->ref.port, &cable);
    snprintf(clause.text, sizeof clause.text, "; it was cabled to %s%s%s",
             port_name(inquiry->recalled, peer).text, has_time ? " until " : "",
             has_time ? wall_text(cable.time).text : "");
    return clause;
}

static void check_link(struct inquiry *inquiry)
{
    const struct map *map = inquiry->map;
    const struct port *port = inquiry->port, *peer = map_port(map, port->peer);
    if (inquiry->node->type != NODE_SWITCH && !port->guid && *former_cable(inquiry).text)
        PROBLEM("link", "the port has left the subnet%s", former_cable(inquiry).text);
    else if (inquiry->node->type != NODE_SWITCH && !port->guid)
        PROBLEM("link", "the port is not in this subnet: it has no link, or its cable leads to "
                        "another subnet, which needs an SM of its own");
    else if (port->state == PORT_NO_CHANGE)
        PROBLEM("link", "its state is unknown: the device has not answered for this port");
    else if (port->state == PORT_DOWN)
        PROBLEM("link", "Down, because %s%s", why_down(port), former_cable(inquiry).text);
    else if (port->state != PORT_ACTIVE)
        PROBLEM("link", "%s and not Active, because %s", port_state_name(port->state),
                why_not_active(inquiry));
    else if (peer && peer->state != PORT_ACTIVE)
        PROBLEM("link", "Active, but the far end is %s", port_state_name(peer->state));
    if (!peer)
        return;
    FACT("link", "cabled to %s, at %s with MTU %u", port_name(map, port->peer).text,
         rate_text(port->rate).text, mtu_bytes(port->mtu));
    if (link_is_slow(map, inquiry->ref))
        PROBLEM("link",
                "both ends support %s: the cable is bad or of a lower grade, or a setting limits "
                "the link",
                rate_text(link_capability(map, inquiry->ref)).text);
}

static void check_exclusion(struct inquiry *inquiry)
{
    struct port_ref ref = inquiry->ref, peer = inquiry->port->peer;
    const struct port_ref suspects[] = {ref, port_ref(ref.port ? ref.node : NO_NODE, 0), peer,
                                        port_ref(peer.node, 0)};
    for (size_t i = 0; i < ARRAY_SIZE(suspects); i++) {
        const struct port *port = map_port(inquiry->map, suspects[i]);
        if (port && port->exclusion)
            PROBLEM("trouble", "%s: %s", port_name(inquiry->map, suspects[i]).text,
                    exclusion_text(port->exclusion));
        if (port && port->agent_faults)
            PROBLEM("trouble", "%s: %s", port_name(inquiry->map, suspects[i]).text,
                    agent_fault_text(port->agent_faults));
    }
}

/* The LIDs that a switch sends out of a port, those of the node `except` aside. */
static unsigned count_forwarded(const struct map *map, struct port_ref output, uint32_t except)
{
    const struct node *node = map_node(map, output.node);
    unsigned count = 0;
    for (unsigned lid = 1; node && node->lft && lid <= map->top_lid; lid++) {
        uint32_t owner =
            node_out_port(node, lid) == output.port ? map_find_lid(map, lid).node : NO_NODE;
        count += owner && owner != except;
    }
    return count;
}

static void check_routes_through(struct inquiry *inquiry)
{
    const struct node *node = inquiry->node;
    if (!node->lft)
        return;
    if (inquiry->port->peer.node)
        FACT("routes", "LIDs that the switch forwards through this port: %u",
             count_forwarded(inquiry->map, inquiry->ref, NO_NODE));
    if (inquiry->ref.port)
        return;
    unsigned active = 0, entries = 0;
    FOR_EACH_PORT(number, node) {
        active += node->ports[number].state == PORT_ACTIVE;
        entries += count_forwarded(inquiry->map, node->ports[number].peer, node->id);
    }
    FACT("link", "%u of its %u ports are Active", active, node->port_count);
    FACT("routes", "table entries by which its neighbours reach other nodes through it: %u",
         entries);
}

static void check_routes_to(struct inquiry *inquiry)
{
    unsigned lid = inquiry->endpoint.lid;
    if (!inquiry->endpoint.guid || !inquiry->map->routes ||
        inquiry->port->exclusion == EXCLUDED_DRAINED)
        return;
    if (!lid) {
        PROBLEM("routes", "it has no LID, so nothing is routed to it");
        return;
    }
    unsigned switches = 0, lacking = 0;
    const struct node *example = NULL;
    FOR_EACH_SWITCH(node, inquiry->map) {
        switches++;
        if (node_out_port(node, lid) == NO_ROUTE && !lacking++)
            example = node;
    }
    if (example)
        PROBLEM("routes", "%u of %u switches have no route to its LID %u, such as %s", lacking,
                switches, lid, node_name(example).text);
    else
        FACT("routes", "every switch has a route to its LID %u", lid);
}

static bool holds_pkey(const struct endpoint *endpoint, uint16_t pkey)
{
    for (size_t index = 0; index < endpoint_pkey_count(endpoint); index++)
        if (endpoint->pkeys[index] == pkey)
            return true;
    return false;
}

static void check_partitions(struct inquiry *inquiry)
{
    const struct map *map = inquiry->map;
    const struct endpoint *endpoint = &inquiry->endpoint;
    if (!endpoint->pkeys || !map->policy)
        return;
    struct wanted_pkeys wanted = {0};
    policy_endpoint_pkeys(map->policy, map, endpoint, &wanted);
    VECTOR_FOR_EACH(pkey, &wanted.keys) {
        json_t *name = json_membership(map, *pkey);
        if (holds_pkey(endpoint, *pkey))
            FACT("partition", "member of %s", json_string_value(name));
        else
            PROBLEM("partition",
                    "it should be in %s, but its table of %u keys does not hold that one",
                    json_string_value(name), endpoint_pkey_capacity(map, endpoint));
        json_decref(name);
    }
    VECTOR_FREE(&wanted.keys);
}

static void check_settings(struct inquiry *inquiry)
{
    const struct port *port = inquiry->port;
    if (!inquiry->control || !port->lid || !inquiry->map->policy)
        return;
    uint64_t prefix = field_get64(port->info, IB_PORT_GID_PREFIX_F);
    if (prefix != inquiry->map->policy->options.subnet_prefix)
        PROBLEM("prefix",
                "it has the subnet prefix 0x%016" PRIx64 ", not the configured 0x%016" PRIx64,
                prefix, inquiry->map->policy->options.subnet_prefix);
    if (inquiry->node->type == NODE_CA && port->capabilities2 & CAP2_VIRTUAL_PORTS &&
        !options_enable_vports(&inquiry->map->policy->options))
        FACT("virtual", "the adapter offers virtual ports, which stay Down without virt_enabled 2");
}

static void report_vport(struct inquiry *inquiry, const struct vport *vport)
{
    struct endpoint endpoint = endpoint_of_vport(inquiry->node, vport);
    char detail[64] = "it has no LID yet";
    if (endpoint.lid)
        snprintf(detail, sizeof detail, "it %s LID %u",
                 endpoint_borrows_lid(&endpoint) ? "shares" : "has its own", endpoint.lid);
    add_finding(inquiry, "virtual", vport->fault || endpoint.state != PORT_ACTIVE,
                json_text("virtual port %u, \"%s\" (0x%016" PRIx64 "), is %s: %s", vport->index,
                          vport->description, vport_shown_guid(vport),
                          port_state_name(vport_state(vport)),
                          vport->fault ? vport_fault_text(vport->fault) : detail));
}

static void check_vports(struct inquiry *inquiry)
{
    FOR_EACH_VPORT(vport, inquiry->node)
        if (vport->port == inquiry->ref.port)
            report_vport(inquiry, vport);
}

static void check_joins(struct inquiry *inquiry)
{
    struct sa_refusal refusal;
    if (inquiry->control && inquiry->endpoint.guid &&
        sa_last_refusal(sm_sa(inquiry->control->settings.sm), inquiry->endpoint.guid, &refusal))
        PROBLEM("multicast", "its join of %s was refused %s ago: %s (refusals so far: %" PRIu64 ")",
                gid_text(refusal.mgid).text, duration_text(clock_now() - refusal.when).text,
                refusal.reason, refusal.count);
}

static void check_errors(struct inquiry *inquiry)
{
    struct port_counters counters;
    if (inquiry->control &&
        perfmgr_read_port(inquiry->control->perfmgr, inquiry->node->guid, inquiry->ref.port,
                          &counters) &&
        counters_faults(&counters))
        PROBLEM("errors", "it has counted %" PRIu64 " errors, lately %.1f a minute",
                counters_faults(&counters), counters_faults_per_minute(&counters));
}

static bool concerns(const struct problem *problem, const struct node *node, unsigned number)
{
    return port_ref_equal(problem->port, port_ref(node->id, number)) ||
           (problem->peer.guid == node->guid && problem->peer.port == number);
}

/* Those that no other check finds. */
static void check_problems(struct inquiry *inquiry)
{
    VECTOR_FOR_EACH(problem, &inquiry->problems)
        if ((problem->kind == PROBLEM_FLAPPING || problem->kind == PROBLEM_TRAPS ||
             problem->kind == PROBLEM_AUTO_DRAINED || problem->kind == PROBLEM_MISCABLED ||
             problem->kind == PROBLEM_DISABLED) &&
            concerns(problem, inquiry->node, inquiry->ref.port))
            PROBLEM(problem_kind_name(problem->kind), "%s", problem->text);
}

static entry_list find_entries(const struct inquiry *inquiry, struct entry_filter filter)
{
    entry_list entries = {0};
    filter.until = INT64_MAX;
    filter_add_subject(&filter, (struct subject){inquiry->node->guid, inquiry->ref.port, false});
    if (inquiry->control && inquiry->shows_events)
        history_find(watch_history(inquiry->control->watch), &filter, &entries, NULL);
    filter_destroy(&filter);
    return entries;
}

static void check_events(struct inquiry *inquiry)
{
    entry_list entries =
        find_entries(inquiry, (struct entry_filter){.last = EVENTS_SHOWN, .most_details = 1});
    for (size_t at = entries.count; at--;) {
        const struct entry *entry = entries.items[at];
        const struct detail *own = entry->details.items;
        FACT("event", "%s %s", wall_text(own ? own->time : entry->time).text,
             own && own->text ? own->text : entry->text);
    }
    entries_free(&entries);
}

static void check_departure(struct inquiry *inquiry)
{
    const struct node *node = inquiry->node;
    struct lost_cable cable;
    int64_t left_at = 0;
    FOR_EACH_PORT(number, node)
        if (watch_find_loss(inquiry->control->watch, node->guid, number, &cable))
            left_at = MAX(left_at, cable.time);
    if (left_at)
        PROBLEM("left", "it left the subnet %s ago, at %s", wall_age_text(left_at).text,
                wall_text(left_at).text);
    else
        PROBLEM("left", "it is not in the subnet");

    struct entry_filter filter = {.since = left_at - 2 * WALL_MINUTE, .last = 1};
    VECTOR_PUSH(&filter.kinds, "link-down");
    VECTOR_PUSH(&filter.kinds, "switch-down");
    entry_list entries = find_entries(inquiry, filter);
    VECTOR_FOR_EACH(entry, &entries)
        if ((*entry)->counts[DETAIL_NODE] > 1)
            FACT("left", "it did not go alone: %s", (*entry)->text);
        else
            FACT("left", "nothing else left with it");
    entries_free(&entries);
}

static void check_former_cable(struct inquiry *inquiry)
{
    struct port_ref peer = inquiry->port->peer;
    const struct port *now = map_port(inquiry->map, peer);
    if (!peer.node)
        return;
    if (now && now->state == PORT_DOWN)
        PROBLEM("link", "it was cabled to %s, which is Down, because %s",
                port_name(inquiry->map, peer).text, why_down(now));
    else
        PROBLEM("link", "it was cabled to %s, %s", port_name(inquiry->recalled, peer).text,
                !now             ? "whose node has left too"
                : now->exclusion ? exclusion_text(now->exclusion)
                                 : "which has a link again");
}

static json_t *examine_absent(struct inquiry *inquiry, unsigned number)
{
    static void (*const checks[])(struct inquiry *) = {check_departure, check_former_cable,
                                                       check_problems, check_events};
    inquiry->ref = port_ref(inquiry->node->id, number);
    inquiry->port = &inquiry->node->ports[number];
    inquiry->findings = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        checks[i](inquiry);
    return json_pack("{so ss so}", "port", json_port(inquiry->recalled, inquiry->ref), "state",
                     "Absent", "findings", inquiry->findings);
}

static json_t *examine(struct inquiry *inquiry, unsigned number)
{
    static void (*const checks[])(struct inquiry *) = {
        check_link,       check_exclusion, check_routes_through, check_routes_to,
        check_partitions, check_settings,  check_vports,         check_joins,
        check_errors,     check_problems,  check_events,
    };
    inquiry->ref = port_ref(inquiry->node->id, number);
    inquiry->endpoint = endpoint_of_port(inquiry->node, number);
    inquiry->port = &inquiry->node->ports[number];
    inquiry->findings = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        checks[i](inquiry);
    return json_pack("{so ss so}", "port", json_port(inquiry->map, inquiry->ref), "state",
                     port_state_name(inquiry->port->state), "findings", inquiry->findings);
}

static json_t *examine_vport(struct inquiry *inquiry, struct vport_ref ref)
{
    static void (*const checks[])(struct inquiry *) = {check_link, check_exclusion, check_routes_to,
                                                       check_partitions, check_joins};
    const struct vport *vport = map_vport(inquiry->map, ref);
    inquiry->ref = ref.port;
    inquiry->node = map_node(inquiry->map, ref.port.node);
    inquiry->port = map_port(inquiry->map, ref.port);
    inquiry->endpoint = endpoint_of_vport(inquiry->node, vport);
    inquiry->findings = json_array();
    report_vport(inquiry, vport);
    for (size_t i = 0; i < ARRAY_SIZE(checks); i++)
        checks[i](inquiry);
    return json_pack("{so ss so}", "port", json_vport(inquiry->map, ref), "state",
                     port_state_name(vport_state(vport)), "findings", inquiry->findings);
}

static void print_ports(struct request *request, const json_t *ports)
{
    for (size_t i = 0; i < json_array_size(ports); i++) {
        const json_t *port = json_array_get(ports, i),
                     *findings = json_object_get(port, "findings");
        print_value(request, request->out, json_object_get(port, "port"));
        fprintf(request->out, " is %s\n", member_text(port, "state"));
        for (size_t j = 0; j < json_array_size(findings); j++) {
            const json_t *finding = json_array_get(findings, j);
            fprintf(request->out, "%c %-10s %s\n",
                    json_is_true(json_object_get(finding, "problem")) ? '!' : ' ',
                    member_text(finding, "subject"), member_text(finding, "text"));
        }
    }
}

/* A whole adapter means all its ports; a whole switch, itself and its ports with a problem. */
static bool is_part_of_whole(const struct inquiry *inquiry, bool is_present, unsigned number)
{
    const struct node *node = inquiry->node;
    if (node->type != NODE_SWITCH)
        return number && (is_present || node->ports[number].peer.node);
    if (is_present && number)
        VECTOR_FOR_EACH(problem, &inquiry->problems)
            if (concerns(problem, node, number))
                return true;
    return !number;
}

int command_why(struct request *request, struct error *error)
{
    struct selection selection = selection_new(request->control, request->map);
    struct vport_ref vport;
    int code = lookup_vport(request->map, request_argument(request, 0), &vport, error);
    bool is_vport = !code;
    if (code == ENOENT)
        code = selection_add(&selection, request_argument(request, 0), error);
    if (code) {
        selection_destroy(&selection);
        return code;
    }
    struct inquiry inquiry = {.control = request->control,
                              .map = request->map,
                              .recalled = selection.map,
                              .problems = control_find_problems(request->control, request->map),
                              .shows_events = selection.ports.count <= MOST_NODES_WITH_EVENTS};
    if (request->control)
        sm_read_status(request->control->settings.sm, &inquiry.status);
    json_t *ports = json_array();
    if (is_vport)
        json_array_append_new(ports, examine_vport(&inquiry, vport));
    VECTOR_FOR_EACH(ref, &selection.ports) {
        bool is_present = selection_is_present(&selection, *ref);
        inquiry.node = map_node(is_present ? inquiry.map : inquiry.recalled, ref->node);
        for (unsigned number = 0; number <= inquiry.node->port_count; number++)
            if (ref->port ? number == ref->port : is_part_of_whole(&inquiry, is_present, number))
                json_array_append_new(ports,
                                      (is_present ? examine : examine_absent)(&inquiry, number));
    }
    VECTOR_FREE(&inquiry.problems);
    selection_destroy(&selection);
    return reply(request, ports, print_ports);
}
