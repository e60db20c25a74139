/* A file may hold several subnets, as the rails of a cluster are, of which an SM sees one. */
#include "core/fabric/fabric.h"

/* As discovery does: through switches alone. */
static void spread(const struct fabric *fabric, uint32_t start, unsigned start_port, bool *reached)
{
    VECTOR(uint32_t) queue = {0};
    reached[start] = true;
    VECTOR_PUSH(&queue, start);
    for (size_t next = 0; next < queue.count; next++) {
        const struct fabric_node *node = &fabric->nodes.items[queue.items[next]];
        for (unsigned number = 1; number <= node->port_count; number++) {
            uint32_t peer = node->ports[number].peer;
            if (peer == FABRIC_NO_NODE || reached[peer] ||
                (node->type != NODE_SWITCH && number != start_port))
                continue;
            reached[peer] = true;
            if (fabric->nodes.items[peer].type == NODE_SWITCH)
                VECTOR_PUSH(&queue, peer);
        }
    }
    VECTOR_FREE(&queue);
}

struct fabric_outside fabric_outside_subnet(const struct fabric *fabric, uint64_t port_guid)
{
    uint32_t start = fabric->origin;
    unsigned start_port = fabric_first_endport(&fabric->nodes.items[start]);
    VECTOR_FOR_EACH(node, &fabric->nodes)
        for (unsigned number = 0; port_guid && number <= node->port_count; number++)
            if (node->ports[number].guid == port_guid)
                start = node - fabric->nodes.items, start_port = number;

    bool *reached = NEW_ARRAY(bool, fabric->nodes.count);
    spread(fabric, start, start_port, reached);
    struct fabric_outside outside = {0};
    VECTOR_FOR_EACH(node, &fabric->nodes) {
        if (reached[node - fabric->nodes.items])
            continue;
        outside.count++;
        if (!outside.example || (node->type == NODE_SWITCH && outside.example->type != NODE_SWITCH))
            outside.example = node;
    }
    free(reached);
    return outside;
}
