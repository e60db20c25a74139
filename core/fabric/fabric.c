#include "core/fabric/fabric.h"

#include <inttypes.h>
#include <string.h>

#include "core/base/text.h"
#include "core/fabric/formats.h"

const struct node_spelling node_spellings[NODE_ROUTER + 1] = {
    [NODE_CA] = {'H', "Ca", "caguid", "CA"},
    [NODE_SWITCH] = {'S', "Switch", "switchguid", "SW"},
    [NODE_ROUTER] = {'R', "Rt", "rtguid", "RT"},
};

struct fabric *fabric_new(void)
{
    return NEW(struct fabric);
}

void fabric_free(struct fabric *fabric)
{
    if (!fabric)
        return;
    VECTOR_FOR_EACH(node, &fabric->nodes) {
        free(node->name);
        free(node->ports);
    }
    VECTOR_FREE(&fabric->nodes);
    free(fabric);
}

void fabric_set_guid(struct fabric_node *node, uint64_t guid)
{
    node->guid = node->system_guid = guid;
    free(node->name);
    node->name = xasprintf("%c-%016" PRIx64, node_spellings[node->type].letter, guid);
    if (node->type == NODE_SWITCH)
        node->ports[0].guid = guid;
    else
        for (unsigned number = 1; number <= node->port_count; number++)
            node->ports[number].guid = guid + number;
}

uint32_t fabric_add_node(struct fabric *fabric, enum node_type type, uint64_t guid,
                         uint8_t port_count, const char *description)
{
    struct fabric_node node = {
        .type = type,
        .port_count = port_count,
        .ports = NEW_ARRAY(struct fabric_port, port_count + 1),
    };
    for (unsigned number = 0; number <= port_count; number++)
        node.ports[number] = (struct fabric_port){.peer = FABRIC_NO_NODE, .rate = DEFAULT_RATE};
    text_sanitize(node.description, description, DESCRIPTION_SIZE);
    fabric_set_guid(&node, guid);
    VECTOR_PUSH(&fabric->nodes, node);
    return fabric->nodes.count - 1;
}

static void plug(struct fabric_port *port, uint32_t peer, uint8_t peer_port, struct link_rate rate)
{
    port->peer = peer;
    port->peer_port = peer_port;
    port->rate = rate;
}

void fabric_connect(struct fabric *fabric, uint32_t a, uint8_t a_port, uint32_t b, uint8_t b_port,
                    struct link_rate rate)
{
    fabric_disconnect(fabric, a, a_port);
    fabric_disconnect(fabric, b, b_port);
    plug(&fabric->nodes.items[a].ports[a_port], b, b_port, rate);
    plug(&fabric->nodes.items[b].ports[b_port], a, a_port, rate);
}

void fabric_disconnect(struct fabric *fabric, uint32_t node, uint8_t port)
{
    struct fabric_port *near = &fabric->nodes.items[node].ports[port];
    if (near->peer == FABRIC_NO_NODE)
        return;
    plug(&fabric->nodes.items[near->peer].ports[near->peer_port], FABRIC_NO_NODE, 0, near->rate);
    plug(near, FABRIC_NO_NODE, 0, near->rate);
}

unsigned fabric_first_endport(const struct fabric_node *node)
{
    if (node->type == NODE_SWITCH)
        return 0;
    for (unsigned number = 1; number <= node->port_count; number++)
        if (node->ports[number].peer != FABRIC_NO_NODE)
            return number;
    return 1;
}

uint32_t fabric_find_node(const struct fabric *fabric, const char *name)
{
    uint64_t guid = 0;
    bool is_guid = text_guid(name, &guid) && guid;
    uint32_t by_port = FABRIC_NO_NODE, by_description = FABRIC_NO_NODE;
    for (uint32_t index = 0; index < fabric->nodes.count; index++) {
        const struct fabric_node *node = &fabric->nodes.items[index];
        if (strcmp(node->name, name) == 0 || (is_guid && node->guid == guid))
            return index;
        for (unsigned number = 0; is_guid && number <= node->port_count; number++)
            if (node->ports[number].guid == guid && by_port == FABRIC_NO_NODE)
                by_port = index;
        if (by_description == FABRIC_NO_NODE && strcmp(node->description, name) == 0)
            by_description = index;
    }
    return by_port != FABRIC_NO_NODE ? by_port : by_description;
}
