#include "core/control/watch/cables.h"

#include <string.h>

#include "core/control/times.h"
#include "core/map/draft.h"
#include "core/wire/field.h"

/* A link's event may come before the map that shows it. */
#define LONGEST_LAG (10 * WALL_SECOND)

void cables_destroy(struct cables *cables)
{
    VECTOR_FREE(&cables->lost);
    shared_unref(cables->positions);
}

const struct lost_cable *cables_find(const struct cables *cables, uint64_t guid, unsigned port)
{
    uint64_t position;
    bool is_lost = guid_table_find(cables->positions, place_key(guid, port), &position);
    return is_lost ? &cables->lost.items[position] : NULL;
}

static void index_cable(struct cables *cables, size_t position)
{
    const struct lost_cable *cable = &cables->lost.items[position];
    guid_table_put(&cables->positions, place_key(cable->at.guid, cable->at.port), position);
    guid_table_put(&cables->positions, place_key(cable->peer.guid, cable->peer.port), position);
    cables->edition++;
}

static void forget(struct cables *cables, const struct place *end)
{
    const struct lost_cable *cable = cables_find(cables, end->guid, end->port);
    if (!cable)
        return;
    size_t position = cable - cables->lost.items;
    guid_table_remove(&cables->positions, place_key(cable->at.guid, cable->at.port));
    guid_table_remove(&cables->positions, place_key(cable->peer.guid, cable->peer.port));
    cables->lost.items[position] = cables->lost.items[--cables->lost.count];
    if (position < cables->lost.count)
        index_cable(cables, position);
    cables->edition++;
}

void cables_restore(struct cables *cables, const struct lost_cable *cable)
{
    if (cables_find(cables, cable->at.guid, cable->at.port) ||
        cables_find(cables, cable->peer.guid, cable->peer.port))
        return;
    VECTOR_PUSH(&cables->lost, *cable);
    index_cable(cables, cables->lost.count - 1);
}

void cables_take_event(struct cables *cables, const struct journal_entry *event)
{
    bool is_lost =
        strcmp(event->kind, "link-down") == 0 || strcmp(event->kind, "link-cut-off") == 0;
    if (!is_lost && strcmp(event->kind, "link-up") != 0)
        return;
    forget(cables, &event->at);
    forget(cables, &event->peer);
    if (is_lost)
        cables_restore(cables,
                       &(struct lost_cable){wall_time(event->time), event->at, event->peer});
}

static bool has_cable(const struct map *map, const struct place *end)
{
    const struct node *node = map_find_node(map, end->guid);
    return node && end->port <= node->port_count && node->ports[end->port].peer.node;
}

void cables_review(struct cables *cables, const struct map *map, int64_t before)
{
    int64_t settled = wall_now() - LONGEST_LAG;
    for (size_t position = cables->lost.count; position--;) {
        const struct lost_cable *cable = &cables->lost.items[position];
        if (cable->time < before ||
            (cable->time < settled && (has_cable(map, &cable->at) || has_cable(map, &cable->peer))))
            forget(cables, &cable->at);
    }
}

static const struct node *add_node(struct map *draft, const struct place *place)
{
    uint8_t info[NODE_INFO_SIZE] = {0};
    field_set(info, IB_NODE_TYPE_F,
              place->type == PLACE_SWITCH   ? NODE_SWITCH
              : place->type == PLACE_ROUTER ? NODE_ROUTER
                                            : NODE_CA);
    field_set(info, IB_NODE_NPORTS_F, place->port_count);
    field_set64(info, IB_NODE_GUID_F, place->guid);
    struct node *node = draft_add_node(draft, info);
    memcpy(node->description, place->name, sizeof node->description);
    if (place->type == PLACE_AGGREGATION)
        strcpy((char *)node->raw_description, "Mellanox Technologies Aggregation Node");
    return node;
}

static struct port_ref recall_end(struct map *draft, const struct place *end)
{
    const struct node *node = map_find_node(draft, end->guid);
    if (!node && end->guid && end->port_count <= MAX_PORTS)
        node = add_node(draft, end);
    if (!node || !end->port || end->port > node->port_count)
        return port_ref(NO_NODE, 0);
    struct port_ref ref = port_ref(node->id, end->port), endport = map_endport(draft, ref);
    if (end->port_guid && !map_port(draft, endport)->guid &&
        !map_find_port(draft, end->port_guid).node)
        draft_set_port_guid(draft, endport, end->port_guid);
    return ref;
}

void draft_recall_cable(struct map *draft, const struct lost_cable *cable)
{
    if (has_cable(draft, &cable->at) || has_cable(draft, &cable->peer))
        return;
    struct port_ref ends[] = {recall_end(draft, &cable->at), recall_end(draft, &cable->peer)};
    if (!ends[0].node || !ends[1].node)
        return;
    draft_link(draft, ends[0], ends[1]);
    /* The map may still show the far end of a cable as it last saw it. */
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
        draft_edit_port(draft, ends[i])->state = PORT_DOWN;
}
