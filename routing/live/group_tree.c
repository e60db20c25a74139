/* Each member climbs the spanning tree until it meets the part that earlier members have joined. */
#include "routing/live/group_tree.h"

#include "routing/routes.h"

struct branch {
    struct port_ref parent; /* the far end of the link toward the root; none at the root */
    uint8_t port;           /* the near end */
    uint32_t depth;         /* 1 at the root; 0 for a node that is no routed switch */
    uint32_t slot;          /* one more than its place in the result, or 0 */
};

struct group_tree {
    const struct map *map;
    struct branch *branches; /* by node id */
    tree_switches result;
};

/* What is held out of use stays in the routes, and so in the tree, if a fixed switch sends to it.
 */
static bool is_up(const struct map *map, struct port_ref end)
{
    const struct port *port = map_port(map, end);
    return port && port->peer.node && port->state >= PORT_INIT;
}

static void find_parents(struct group_tree *tree, const struct routes *routes)
{
    const struct map *map = tree->map;
    FOR_EACH_SWITCH(node, map) {
        const struct switch_routes *own = routes_switch(routes, node);
        if (!own)
            continue;
        struct port_ref end = port_ref(node->id, own->tree_port);
        struct port_ref peer = is_up(map, end) ? map_port(map, end)->peer : end;
        if (peer.node != node->id && routes_switch(routes, map_node(map, peer.node)))
            tree->branches[node->id] = (struct branch){.parent = peer, .port = end.port};
        else
            tree->branches[node->id].depth = 1;
    }
}

/* Parents that run in a circle, on a map that the routes were not made for, get no depth. */
static void find_depth(struct group_tree *tree, uint32_t id)
{
    struct branch *branches = tree->branches;
    uint32_t known = id, steps = 0;
    for (; !branches[known].depth; known = branches[known].parent.node)
        if (known == NO_NODE || steps++ == tree->map->node_limit)
            return;
    for (; steps; id = branches[id].parent.node)
        branches[id].depth = branches[known].depth + steps--;
}

struct group_tree *group_tree_new(const struct map *map, const struct routes *routes)
{
    struct group_tree *tree = NEW(struct group_tree);
    tree->map = map;
    tree->branches = NEW_ARRAY(struct branch, map->node_limit + 1);
    find_parents(tree, routes);
    for (uint32_t id = 1; id < map->node_limit; id++)
        find_depth(tree, id);
    return tree;
}

void group_tree_free(struct group_tree *tree)
{
    if (!tree)
        return;
    free(tree->branches);
    VECTOR_FREE(&tree->result);
    free(tree);
}

/* Returns whether the switch was in the group's tree before. */
static bool add_port(struct group_tree *tree, struct port_ref port)
{
    struct branch *branch = &tree->branches[port.node];
    bool known = branch->slot;
    if (!known) {
        VECTOR_PUSH(&tree->result, (struct tree_switch){.node = port.node});
        branch->slot = tree->result.count;
    }
    tree->result.items[branch->slot - 1].masks[port.port / MFT_POSITION_PORTS] |=
        1U << port.port % MFT_POSITION_PORTS;
    return known;
}

/* Adds the link to the parent and moves there. Returns whether the parent was in the tree. */
static bool climb(struct group_tree *tree, uint32_t *id)
{
    const struct branch *branch = &tree->branches[*id];
    add_port(tree, port_ref(*id, branch->port));
    *id = branch->parent.node;
    return add_port(tree, branch->parent);
}

/* Joins a switch to the tree whose highest switch is `top`, which may have to rise for it. */
static void join_switch(struct group_tree *tree, uint32_t id, uint32_t *top)
{
    const struct branch *branches = tree->branches;
    while (id != *top) {
        if (branches[id].depth < branches[*top].depth)
            climb(tree, top);
        else if (branches[id].depth == 1 || climb(tree, &id))
            return;
    }
}

/* The switch port that delivers to a member; its node is NO_NODE if there is none. */
static struct port_ref delivery_port(const struct group_tree *tree, struct port_ref member)
{
    const struct map *map = tree->map;
    if (!map_port(map, member))
        return port_ref(NO_NODE, 0);
    if (map_node(map, member.node)->type == NODE_SWITCH)
        member.port = 0;
    else if (is_up(map, member) && node_port_is_usable(map_node(map, member.node), member.port) &&
             !map_port(map, map_port(map, member)->peer)->exclusion)
        member = map_port(map, member)->peer;
    return tree->branches[member.node].depth ? member : port_ref(NO_NODE, 0);
}

static void clear_result(struct group_tree *tree)
{
    VECTOR_FOR_EACH(item, &tree->result)
        tree->branches[item->node].slot = 0;
    tree->result.count = 0;
}

const tree_switches *group_tree_join(struct group_tree *tree, const struct port_ref *members,
                                     size_t count)
{
    clear_result(tree);
    struct port_ref first = port_ref(NO_NODE, 0);
    uint32_t top = NO_NODE;
    bool several = false;
    for (size_t i = 0; i < count; i++) {
        struct port_ref port = delivery_port(tree, members[i]);
        if (port.node == NO_NODE)
            continue;
        if (top == NO_NODE) {
            first = port;
            top = port.node;
        }
        several |= !port_ref_equal(port, first);
        if (!add_port(tree, port))
            join_switch(tree, port.node, &top);
    }
    if (!several)
        clear_result(tree);
    return &tree->result;
}
