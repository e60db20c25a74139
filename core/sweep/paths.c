#include "core/sweep/paths.h"

#include <assert.h>

static uint64_t link_key(struct port_ref end)
{
    return (uint64_t)end.node << 8 | end.port;
}

static struct last_link last_link_of(const struct paths *paths, uint32_t id)
{
    return id < paths->switches.count ? paths->switches.items[id] : (struct last_link){0};
}

void paths_destroy(struct paths *paths)
{
    VECTOR_FREE(&paths->switches);
    shared_unref(paths->suspect_links);
    *paths = (struct paths){0};
}

void paths_add_switch(struct paths *paths, uint32_t id, struct port_ref near_end)
{
    while (paths->switches.count <= id)
        VECTOR_PUSH(&paths->switches, (struct last_link){0});
    paths->switches.items[id] = (struct last_link){near_end, true, false};
    if (near_end.node && near_end.node < paths->switches.count)
        paths->switches.items[near_end.node].is_transit = true;
}

static void trust_links_to(struct paths *paths, const struct node *node)
{
    FOR_EACH_PORT(number, node)
        guid_table_remove(&paths->suspect_links, link_key(node->ports[number].peer));
}

void paths_remove_switch(struct paths *paths, const struct map *map, uint32_t id)
{
    trust_links_to(paths, map_node(map, id));
    if (id < paths->switches.count)
        paths->switches.items[id] = (struct last_link){0};
}

void paths_note_link(struct paths *paths, const struct map *map, struct port_ref end)
{
    struct port_ref ends[] = {end, map_port(map, end)->peer};
    for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
        struct last_link last = last_link_of(paths, ends[i].node);
        guid_table_remove(&paths->suspect_links, link_key(ends[i]));
        paths->is_stale |= map_is_switch(map, ends[i].node) &&
                           (!last.is_reachable || port_ref_equal(last.near_end, ends[!i]));
    }
}

void paths_suspect(struct paths *paths, const struct map *map, uint32_t id)
{
    struct port_ref near_end = last_link_of(paths, id).near_end;
    if (!near_end.node)
        return;
    /* The search takes a suspect link only when all have been tried. */
    if (guid_table_find(paths->suspect_links, link_key(near_end), NULL))
        trust_links_to(paths, map_node(map, id));
    guid_table_put(&paths->suspect_links, link_key(near_end), 1);
    paths->is_stale = true;
}

struct port_ref paths_last_link(const struct paths *paths, const struct map *map,
                                struct port_ref ref)
{
    if (map_is_switch(map, ref.node))
        return last_link_of(paths, ref.node).near_end;
    return port_ref_equal(ref, map->local) ? port_ref(NO_NODE, 0) : map_port(map, ref)->peer;
}

bool paths_reach(const struct paths *paths, const struct map *map, struct port_ref ref)
{
    assert(!paths->is_stale);
    if (map_is_switch(map, ref.node))
        return last_link_of(paths, ref.node).is_reachable;
    struct port_ref link = paths_last_link(paths, map, ref);
    return port_ref_equal(ref, map->local) || port_ref_equal(link, map->local) ||
           (map_is_switch(map, link.node) && last_link_of(paths, link.node).is_reachable);
}

bool paths_pass_through(const struct paths *paths, uint32_t id)
{
    return last_link_of(paths, id).is_transit;
}

void paths_find(const struct paths *paths, const struct map *map, struct port_ref ref,
                struct directed_path *path)
{
    assert(paths_reach(paths, map, ref));
    uint8_t backwards[MAX_HOPS];
    unsigned hops = 0;
    for (ref = paths_last_link(paths, map, ref); ref.node && hops < MAX_HOPS;
         ref = paths_last_link(paths, map, ref))
        backwards[hops++] = ref.port;
    path->hops = hops;
    for (unsigned hop = 1; hop <= hops; hop++)
        path->ports[hop] = backwards[hops - hop];
}

bool path_leads_to(const struct map *map, const struct directed_path *path, unsigned hops,
                   uint32_t id)
{
    uint32_t at = map->local.node;
    for (unsigned hop = 1; hop <= hops; hop++) {
        const struct port *port = map_port(map, port_ref(at, path->ports[hop]));
        at = port ? port->peer.node : NO_NODE;
    }
    return at == id;
}

struct step {
    struct port_ref near_end;
    unsigned hops; /* of the device behind it */
};

enum preference { SOUND, SUSPECT, EXCLUDED, PREFERENCE_COUNT };

struct frontier {
    struct paths *paths;
    const struct map *map;
    const struct path_search *search;
    struct {
        VECTOR(struct step) steps;
        size_t taken;
    } queues[PREFERENCE_COUNT];
};

static void offer(struct frontier *frontier, struct step step, bool is_avoided)
{
    const struct port *near = map_port(frontier->map, step.near_end);
    if (!map_is_switch(frontier->map, near->peer.node) || step.hops > MAX_HOPS ||
        last_link_of(frontier->paths, near->peer.node).is_reachable)
        return;
    const struct port *far = map_node(frontier->map, near->peer.node)->ports;
    enum preference preference = SOUND;
    if (near->exclusion || far[near->peer.port].exclusion || far[0].exclusion)
        preference = EXCLUDED;
    else if (is_avoided ||
             guid_table_find(frontier->paths->suspect_links, link_key(step.near_end), NULL))
        preference = SUSPECT;
    VECTOR_PUSH(&frontier->queues[preference].steps, step);
}

static void reach(struct frontier *frontier, uint32_t id, struct step step)
{
    paths_add_switch(frontier->paths, id, step.near_end);
    bool is_avoided = frontier->search->avoids(frontier->search->context, id);
    FOR_EACH_PORT(number, map_node(frontier->map, id))
        offer(frontier, (struct step){port_ref(id, number), step.hops + 1}, is_avoided);
}

void paths_rebuild(struct paths *paths, const struct map *map, const struct path_search *search)
{
    VECTOR_FOR_EACH(last, &paths->switches)
        *last = (struct last_link){0};
    struct frontier frontier = {.paths = paths, .map = map, .search = search};
    if (map_is_switch(map, map->local.node))
        reach(&frontier, map->local.node, (struct step){0});
    else if (map->local.node)
        offer(&frontier, (struct step){map->local, 1}, false);

    for (enum preference preference = SOUND; preference < PREFERENCE_COUNT;) {
        __auto_type queue = &frontier.queues[preference];
        if (queue->taken == queue->steps.count) {
            preference++;
            continue;
        }
        struct step step = queue->steps.items[queue->taken++];
        uint32_t id = map_port(map, step.near_end)->peer.node;
        if (last_link_of(paths, id).is_reachable)
            continue;
        if (preference == EXCLUDED && search->forced)
            VECTOR_PUSH(search->forced, step.near_end);
        reach(&frontier, id, step);
        preference = SOUND;
    }
    for (enum preference preference = SOUND; preference < PREFERENCE_COUNT; preference++)
        VECTOR_FREE(&frontier.queues[preference].steps);
    paths->is_stale = false;
}
