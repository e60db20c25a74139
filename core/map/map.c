#include "core/map/map.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/wire/field.h"

struct port_ref map_find_port(const struct map *map, uint64_t port_guid)
{
    uint64_t packed = 0;
    guid_table_find(map->port_guids, port_guid, &packed);
    return port_ref(packed >> 8, packed & 0xff);
}

const struct node *map_find_node(const struct map *map, uint64_t node_guid)
{
    uint64_t id = NO_NODE;
    guid_table_find(map->node_guids, node_guid, &id);
    return map_node(map, id);
}

struct vport_ref map_find_vport(const struct map *map, uint64_t guid)
{
    uint64_t packed = 0;
    guid_table_find(map->vport_guids, guid, &packed);
    return (struct vport_ref){port_ref((uint32_t)packed >> 8, packed & 0xff), packed >> 32};
}

size_t node_vport_position(const struct node *node, unsigned port, unsigned index)
{
    size_t low = 0, high = node_vport_count(node);
    while (low < high) {
        const struct vport *middle = &node->vports[(low + high) / 2];
        if (middle->port < port || (middle->port == port && middle->index < index))
            low = middle - node->vports + 1;
        else
            high = middle - node->vports;
    }
    return low;
}

const struct vport *node_vport(const struct node *node, unsigned port, unsigned index)
{
    size_t position = node_vport_position(node, port, index);
    const struct vport *vport = position < node_vport_count(node) ? &node->vports[position] : NULL;
    return vport && vport->port == port && vport->index == index ? vport : NULL;
}

const struct vport *map_vport(const struct map *map, struct vport_ref ref)
{
    const struct node *node = map_node(map, ref.port.node);
    return node ? node_vport(node, ref.port.port, ref.index) : NULL;
}

unsigned node_pkey_capacity(const struct node *node, unsigned port)
{
    if (node_endport(node, port) == port)
        return field_get(node->info, IB_NODE_PARTITION_CAP_F);
    /* The eHCA reports a capacity for enforcement that it does not have. */
    if (field_get(node->info, IB_NODE_VENDORID_F) == VENDOR_IBM)
        return 0;
    return field_get(node->switch_info, IB_SW_PARTITION_ENFORCE_CAP_F);
}

static bool end_is_usable(const struct map *map, struct port_ref end)
{
    const struct node *node = map_node(map, end.node);
    return node && node_port_is_usable(node, end.port);
}

bool map_link_is_usable(const struct map *map, struct port_ref end)
{
    return end_is_usable(map, end) && end_is_usable(map, map_port(map, end)->peer);
}

bool node_endport_is_live(const struct node *node, unsigned endport)
{
    FOR_EACH_PORT(number, node)
        if (node_endport(node, number) == endport && node->ports[number].state == PORT_ACTIVE)
            return true;
    return false;
}

const char *agent_fault_text(unsigned faults)
{
    static const char *const texts[] = {
        "its management agent does not answer",
        "its PortInfo cannot be read",
        "it is slow to take its forwarding table, or does not take it",
        "it does not take its multicast table",
        "it answers Gets but does not take Sets",
        "it does not take Sets of SwitchInfo",
        "it does not handle virtual ports as expected, so they may stay down",
    };
    return faults ? texts[__builtin_ctz(faults)] : "its management agent works";
}

const char *vport_fault_text(enum vport_fault fault)
{
    static const char *const texts[] = {
        [VPORT_IN_ORDER] = "no fault",
        [VPORT_DUPLICATE_GUID] = "another port has its GUID",
        [VPORT_NO_GUID] = "its host has not given it a GUID",
        [VPORT_NO_LID] = "there is no free LID for it",
        [VPORT_DISAGREES] = "its adapter does not answer for it as expected",
    };
    return texts[fault];
}

const char *exclusion_text(enum exclusion exclusion)
{
    static const char *const texts[] = {
        [NOT_EXCLUDED] = "no fault",
        [EXCLUDED_SILENT_PEER] =
            "the far end does not answer; it may be hung or hold another M_Key",
        [EXCLUDED_BAD_PEER] = "the far end's NodeInfo makes no sense",
        [EXCLUDED_DUPLICATE_GUID] = "the far end has the GUID of another device",
        [EXCLUDED_PLANE] =
            "the far end is a further plane of a port, and Weft does not manage planes",
        [EXCLUDED_TOO_FAR] = "the far end is more than 63 hops from the SM",
        [EXCLUDED_REFUSES_SETS] = "it answers Gets but does not take Sets",
        [EXCLUDED_NO_LID] = "there is no free LID for it",
        [EXCLUDED_FLAPPING] = "the link is flapping, and is held out of the routes",
        [EXCLUDED_DRAINED] = "it is drained for maintenance",
        [EXCLUDED_NOT_ADMITTED] = "it is still being brought up",
    };
    return texts[exclusion];
}

struct name node_name(const struct node *node)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "\"%s\" (0x%016" PRIx64 ")", node->description,
             node->guid);
    return name;
}

struct name port_name(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    struct name name = {"an unknown port"};
    if (node)
        name = node_name(node);
    if (node && ref.port) {
        size_t length = strlen(name.text);
        snprintf(name.text + length, sizeof name.text - length, " port %u", (unsigned)ref.port);
    }
    return name;
}

struct name vport_name(const struct map *map, struct vport_ref ref)
{
    struct name name;
    snprintf(name.text, sizeof name.text, "virtual port %u of %s", ref.index,
             port_name(map, ref.port).text);
    return name;
}

struct name gid_text(const uint8_t *gid)
{
    struct name name;
    inet_ntop(AF_INET6, gid, name.text, sizeof name.text);
    return name;
}

struct map_counts map_count(const struct map *map)
{
    struct map_counts counts = {0};
    FOR_EACH_NODE(node, map) {
        counts.switches += node->type == NODE_SWITCH;
        counts.cas += node->type == NODE_CA;
        counts.routers += node->type == NODE_ROUTER;
        FOR_EACH_VPORT(vport, node) {
            counts.vports++;
            counts.active_vports += vport->guid && vport_state(vport) == PORT_ACTIVE;
            counts.lids += vport->lid != 0;
        }
        for (unsigned number = 0; number <= node->port_count; number++) {
            const struct port *port = &node->ports[number];
            counts.endports += port->guid != 0;
            counts.lids += port->lid ? 1U << port->lmc : 0;
            counts.excluded_ports += port->exclusion != NOT_EXCLUDED;
            bool is_first_end = port->peer.node > node->id ||
                                (port->peer.node == node->id && port->peer.port > number);
            counts.links += is_first_end;
            counts.active_links += is_first_end && port->state == PORT_ACTIVE &&
                                   map_port(map, port->peer)->state == PORT_ACTIVE;
        }
    }
    return counts;
}

const struct node *map_next_node(const struct map *map, uint32_t after)
{
    while (++after < map->node_limit)
        if (map->nodes[after])
            return map->nodes[after];
    return NULL;
}

const struct node *map_next_switch(const struct map *map, uint32_t after)
{
    while (++after < map->node_limit)
        if (map->types[after] == NODE_SWITCH)
            return map->nodes[after];
    return NULL;
}

unsigned node_next_endport(const struct node *node, unsigned from)
{
    unsigned last = node->type == NODE_SWITCH ? 0 : node->port_count;
    for (; from <= last; from++)
        if (node_is_endport(node, from))
            return from;
    return MAX_PORTS + 1;
}

static bool nodes_are_alike(const struct node *a, const struct node *b)
{
    return a == b || (a && b && shared_size(a) == shared_size(b) && !memcmp(a, b, shared_size(a)));
}

bool maps_are_alike(const struct map *a, const struct map *b)
{
    bool are_alike = port_ref_equal(a->local, b->local) && a->node_limit == b->node_limit &&
                     a->lids == b->lids && a->top_lid == b->top_lid && a->policy == b->policy &&
                     a->routes == b->routes;
    for (uint32_t id = 0; are_alike && id < a->node_limit; id++)
        are_alike = nodes_are_alike(a->nodes[id], b->nodes[id]);
    return are_alike;
}
