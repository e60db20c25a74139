/*
 * A row may leave open which port of which adapter it means, as when it names only a host. Such
 * rows wait for the others. Then each takes the port that really is cabled as the row says, and
 * those that find none share the ports that are left.
 */
#include "core/control/cabling/plan_fabric.h"

#include <errno.h>
#include <string.h>

#include "core/base/file.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/control/cabling/plan_names.h"
#include "core/control/cabling/sides.h"

enum round { ROUND_PLAIN, ROUND_AS_CABLED, ROUND_LEFT_OVER, ROUND_COUNT };

/* A port of the actual fabric or, from its count of nodes on, of an invented node. */
struct place {
    uint32_t node;
    unsigned port; /* 0 while it is open */
};

struct maker {
    const struct fabric *actual;
    struct planned_fabric *planned;
    struct plan_names *names;
    struct lines lines;
    struct error *error;
    uint32_t *copies;           /* by actual node: its index in the planned fabric, plus 1 */
    struct guid_table *unknown; /* by name: the last node that was invented for it */
    unsigned invented_switches;
};

struct full_name {
    char text[2 * PLAN_MAX_NAME + 4];
};

static const char *full_name(const struct plan_end *end, struct full_name *buffer)
{
    if (!*end->adapter)
        return end->node;
    stpcpy(stpcpy(stpcpy(buffer->text, end->node), " "), end->adapter);
    return buffer->text;
}

static struct named_nodes find_nodes(struct maker *maker, const struct plan_end *end)
{
    struct full_name buffer;
    return plan_names_find(maker->names, full_name(end, &buffer));
}

static const struct fabric_node *actual_node(const struct maker *maker, uint32_t index)
{
    return &maker->actual->nodes.items[index];
}

static uint32_t copy_node(struct maker *maker, uint32_t index)
{
    const struct fabric_node *node = actual_node(maker, index);
    if (!maker->copies[index])
        maker->copies[index] = 1 + fabric_add_node(maker->planned->fabric, node->type, node->guid,
                                                   node->port_count, node->description);
    return maker->copies[index] - 1;
}

static const struct fabric_port *planned_port(const struct maker *maker, struct place place)
{
    return &maker->planned->fabric->nodes.items[place.node].ports[place.port];
}

static bool is_taken(const struct maker *maker, uint32_t actual, unsigned port)
{
    return maker->copies[actual] &&
           planned_port(maker, (struct place){maker->copies[actual] - 1, port})->peer !=
               FABRIC_NO_NODE;
}

static void make_switch(struct fabric_node *node, unsigned port_count)
{
    node->type = NODE_SWITCH;
    node->ports = xreallocarray(node->ports, port_count + 1, sizeof *node->ports);
    while (node->port_count < port_count)
        node->ports[++node->port_count] = (struct fabric_port){.peer = FABRIC_NO_NODE};
}

/* A name that no node has is taken for a switch's if it has more ports than an adapter has. */
static int invent(struct maker *maker, const struct plan_end *end, struct place *place)
{
    enum { ADAPTER_PORTS = 2 };
    struct fabric *fabric = maker->planned->fabric;
    struct full_name buffer;
    const char *name = full_name(end, &buffer);
    uint64_t key = text_hash(name), index = FABRIC_NO_NODE;
    guid_table_find(maker->unknown, key, &index);
    *place = (struct place){index, end->port ? end->port : 1};
    if (index == FABRIC_NO_NODE ||
        (place->port <= ADAPTER_PORTS && planned_port(maker, *place)->peer != FABRIC_NO_NODE &&
         fabric->nodes.items[index].type != NODE_SWITCH)) {
        if (fabric->nodes.count >= 2 * (size_t)FABRIC_MAX_NODES)
            return lines_error(&maker->lines, maker->error,
                               "the plan has more nodes than a fabric can have");
        place->node = fabric_add_node(fabric, NODE_CA, INVENTED_GUIDS + fabric->nodes.count,
                                      ADAPTER_PORTS, name);
        guid_table_put(&maker->unknown, key, place->node);
    }
    struct fabric_node *node = &fabric->nodes.items[place->node];
    if (place->port <= node->port_count)
        return 0;
    if (node->type != NODE_SWITCH && maker->invented_switches++ == FABRIC_MAX_SWITCHES)
        return lines_error(&maker->lines, maker->error,
                           "the plan has more switches than a fabric can have");
    make_switch(node, place->port);
    return 0;
}

static int check_end(struct maker *maker, const struct plan_end *end, struct named_nodes found)
{
    if (!found.count && *end->adapter) {
        struct named_nodes owner = plan_names_find(maker->names, end->node);
        if (owner.count && actual_node(maker, *owner.items)->type == NODE_SWITCH)
            return lines_error(&maker->lines, maker->error,
                               "\"%s\" is a switch, so write its port as the number that weftctl "
                               "links shows, not as \"%s\"",
                               end->node, end->adapter);
    }
    if (!found.count)
        return 0;
    const struct fabric_node *node = actual_node(maker, *found.items);
    if (node->type == NODE_SWITCH && found.count > 1)
        return lines_error(&maker->lines, maker->error,
                           "%zu switches are called \"%s\"; give the GUID of the one that is meant",
                           found.count, end->node);
    if (node->type == NODE_SWITCH && !end->port)
        return lines_error(&maker->lines, maker->error, "the switch \"%s\" needs a port number",
                           end->node);
    for (size_t i = 0; i < found.count; i++)
        if (end->port <= actual_node(maker, found.items[i])->port_count)
            return 0;
    return lines_error(&maker->lines, maker->error, "\"%s\" has no port %u%s", node->description,
                       end->port,
                       found.is_host ? "; to choose an adapter, write its name as the port" : "");
}

/* The one port of the actual fabric that the end can mean; with port 0 if there is not just one. */
static struct place only_place(const struct maker *maker, const struct plan_end *end,
                               struct named_nodes found)
{
    if (found.count != 1 || found.is_host)
        return (struct place){0};
    bool has_one_port = actual_node(maker, *found.items)->port_count == 1;
    return (struct place){*found.items, end->port ? end->port : has_one_port};
}

static bool may_mean(struct maker *maker, const struct plan_end *end, struct place actual)
{
    struct named_nodes found = find_nodes(maker, end);
    for (size_t i = 0; i < found.count; i++)
        if (found.items[i] == actual.node)
            return !end->port || end->port == actual.port;
    return false;
}

/* A free port with a cable that the end may mean, and with `other`, one that leads there. */
static struct place choose_place(struct maker *maker, const struct plan_end *end,
                                 const struct place *other)
{
    if (other) {
        const struct fabric_port *port = &actual_node(maker, other->node)->ports[other->port];
        struct place far = {port->peer, port->peer_port};
        return port->peer != FABRIC_NO_NODE && may_mean(maker, end, far) ? far : (struct place){0};
    }
    struct named_nodes found = find_nodes(maker, end);
    for (size_t i = 0; i < found.count; i++) {
        const struct fabric_node *node = actual_node(maker, found.items[i]);
        for (unsigned port = 1; port <= node->port_count; port++)
            if ((!end->port || port == end->port) && node->ports[port].peer != FABRIC_NO_NODE &&
                !is_taken(maker, found.items[i], port))
                return (struct place){found.items[i], port};
    }
    return (struct place){0};
}

static int join(struct maker *maker, const struct place *ends)
{
    struct planned_fabric *planned = maker->planned;
    const struct fabric_port *first = planned_port(maker, ends[0]);
    if (first->peer == ends[1].node && first->peer_port == ends[1].port)
        return 0;
    if (first == planned_port(maker, ends[1]))
        return lines_error(&maker->lines, maker->error, "both ends are the same port");
    for (size_t i = 0; i < 2; i++) {
        uint64_t key = planned_end_key(ends[i].node, ends[i].port), line;
        if (guid_table_find(planned->lines, key, &line))
            return lines_error(&maker->lines, maker->error,
                               "port %u of \"%s\" has another cable at line %u", ends[i].port,
                               planned->fabric->nodes.items[ends[i].node].description,
                               (unsigned)line);
        guid_table_put(&planned->lines, key, maker->lines.number);
    }
    fabric_connect(planned->fabric, ends[0].node, ends[0].port, ends[1].node, ends[1].port,
                   (struct link_rate){0});
    return 0;
}

/* Whether the cable has been laid already, by a row that names it from its other end. */
static bool is_repeated(struct maker *maker, const struct plan_end *open, struct place known)
{
    if (!known.port || !is_taken(maker, known.node, known.port))
        return false;
    const struct fabric_port *port =
        planned_port(maker, (struct place){copy_node(maker, known.node), known.port});
    struct full_name buffer;
    if (open->port && open->port != port->peer_port)
        return false;
    if (strcasecmp(maker->planned->fabric->nodes.items[port->peer].description,
                   full_name(open, &buffer)) == 0)
        return true;
    struct named_nodes found = find_nodes(maker, open);
    for (size_t i = 0; i < found.count; i++)
        if (maker->copies[found.items[i]] == port->peer + 1)
            return true;
    return false;
}

struct row {
    struct place ends[2]; /* in the actual fabric */
    bool is_done;
};

static int place_row(struct maker *maker, const struct plan_cable *cable, struct row *row,
                     enum round round)
{
    struct place *ends = row->ends, planned[2];
    for (size_t i = 0; i < 2 && round == ROUND_PLAIN; i++) {
        struct named_nodes found = find_nodes(maker, &cable->ends[i]);
        ends[i] = only_place(maker, &cable->ends[i], found);
        if (check_end(maker, &cable->ends[i], found))
            return EINVAL;
    }
    for (size_t i = 0; i < 2 && round != ROUND_PLAIN; i++) {
        if (ends[i].port)
            continue;
        row->is_done = is_repeated(maker, &cable->ends[i], ends[!i]);
        if (row->is_done)
            return 0;
        if (round == ROUND_LEFT_OVER || ends[!i].port)
            ends[i] =
                choose_place(maker, &cable->ends[i], round == ROUND_AS_CABLED ? &ends[!i] : NULL);
    }
    row->is_done = round == ROUND_LEFT_OVER || (ends[0].port && ends[1].port);
    if (!row->is_done)
        return 0;
    for (size_t i = 0; i < 2; i++)
        if (ends[i].port)
            planned[i] = (struct place){copy_node(maker, ends[i].node), ends[i].port};
        else if (invent(maker, &cable->ends[i], &planned[i]))
            return EINVAL;
    return join(maker, planned);
}

int planned_fabric_make(const struct cabling_plan *plan, const struct fabric *actual,
                        struct planned_fabric *planned, struct error *error)
{
    *planned = (struct planned_fabric){fabric_new(), NULL};
    struct maker maker = {actual,
                          planned,
                          plan_names_new(actual),
                          {.path = plan->path},
                          error,
                          .copies = NEW_ARRAY(uint32_t, actual->nodes.count)};
    struct row *rows = NEW_ARRAY(struct row, plan->cables.count);
    int code = 0;
    for (enum round round = 0; round < ROUND_COUNT; round++)
        for (size_t i = 0; i < plan->cables.count && !code; i++) {
            maker.lines.number = plan->cables.items[i].line;
            code = rows[i].is_done ? 0 : place_row(&maker, &plan->cables.items[i], &rows[i], round);
        }
    free(rows);
    free(maker.copies);
    shared_unref(maker.unknown);
    plan_names_free(maker.names);
    return code;
}

void planned_fabric_destroy(struct planned_fabric *planned)
{
    fabric_free(planned->fabric);
    shared_unref(planned->lines);
}

static bool is_planned(const struct planned_fabric *planned, const struct guid_table *indices,
                       const struct fabric_node *node, unsigned port)
{
    uint64_t index;
    return guid_table_find(indices, node->guid, &index) &&
           guid_table_find(planned->lines, planned_end_key(index, port), NULL);
}

void planned_fabric_narrow(const struct planned_fabric *planned, struct fabric *actual,
                           bool is_partial)
{
    struct guid_table *indices = fabric_index_guids(planned->fabric);
    VECTOR_FOR_EACH(node, &actual->nodes) {
        if (!is_partial && !fabric_node_is_aggregation(node))
            continue;
        FOR_EACH_PORT(number, node) {
            const struct fabric_port *port = &node->ports[number];
            if (port->peer != FABRIC_NO_NODE && !is_planned(planned, indices, node, number) &&
                !is_planned(planned, indices, &actual->nodes.items[port->peer], port->peer_port))
                fabric_disconnect(actual, node - actual->nodes.items, number);
        }
    }
    shared_unref(indices);
}
