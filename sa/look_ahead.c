#include "sa/look_ahead.h"

#include "core/base/cache.h"
#include "sa/records/path.h"

/* A smaller subnet stays in the cache. */
enum { FEWEST_LIDS = 1024, MOST_SWITCHES = 5 };

/* One direction of a path. */
struct trail {
    const struct port *output; /* NULL once it has ended */
    const struct node *next;
    unsigned lid;
};

static const struct port *prefetch_port(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    const struct port *port = node ? &node->ports[ref.port] : NULL;
    prefetch(node, 1);
    prefetch(port, sizeof *port);
    return port;
}

static bool asks_for(const struct mad *mad, uint16_t attribute)
{
    return mad->header.attr_id == htobe16(attribute);
}

static struct port_ref find_destination(const struct map *map, const struct mad *mad)
{
    uint64_t mask = asks_for(mad, UMAD_SA_ATTR_PATH_REC) ? be64toh(mad->sa.comp_mask) : 0;
    if (mask & PATH_BY_DGID)
        return map_find_port(map, gid_guid(mad->sa.data + PATH_DGID));
    return map_find_lid(map, mask & PATH_BY_DLID ? load16(mad->sa.data + PATH_DLID) : 0);
}

static void follow_trails(const struct map *map, struct trail *trails, unsigned count)
{
    for (unsigned switches = 0; switches < MOST_SWITCHES; switches++) {
        for (struct trail *trail = trails; trail < trails + count; trail++) {
            bool goes_on = trail->output && map_is_switch(map, trail->output->peer.node);
            trail->next = goes_on ? map->nodes[trail->output->peer.node] : NULL;
            if (trail->next && trail->lid < shared_size(trail->next->lft))
                prefetch(trail->next->lft + trail->lid, 1);
        }
        for (struct trail *trail = trails; trail < trails + count; trail++) {
            unsigned number = trail->next ? node_out_port(trail->next, trail->lid) : 0;
            bool goes_on = number && number <= trail->next->port_count;
            trail->output = goes_on ? &trail->next->ports[number] : NULL;
            if (goes_on)
                prefetch(&trail->output->sl2vl, sizeof(struct port) - offsetof(struct port, sl2vl));
        }
    }
}

static void look_at(const struct sa *sa, const struct map *map, const struct mad *const *mads,
                    unsigned count)
{
    const struct port *senders[MOST_LOOK_AHEAD], *destinations[MOST_LOOK_AHEAD];
    for (unsigned i = 0; i < count; i++) {
        senders[i] = prefetch_port(map, map_find_lid(map, mads[i]->address.lid));
        destinations[i] = prefetch_port(map, find_destination(map, mads[i]));
    }
    struct trail trails[2 * MOST_LOOK_AHEAD];
    unsigned trail_count = 0;
    for (unsigned i = 0; i < count; i++) {
        const struct port *sender = senders[i], *destination = destinations[i];
        prefetch(sender ? sender->pkeys : NULL, 1);
        if (!sender || !destination)
            continue;
        prefetch(destination->pkeys, 1);
        trails[trail_count++] = (struct trail){.output = sender, .lid = destination->lid};
        trails[trail_count++] = (struct trail){.output = destination, .lid = sender->lid};
    }
    follow_trails(map, trails, trail_count);
    for (unsigned i = 0; i < count; i++)
        if (senders[i] && asks_for(mads[i], UMAD_SA_ATTR_MCMEMBER_REC))
            prefetch(registry_of_port(&sa->groups.registry, senders[i]->guid)->next, 1);
}

void sa_look_ahead(void *context, const struct mad *const *mads, unsigned count)
{
    const struct sa *sa = context;
    rcu_enter();
    const struct map *map = map_current(sa->maps);
    if (map && map->top_lid >= FEWEST_LIDS)
        look_at(sa, map, mads, count);
    rcu_leave();
}
