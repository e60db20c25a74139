#include "routing/live/followers.h"

#include <sys/param.h>

#include "core/base/vector.h"
#include "routing/live/upkeep.h"

struct follower {
    uint16_t lid, leader;
};

typedef VECTOR(struct follower) follower_list;

/* In the order of their LIDs. */
static follower_list find_followers(const struct map *map)
{
    follower_list followers = {0};
    if (!guid_table_count(map->vport_guids))
        return followers;
    uint16_t *leaders = NEW_ARRAY(uint16_t, map->top_lid + 1);
    uint64_t guid, unused;
    for (size_t cursor = 0; guid_table_next(map->vport_guids, &cursor, &guid, &unused);) {
        struct vport_ref ref = map_find_vport(map, guid);
        leaders[map_vport(map, ref)->lid] = map_port(map, ref.port)->lid;
    }
    for (unsigned lid = 1; lid <= map->top_lid; lid++)
        if (leaders[lid])
            VECTOR_PUSH(&followers, (struct follower){lid, leaders[lid]});
    free(leaders);
    return followers;
}

static uint8_t entry_of(const uint8_t *lft, unsigned lid)
{
    return lid < shared_size(lft) ? lft[lid] : NO_ROUTE;
}

static bool disagrees(const struct node *fixed, struct follower follower)
{
    return entry_of(fixed->lft, follower.lid) != entry_of(fixed->lft, follower.leader) ||
           entry_of(fixed->unconfirmed_lft, follower.lid) !=
               entry_of(fixed->unconfirmed_lft, follower.leader);
}

void followers_own_strays(struct graph *graph)
{
    follower_list followers = graph->fixed_count ? find_followers(graph->map) : (follower_list){0};
    for (uint32_t at = 0; followers.count && at < graph->switch_count; at++) {
        if (!graph->switches[at].is_fixed)
            continue;
        VECTOR_FOR_EACH(follower, &followers) {
            const struct endport *owner = graph_owner(graph, follower->leader);
            if (!owner || !disagrees(graph->switches[at].node, *follower))
                continue;
            const struct graph_switch *home = &graph->switches[owner->home];
            if (!home->is_fixed || !disagrees(home->node, *follower))
                graph->lid_endports[follower->lid] = owner - graph->endports;
        }
    }
    VECTOR_FREE(&followers);
}

static void drop_strays(follower_list *followers, const struct routes *routes,
                        const struct map *map)
{
    FOR_EACH_SWITCH(node, map) {
        if (!node->lft_is_fixed || !routes_switch(routes, node))
            continue;
        size_t kept = 0;
        VECTOR_FOR_EACH(follower, followers)
            if (!disagrees(node, *follower))
                followers->items[kept++] = *follower;
        followers->count = kept;
    }
}

static void copy_in_table(struct switch_routes *own, const follower_list *followers)
{
    size_t size = shared_size(own->lft), first = 0;
    const struct follower *items = followers->items;
    const uint8_t *lft = own->lft;
    while (first < followers->count && items[first].lid < size && items[first].leader < size &&
           lft[items[first].lid] == lft[items[first].leader])
        first++;
    if (first == followers->count)
        return;
    size = MAX(size, roundup(items[followers->count - 1].lid + 1U, LFT_BLOCK_SIZE));
    uint8_t *table = own->lft = shared_edit(own->lft, size, NO_ROUTE);
    for (size_t i = first; i < followers->count; i++)
        table[items[i].lid] = items[i].leader < size ? table[items[i].leader] : NO_ROUTE;
}

void followers_copy_entries(struct routes *routes, const struct map *map)
{
    follower_list all = find_followers(map), fresh = {0};
    if (!all.count)
        return;
    drop_strays(&all, routes, map);
    const struct routes *before = map->routes;
    size_t known = before ? shared_size(before->leaders) / sizeof *before->leaders : 0;
    uint16_t *leaders = shared_new((map->top_lid + 1) * sizeof *leaders, NULL);
    VECTOR_FOR_EACH(follower, &all) {
        leaders[follower->lid] = follower->leader;
        if (follower->lid >= known || before->leaders[follower->lid] != follower->leader)
            VECTOR_PUSH(&fresh, *follower);
    }
    shared_unref(routes->leaders);
    routes->leaders = leaders;

    /* A table that has not changed is in step already with the followers that it was made for. */
    for (uint32_t id = 0; id < routes->node_limit; id++) {
        struct switch_routes *own = &routes->switches[id];
        bool is_same = before && id < before->node_limit && before->switches[id].lft == own->lft;
        if (own->lft && !(map_is_switch(map, id) && map->nodes[id]->lft_is_fixed))
            copy_in_table(own, is_same ? &fresh : &all);
    }
    VECTOR_FREE(&all);
    VECTOR_FREE(&fresh);
}

const struct routes *routes_with_followers(const struct routes *routes, const struct map *map)
{
    if (!routes || !guid_table_count(map->vport_guids))
        return routes;
    struct routes *own = (struct routes *)routes;
    if (!shared_is_private(routes)) {
        own = routes_copy(routes, routes->upkeep->graph);
        own->upkeep = shared_ref(routes->upkeep);
        shared_unref(routes);
    }
    followers_copy_entries(own, map);
    return own;
}
