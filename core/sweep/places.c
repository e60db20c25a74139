#include "core/sweep/places.h"

#include <string.h>

#include "routing/graph.h"

static enum place_type type_of(const struct node *node)
{
    if (node->type == NODE_CA)
        return node_is_aggregation(node) ? PLACE_AGGREGATION : PLACE_HOST;
    return node->type == NODE_SWITCH ? PLACE_SWITCH : PLACE_ROUTER;
}

struct place place_of(const struct map *map, struct port_ref ref)
{
    if (!map_port(map, ref))
        return (struct place){0};
    const struct node *node = map_node(map, ref.node);
    struct place place = {.guid = node->guid,
                          .port_guid = node->ports[node_endport(node, ref.port)].guid,
                          .port = ref.port,
                          .port_count = node->port_count,
                          .type = type_of(node)};
    _Static_assert(sizeof place.name == sizeof node->description, "a name holds a description");
    memcpy(place.name, node->description, sizeof place.name);
    return place;
}
