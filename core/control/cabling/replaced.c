/*
 * A node that is gone was replaced by a new one if most of its neighbours' ports now lead to that
 * one. Its neighbours may have been replaced too, so each match gives them another look.
 */
#include "core/control/cabling/replaced.h"

#include <sys/param.h>

#include "core/control/cabling/plan_fabric.h"

/* The cable of a node inside a switch moves with the switch, and proves nothing. */
static unsigned count_cables(const struct side *side, const struct fabric_node *node)
{
    unsigned count = 0;
    FOR_EACH_PORT(number, node) {
        struct end far = far_end(side, (struct end){node, number});
        count += far.node && !fabric_node_is_aggregation(far.node);
    }
    return count;
}

/* A plan does not say what kind of node an unknown name is, but an adapter has few cables. */
static bool is_same_kind(const struct side *before, const struct fabric_node *old,
                         const struct fabric_node *new)
{
    if (!planned_guid_is_invented(old->guid))
        return old->type == new->type;
    return new->type == NODE_SWITCH ? old->type == NODE_SWITCH || count_cables(before, old) > 1
                                    : old->type != NODE_SWITCH;
}

static const struct fabric_node *find_successor(const struct side *before, const struct side *after,
                                                const struct fabric_node *old)
{
    const struct fabric_node *votes[MAX_PORTS];
    unsigned count = 0;
    FOR_EACH_PORT(number, old) {
        struct end neighbour = counterpart(after, far_end(before, (struct end){old, number}));
        const struct fabric_node *new = far_end(after, neighbour).node;
        if (new && !side_find(before, new->guid))
            votes[count++] = new;
    }
    const struct fabric_node *best = NULL;
    unsigned most = 0;
    for (unsigned i = 0; i + most < count; i++) {
        unsigned same = 0;
        for (unsigned j = i; j < count; j++)
            same += votes[j] == votes[i];
        if (same > most && is_same_kind(before, old, votes[i])) {
            best = votes[i];
            most = same;
        }
    }
    /* Where a leaf was replaced together with its hosts, only its uplinks can vote. */
    return best && 2 * most >= MIN(count_cables(before, old), count_cables(after, best)) ? best
                                                                                         : NULL;
}

replacement_list adopt_successors(struct side *before, const struct side *after)
{
    replacement_list replacements = {0};
    struct fabric_node *nodes = before->fabric->nodes.items;
    VECTOR(uint32_t) queue = {0};
    for (uint32_t index = 0; index < before->fabric->nodes.count; index++)
        VECTOR_PUSH(&queue, index);
    for (size_t next = 0; next < queue.count; next++) {
        struct fabric_node *old = &nodes[queue.items[next]];
        const struct fabric_node *new =
            side_find(after, old->guid) ? NULL : find_successor(before, after, old);
        if (!new)
            continue;
        VECTOR_PUSH(&replacements, (struct replacement){old, old->guid});
        guid_table_remove(&before->indices, old->guid);
        guid_table_put(&before->indices, new->guid, queue.items[next]);
        old->guid = new->guid;
        old->type = new->type;
        FOR_EACH_PORT(number, old)
            if (old->ports[number].peer != FABRIC_NO_NODE)
                VECTOR_PUSH(&queue, old->ports[number].peer);
    }
    VECTOR_FREE(&queue);
    return replacements;
}
