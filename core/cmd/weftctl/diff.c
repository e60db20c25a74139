/*
 * weftctl diff. A cable is known by the node GUIDs and port numbers of its ends. One that is gone
 * has moved if either end now has another cable that is new; otherwise it is missing. The cables
 * of a node that is itself missing or new are listed too, since each may need a hand.
 */
#include <errno.h>
#include <string.h>

#include "core/cmd/weftctl/local.h"
#include "core/control/client.h"
#include "core/control/output.h"
#include "core/fabric/formats.h"

struct side {
    struct fabric *fabric;
    struct guid_table *indices; /* by node GUID */
};

struct end {
    const struct fabric_node *node;
    unsigned port;
};

struct comparison {
    struct side before, after;
    struct guid_table *explained; /* the new cables that old ones turned into */
    struct listing *listing;
};

/* A topology file has all that is compared, and is far quicker to write and read than a dump. */
static struct fabric *load_live(const struct request *request, struct error *error)
{
    char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    const char *words[] = {"export", "ibnetdiscover"};
    int code =
        client_call(request->control_path, words, ARRAY_SIZE(words), NULL, false, out, error);
    fclose(out);
    FILE *in = fmemopen(text, size, "r");
    struct fabric *fabric = code ? NULL : fabric_read("the live fabric", in, error);
    fclose(in);
    free(text);
    return fabric;
}

/* A listing without node GUIDs gives an adapter that of a port, and the other side may know better.
 */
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

static void index_side(struct side *side)
{
    for (size_t index = 0; index < side->fabric->nodes.count; index++)
        guid_table_put(&side->indices, side->fabric->nodes.items[index].guid, index);
}

static const struct fabric_node *find_node(const struct side *side, uint64_t guid)
{
    uint64_t index;
    return guid_table_find(side->indices, guid, &index) ? &side->fabric->nodes.items[index] : NULL;
}

/* The same port on another side; its node is NULL if it is not there. */
static struct end counterpart(const struct side *side, struct end end)
{
    const struct fabric_node *node = find_node(side, end.node->guid);
    return (struct end){node && end.port <= node->port_count ? node : NULL, end.port};
}

/* Its node is NULL if there is no cable. */
static struct end far_end(const struct side *side, struct end end)
{
    const struct fabric_port *port = end.node ? &end.node->ports[end.port] : NULL;
    if (!port || port->peer == FABRIC_NO_NODE)
        return (struct end){0};
    return (struct end){&side->fabric->nodes.items[port->peer], port->peer_port};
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

static json_t *json_end(struct end end)
{
    return end.node ? json_place(end.node->description, end.node->guid, end.port) : json_null();
}

static void report(struct comparison *comparison, const char *change, struct end from,
                   struct end to, json_t *was)
{
    listing_add(comparison->listing, json_pack("{ss so so so?}", "change", change, "from",
                                               json_end(from), "to", json_end(to), "was", was));
}

static void compare_rates(struct comparison *comparison, struct end old, struct end now)
{
    struct link_rate was = old.node->ports[old.port].rate, is = now.node->ports[now.port].rate;
    if (link_rate_mbps(was) != link_rate_mbps(is))
        listing_add(comparison->listing,
                    json_pack("{ss so so ss ss}", "change",
                              link_rate_mbps(is) < link_rate_mbps(was) ? "slowed" : "faster",
                              "from", json_end(now), "to",
                              json_end(far_end(&comparison->after, now)), "was",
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
        report(comparison, "moved", kept, other, json_end(ends[!i]));
        compare_rates(comparison, near, kept);
        return;
    }
    report(comparison, "missing", near, far, NULL);
}

static void follow_new_cable(struct comparison *comparison, struct end near, struct end far)
{
    const struct side *before = &comparison->before;
    if (!same_end(far_end(before, counterpart(before, near)), far) &&
        !guid_table_find(comparison->explained, cable_key(&comparison->after, near), NULL))
        report(comparison, "new", near, far, NULL);
}

static void walk(struct comparison *comparison, const struct side *side, const struct side *other,
                 const char *lone_node,
                 void (*follow)(struct comparison *comparison, struct end near, struct end far))
{
    VECTOR_FOR_EACH(node, &side->fabric->nodes)
        if (!find_node(other, node->guid))
            report(comparison, lone_node, (struct end){node, 0}, (struct end){0}, NULL);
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

int command_diff(struct request *request, struct error *error)
{
    static const struct heading columns[] = {
        {"change", "CHANGE"}, {"from", "FROM"}, {"to", "TO"}, {"was", "WAS"}, {"now", "NOW"}, {0},
    };
    struct comparison comparison = {0};
    struct side *before = &comparison.before, *after = &comparison.after;
    const char *second = request_argument(request, 1);
    before->fabric = fabric_load(request_argument(request, 0), NULL, error);
    if (before->fabric)
        after->fabric =
            second ? fabric_load(second, request->variation, error) : load_live(request, error);
    int code = after->fabric ? 0 : EINVAL;
    if (!code) {
        borrow_node_guids(before->fabric, after->fabric);
        borrow_node_guids(after->fabric, before->fabric);
        index_side(before);
        index_side(after);
        VECTOR_FOR_EACH(node, &after->fabric->nodes)
            request_count_name(request, node->description);
        VECTOR_FOR_EACH(node, &before->fabric->nodes) {
            const struct fabric_node *now = find_node(after, node->guid);
            if (!now || strcmp(now->description, node->description) != 0)
                request_count_name(request, node->description);
        }
        comparison.listing = listing_open(request, columns);
        walk(&comparison, before, after, "node-missing", follow_old_cable);
        walk(&comparison, after, before, "node-new", follow_new_cable);
        listing_close(comparison.listing, "The nodes and cables are the same.");
    }
    shared_unref(comparison.explained);
    shared_unref(before->indices);
    shared_unref(after->indices);
    fabric_free(before->fabric);
    fabric_free(after->fabric);
    return code;
}
