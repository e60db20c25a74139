/*
 * A cable is known by the node GUIDs and port numbers of its ends. One that is gone has moved if
 * either end now has another cable that is new; otherwise it is missing. The cables of a node that
 * is itself missing or new are listed too, since each may need a hand.
 */
#include "core/control/cabling/compare.h"

#include <string.h>

#include "core/control/cabling/replaced.h"
#include "core/control/output.h"

struct comparison {
    struct side before, after;
    const struct planned_fabric *planned; /* NULL unless the earlier side is a plan */
    struct guid_table *explained;         /* the new cables that old ones turned into */
    struct listing *listing;
    size_t count;
};

/* A listing without node GUIDs gives an adapter that of a port, and the other may know better. */
static void borrow_node_guids(struct fabric *fabric, const struct fabric *other)
{
    struct guid_table *owners = NULL;
    VECTOR_FOR_EACH(node, &other->nodes)
        for (unsigned number = 1; node->type != NODE_SWITCH && number <= node->port_count; number++)
            if (node->ports[number].peer != FABRIC_NO_NODE)
                guid_table_put(&owners, node->ports[number].guid, node->guid);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        if (node->type != NODE_SWITCH && node->guid == node->ports[fabric_first_endport(node)].guid)
            guid_table_find(owners, node->guid, &node->guid);
    shared_unref(owners);
}

static bool same_end(struct end a, struct end b)
{
    return a.node && b.node && a.node->guid == b.node->guid && a.port == b.port;
}

static bool comes_first(struct end a, struct end b)
{
    if ((a.node->type == NODE_SWITCH) != (b.node->type == NODE_SWITCH))
        return a.node->type == NODE_SWITCH;
    return a.node == b.node ? a.port < b.port : a.node->guid < b.node->guid;
}

/* Names a cable of the later side. */
static uint64_t cable_key(const struct side *side, struct end end)
{
    struct end far = far_end(side, end), first = comes_first(end, far) ? end : far;
    return (uint64_t)(first.node - side->fabric->nodes.items) << 8 | first.port;
}

static json_t *json_node_port(const char *name, uint64_t guid, unsigned port)
{
    json_t *place = json_place(name, guid, port);
    if (planned_guid_is_invented(guid))
        json_object_set_new(place, "guid", json_null());
    return place;
}

static json_t *json_end(struct end end)
{
    return end.node ? json_node_port(end.node->description, end.node->guid, end.port) : json_null();
}

/* The plan's line for a port of the earlier side, or for a node its first line. */
static json_t *json_line(const struct comparison *comparison, struct end old)
{
    uint64_t first = UINT64_MAX, line;
    if (old.node)
        FOR_EACH_PORT(number, old.node) {
            uint64_t key =
                planned_end_key(old.node - comparison->before.fabric->nodes.items, number);
            if ((!old.port || old.port == number) &&
                guid_table_find(comparison->planned->lines, key, &line) && line < first)
                first = line;
        }
    return first == UINT64_MAX ? json_null() : json_integer((json_int_t)first);
}

static void add_row(struct comparison *comparison, struct end old, json_t *row)
{
    if (comparison->planned)
        json_object_set_new(row, "line", json_line(comparison, old));
    listing_add(comparison->listing, row);
    comparison->count++;
}

static void report(struct comparison *comparison, struct end old, const char *change,
                   struct end from, struct end to, json_t *was)
{
    add_row(comparison, old,
            json_pack("{ss so so so?}", "change", change, "from", json_end(from), "to",
                      json_end(to), "was", was));
}

static void compare_rates(struct comparison *comparison, struct end old, struct end now)
{
    struct link_rate was = old.node->ports[old.port].rate, is = now.node->ports[now.port].rate;
    if (was.lanes && link_rate_mbps(was) != link_rate_mbps(is))
        add_row(comparison, old,
                json_pack("{ss so so ss ss}", "change",
                          link_rate_mbps(is) < link_rate_mbps(was) ? "slowed" : "faster", "from",
                          json_end(now), "to", json_end(far_end(&comparison->after, now)), "was",
                          rate_text(was).text, "now", rate_text(is).text));
}

static void follow_old_cable(struct comparison *comparison, struct end near, struct end far)
{
    const struct side *after = &comparison->after;
    if (same_end(far_end(after, counterpart(after, near)), far)) {
        compare_rates(comparison, near, counterpart(after, near));
        return;
    }
    /* An adapter's cable is the same cable only if it is still in that adapter. */
    const struct end ends[] = {far, near};
    for (size_t i = 0; i < (far.node->type == NODE_SWITCH ? 2 : 1); i++) {
        struct end kept = counterpart(after, ends[i]), other = far_end(after, kept);
        if (!other.node || guid_table_find(comparison->explained, cable_key(after, kept), NULL))
            continue;
        guid_table_put(&comparison->explained, cable_key(after, kept), 1);
        report(comparison, near, "moved", kept, other, json_end(ends[!i]));
        compare_rates(comparison, near, kept);
        return;
    }
    report(comparison, near, "missing", near, far, NULL);
}

static void follow_new_cable(struct comparison *comparison, struct end near, struct end far)
{
    const struct side *before = &comparison->before;
    if (!same_end(far_end(before, counterpart(before, near)), far) &&
        !guid_table_find(comparison->explained, cable_key(&comparison->after, near), NULL))
        report(comparison, (struct end){0}, "new", near, far, NULL);
}

static void walk_cables(struct comparison *comparison, const struct side *side,
                        void (*follow)(struct comparison *comparison, struct end near,
                                       struct end far))
{
    /* Adapters go first: one that moved may have taken the port of a cable that is gone. */
    for (int to_switches = 0; to_switches <= 1; to_switches++)
        VECTOR_FOR_EACH(node, &side->fabric->nodes)
            for (struct end near = {node, 1}; near.port <= node->port_count; near.port++) {
                struct end far = far_end(side, near);
                if (far.node && comes_first(near, far) &&
                    (far.node->type == NODE_SWITCH) == to_switches)
                    follow(comparison, near, far);
            }
}

/* The node inside a switch is replaced with it, and gets no line of its own. */
static void report_replacements(struct comparison *comparison, const replacement_list *replacements)
{
    VECTOR_FOR_EACH(replacement, replacements) {
        const struct fabric_node *old = replacement->node;
        struct end new = {side_find(&comparison->after, old->guid), 0};
        if (!fabric_node_is_aggregation(old))
            report(comparison, (struct end){old, 0}, "replaced", new, (struct end){0},
                   json_node_port(old->description, replacement->old_guid, 0));
    }
}

static bool has_cable(const struct fabric_node *node)
{
    FOR_EACH_PORT(number, node)
        if (node->ports[number].peer != FABRIC_NO_NODE)
            return true;
    return false;
}

static void report_changes(struct comparison *comparison)
{
    const struct side *before = &comparison->before, *after = &comparison->after;
    struct end none = {0};
    VECTOR_FOR_EACH(node, &before->fabric->nodes)
        if (!side_find(after, node->guid))
            report(comparison, (struct end){node, 0}, "node-missing", (struct end){node, 0}, none,
                   NULL);
    walk_cables(comparison, before, follow_old_cable);
    VECTOR_FOR_EACH(node, &after->fabric->nodes)
        if (!side_find(before, node->guid) && (!comparison->planned || has_cable(node)))
            report(comparison, none, "node-new", (struct end){node, 0}, none, NULL);
    walk_cables(comparison, after, follow_new_cable);
}

/* Nodes that share a name are then shown by GUID, as a replaced switch and its successor are. */
static void count_names(struct request *request, const struct comparison *comparison)
{
    VECTOR_FOR_EACH(node, &comparison->after.fabric->nodes)
        request_count_name(request, node->description);
    VECTOR_FOR_EACH(node, &comparison->before.fabric->nodes) {
        const struct fabric_node *now = side_find(&comparison->after, node->guid);
        if (!planned_guid_is_invented(node->guid) &&
            (!now || strcmp(now->description, node->description) != 0))
            request_count_name(request, node->description);
    }
}

static size_t compare(struct request *request, struct comparison *comparison, bool is_partial)
{
    static const struct heading columns[] =
        {
            {"change", "CHANGE"}, {"from", "FROM"}, {"to", "TO"},
            {"was", "WAS"},       {"now", "NOW"},   {0},
        },
                                plan_columns[] = {
                                    {"change", "CHANGE"}, {"from", "FROM"}, {"to", "TO"},
                                    {"was", "PLANNED"},   {"line", "LINE"}, {0},
                                };
    struct side *before = &comparison->before, *after = &comparison->after;
    before->indices = fabric_index_guids(before->fabric);
    after->indices = fabric_index_guids(after->fabric);
    count_names(request, comparison);
    replacement_list replacements = adopt_successors(before, after);
    if (comparison->planned)
        planned_fabric_narrow(comparison->planned, after->fabric, is_partial);
    comparison->listing = listing_open(request, comparison->planned ? plan_columns : columns);
    report_replacements(comparison, &replacements);
    report_changes(comparison);
    listing_close(comparison->listing, comparison->planned ? "The cables are as planned."
                                                           : "The nodes and cables are the same.");
    request->has_answered = true;
    VECTOR_FREE(&replacements);
    shared_unref(comparison->explained);
    shared_unref(before->indices);
    shared_unref(after->indices);
    return comparison->count;
}

size_t compare_fabrics(struct request *request, struct fabric *before, struct fabric *after)
{
    borrow_node_guids(before, after);
    borrow_node_guids(after, before);
    return compare(request, &(struct comparison){.before.fabric = before, .after.fabric = after},
                   false);
}

size_t compare_with_plan(struct request *request, struct planned_fabric *planned,
                         struct fabric *actual, bool is_partial)
{
    return compare(request,
                   &(struct comparison){.before.fabric = planned->fabric,
                                        .after.fabric = actual,
                                        .planned = planned},
                   is_partial);
}
