#include "core/map/endpoint.h"

#include <sys/param.h>

/* Its own, or else that of the virtual port that it points to, or else the physical port's. */
static uint16_t lid_of(const struct node *node, const struct vport *vport)
{
    const struct vport *owner =
        vport_needs_lid(vport) ? vport
                               : node_vport(node, vport->port, load16(vport->info + VPORT_LENDER));
    return owner && vport_needs_lid(owner) ? owner->lid : node->ports[vport->port].lid;
}

struct endpoint endpoint_of_vport(const struct node *node, const struct vport *vport)
{
    if (!vport || !vport->guid)
        return (struct endpoint){0};
    const struct port *port = &node->ports[vport->port];
    return (struct endpoint){.guid = vport->guid,
                             .holder = vport->guid,
                             .pkeys = vport->pkeys,
                             .port = port,
                             .vport = vport,
                             .ref = port_ref(node->id, vport->port),
                             .lid = port->lid ? lid_of(node, vport) : 0,
                             .state = MIN(vport_state(vport), port->state)};
}

struct endpoint map_find_endpoint(const struct map *map, uint64_t guid)
{
    struct port_ref ref = map_find_port(map, guid);
    if (ref.node)
        return endpoint_at(map, ref);
    struct vport_ref place = map_find_vport(map, guid);
    return endpoint_of_vport(map_node(map, place.port.node), map_vport(map, place));
}

struct endpoint map_find_lid_owner(const struct map *map, unsigned lid)
{
    struct endpoint physical = endpoint_at(map, map_find_lid(map, lid));
    if (!physical.guid || endpoint_has_lid(&physical, lid))
        return physical;
    const struct node *node = map_node(map, physical.ref.node);
    FOR_EACH_VPORT(vport, node)
        if (vport->lid == lid)
            return endpoint_of_vport(node, vport);
    return (struct endpoint){0};
}

unsigned endpoint_pkey_capacity(const struct map *map, const struct endpoint *endpoint)
{
    return endpoint->vport
               ? endpoint->vport->pkey_capacity
               : node_pkey_capacity(map_node(map, endpoint->ref.node), endpoint->ref.port);
}

unsigned endpoint_guid_capacity(const struct endpoint *endpoint)
{
    unsigned capacity = !endpoint->vport ? field_get(endpoint->port->info, IB_PORT_GUID_CAP_F)
                        : endpoint->vport->guids ? endpoint->vport->info[VPORT_GUID_CAP]
                                                 : 1;
    return MAX(capacity, 1);
}

const uint64_t *endpoint_guids(const struct endpoint *endpoint)
{
    return endpoint->vport ? endpoint->vport->guids : endpoint->port->guids;
}

struct name endpoint_name(const struct map *map, const struct endpoint *endpoint)
{
    return endpoint->vport
               ? vport_name(map, (struct vport_ref){endpoint->ref, endpoint->vport->index})
               : port_name(map, endpoint->ref);
}

bool node_next_endpoint(const struct node *node, struct endpoint *endpoint)
{
    if (!endpoint->vport) {
        unsigned number = node_next_endport(node, endpoint->guid ? endpoint->ref.port + 1 : 0);
        if (number <= MAX_PORTS) {
            *endpoint = endpoint_of_port(node, number);
            return true;
        }
    }
    size_t next = endpoint->vport ? endpoint->vport - node->vports + 1 : 0;
    while (next < node_vport_count(node) && !node->vports[next].guid)
        next++;
    if (next == node_vport_count(node))
        return false;
    *endpoint = endpoint_of_vport(node, &node->vports[next]);
    return true;
}
