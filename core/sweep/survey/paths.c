#include "core/sweep/survey/paths.h"

struct port_ref path_last_link(const struct sweep *sweep, struct port_ref ref)
{
    const struct node_work *work = node_work(sweep, ref.node);
    if (work->is_switch)
        return work->via;
    return port_ref_equal(ref, sweep->draft->local) ? port_ref(NO_NODE, 0)
                                                    : map_port(sweep->draft, ref)->peer;
}

void path_to(const struct sweep *sweep, struct port_ref ref, struct directed_path *path)
{
    uint8_t backwards[MAX_HOPS];
    unsigned hops = 0;
    for (ref = path_last_link(sweep, ref); ref.node && hops < MAX_HOPS;
         ref = path_last_link(sweep, ref))
        backwards[hops++] = ref.port;
    path->hops = hops;
    for (unsigned hop = 1; hop <= hops; hop++)
        path->ports[hop] = backwards[hops - hop];
}

struct step {
    struct port_ref exit;
    unsigned hops; /* of the device behind it */
};

struct search {
    struct sweep *sweep;
    VECTOR(struct step) sound, troubled;
};

static void offer_exit(struct search *search, struct port_ref exit, unsigned hops)
{
    const struct map *map = search->sweep->draft;
    const struct port *near = map_port(map, exit);
    const struct node_work *beyond =
        near->peer.node ? node_work(search->sweep, near->peer.node) : NULL;
    if (!beyond || !beyond->is_switch || beyond->reachable || hops > MAX_HOPS)
        return;
    const struct port *far = map_node(map, near->peer.node)->ports;
    if (near->exclusion || far[near->peer.port].exclusion || far[0].exclusion)
        VECTOR_PUSH(&search->troubled, (struct step){exit, hops});
    else
        VECTOR_PUSH(&search->sound, (struct step){exit, hops});
}

static void reach(struct search *search, uint32_t id, struct step step)
{
    struct node_work *work = node_work(search->sweep, id);
    work->reachable = true;
    work->via = step.exit;
    FOR_EACH_PORT(number, map_node(search->sweep->draft, id))
        offer_exit(search, port_ref(id, number), step.hops + 1);
}

void paths_rebuild(struct sweep *sweep, port_list *forced)
{
    id_list were_reachable = {0};
    for (uint32_t id = 1; id < sweep->work.count; id++) {
        struct node_work *work = node_work(sweep, id);
        if (work && work->is_switch && work->reachable) {
            VECTOR_PUSH(&were_reachable, id);
            work->reachable = false;
        }
    }

    struct search search = {.sweep = sweep};
    struct port_ref local = sweep->draft->local;
    if (node_work(sweep, local.node)->is_switch)
        reach(&search, local.node, (struct step){0});
    else
        offer_exit(&search, local, 1);

    size_t sound = 0, troubled = 0;
    while (sound < search.sound.count || troubled < search.troubled.count) {
        bool is_forced = sound == search.sound.count;
        struct step step =
            is_forced ? search.troubled.items[troubled++] : search.sound.items[sound++];
        uint32_t id = map_port(sweep->draft, step.exit)->peer.node;
        if (node_work(sweep, id)->reachable)
            continue;
        if (is_forced && forced)
            VECTOR_PUSH(forced, step.exit);
        reach(&search, id, step);
    }
    /* A longer way round may have put a switch out of reach although its own links stand. */
    for (size_t i = 0; i < were_reachable.count; i++)
        if (!node_work(sweep, were_reachable.items[i])->reachable)
            sweep_touch(sweep, were_reachable.items[i]);
    VECTOR_FREE(&were_reachable);
    VECTOR_FREE(&search.sound);
    VECTOR_FREE(&search.troubled);
    sweep->paths_are_stale = false;
}
