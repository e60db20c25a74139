/* Makes a tidy fabric look like a real one: cables missing, and no order in GUIDs or ports. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "core/base/disjoint.h"
#include "core/base/guid_table.h"
#include "core/base/random.h"
#include "core/base/shared.h"
#include "core/base/text.h"
#include "core/fabric/formats.h"

int fabric_variation_set(struct fabric_variation *variation, const char *flag, const char *value,
                         struct error *error)
{
    if (strcmp(flag, "shuffle") == 0) {
        variation->shuffle = true;
    } else if (strcmp(flag, "seed") == 0) {
        if (!text_number(value, UINT64_MAX, &variation->seed))
            return error_set(error, EINVAL, "--seed takes a whole number, not \"%s\"", value);
    } else if (!text_percent(value, &variation->cut_percent)) {
        return error_set(error, EINVAL, "--cut takes a percentage from 0 to 100, not \"%s\"",
                         value);
    }
    return 0;
}

static uint32_t *new_permutation(uint64_t *random, uint32_t count)
{
    uint32_t *order = NEW_ARRAY(uint32_t, count + 1);
    random_permutation(random, order, count);
    return order;
}

struct link {
    uint32_t node, peer;
    uint8_t port;
    bool needed; /* by the spanning forest that keeps the switches connected */
};

/*
 * The forest is grown from one end of a random order of links, and cuts are taken from the other.
 */
static void cut_links(struct fabric *fabric, double percent, uint64_t *random)
{
    VECTOR(struct link) links = {0};
    uint32_t *leaders = NEW_ARRAY(uint32_t, fabric->nodes.count);
    for (uint32_t index = 0; index < fabric->nodes.count; index++) {
        const struct fabric_node *node = &fabric->nodes.items[index];
        leaders[index] = index;
        for (unsigned number = 1; node->type == NODE_SWITCH && number <= node->port_count;
             number++) {
            uint32_t peer = node->ports[number].peer;
            if (peer < index && fabric->nodes.items[peer].type == NODE_SWITCH)
                VECTOR_PUSH(&links, (struct link){index, peer, number, false});
        }
    }
    uint32_t *order = new_permutation(random, links.count);
    for (size_t i = links.count; i-- > 0;) {
        struct link *link = &links.items[order[i]];
        uint32_t a = disjoint_leader(leaders, link->node), b = disjoint_leader(leaders, link->peer);
        link->needed = a != b;
        leaders[a] = b;
    }
    size_t wanted = fmax(1, round(links.count * percent / 100));
    for (size_t i = 0; i < links.count && wanted; i++) {
        const struct link *link = &links.items[order[i]];
        if (!link->needed) {
            fabric_disconnect(fabric, link->node, link->port);
            wanted--;
        }
    }
    free(order);
    free(leaders);
    VECTOR_FREE(&links);
}

/* Nodes that shared a system GUID still do. */
static void shuffle_guids(struct fabric *fabric, uint64_t *random)
{
    uint32_t *order = new_permutation(random, fabric->nodes.count);
    struct guid_table *systems = NULL;
    VECTOR_FOR_EACH(node, &fabric->nodes) {
        uint64_t old_system = node->system_guid;
        fabric_set_guid(node, invented_guid(order[node - fabric->nodes.items]));
        if (old_system && !guid_table_find(systems, old_system, &node->system_guid))
            guid_table_put(&systems, old_system, node->guid);
    }
    shared_unref(systems);
    free(order);
}

static void shuffle_ports(struct fabric *fabric, uint32_t index, uint64_t *random)
{
    struct fabric_node *node = &fabric->nodes.items[index];
    struct fabric_port old[MAX_PORTS];
    uint32_t order[MAX_PORTS];
    memcpy(old, node->ports + 1, node->port_count * sizeof *old);
    random_permutation(random, order, node->port_count);
    for (unsigned i = 0; i < node->port_count; i++) {
        if (old[i].peer == index)
            old[i].peer_port = order[old[i].peer_port - 1] + 1;
        else if (old[i].peer != FABRIC_NO_NODE)
            fabric->nodes.items[old[i].peer].ports[old[i].peer_port].peer_port = order[i] + 1;
        node->ports[order[i] + 1] = old[i];
    }
}

void fabric_vary(struct fabric *fabric, const struct fabric_variation *variation)
{
    uint64_t random = hash64(variation->seed + 1);
    if (variation->cut_percent > 0)
        cut_links(fabric, variation->cut_percent, &random);
    if (!variation->shuffle)
        return;
    shuffle_guids(fabric, &random);
    for (uint32_t index = 0; index < fabric->nodes.count; index++)
        if (fabric->nodes.items[index].type == NODE_SWITCH)
            shuffle_ports(fabric, index, &random);
}
