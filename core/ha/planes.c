#include "core/ha/planes.h"

#include "core/base/journal.h"
#include "core/ha/state_machine.h"

static struct port_ref find_plane(const struct map *map)
{
    FOR_EACH_SWITCH(node, map)
        FOR_EACH_PORT(number, node)
            if (node->ports[number].exclusion == EXCLUDED_PLANE)
                return port_ref(node->id, number);
    return port_ref(NO_NODE, 0);
}

bool planes_refuse(struct sm *sm)
{
    const struct map *map = sm->subnet->draft;
    const struct map *before = sm->subnet->published;
    struct port_ref place = find_plane(map);
    /* One such adapter that joins a subnet which Weft runs is only left out. */
    if (map->routes || (before && before->routes) || !place.node)
        return false;
    snprintf(sm->refusal, sizeof sm->refusal,
             "this fabric has planes, which Weft cannot manage, so nothing was written; keep "
             "NVIDIA's SM for it. One is behind %s",
             port_name(map, place).text);
    journal_add(LEVEL_ERROR, "planes", map_node(map, place.node)->guid, place.port, "%s",
                sm->refusal);
    sm->has_tried = state_machine_handle(sm, SM_GAVE_UP);
    return true;
}
