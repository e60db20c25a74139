#include "core/ha/store/amend.h"

#include <errno.h>
#include <inttypes.h>

#include "core/ha/store/kinds.h"
#include "core/map/draft.h"
#include "routing/graph.h"

static void put_drain(struct store *store, struct drain drain)
{
    const struct order_book *book = store_hold(store, NULL);
    if (book_has_drain(book, drain.guid, drain.port) != (drain.name != NULL)) {
        const struct order_book *amended = book_with_drain(book, drain);
        store_merge(store, amended);
        shared_unref(amended);
    }
    shared_unref(book);
}

/* The map may not show the latest drains yet. */
static struct map *with_stored_drains(struct store *store, const struct map *map)
{
    struct map *trial = draft_from(map);
    const struct order_book *book = store_hold(store, NULL);
    drain_list drains = book_drains(book);
    VECTOR_FOR_EACH(drain, &drains) {
        const struct node *node = map_find_node(trial, drain->guid);
        if (node && drain->port <= node->port_count)
            draft_edit_port(trial, port_ref(node->id, drain->port))->exclusion = EXCLUDED_DRAINED;
    }
    VECTOR_FREE(&drains);
    shared_unref(book);
    return trial;
}

/* Whether every host, and every switch but a drained one, would still have routes. */
static bool can_spare(struct store *store, const struct map *map, struct port_ref ref)
{
    struct map *now = with_stored_drains(store, map), *trial = draft_from(now);
    draft_edit_port(trial, ref)->exclusion = EXCLUDED_DRAINED;
    struct graph *before = graph_build(now), *after = graph_build(trial);
    bool can =
        after->host_count == before->host_count &&
        (ref.port ? after->endport_count == before->endport_count
                  : after->switch_count + 1 >= before->switch_count && ref.node != map->local.node);
    graph_free(before);
    graph_free(after);
    shared_unref(trial);
    shared_unref(now);
    return can;
}

int store_drain(struct store *store, const struct map *map, uint64_t node_guid, uint8_t port,
                struct error *error)
{
    const struct node *node = map_find_node(map, node_guid);
    if (!node || port > node->port_count)
        return error_set(error, ENOENT, "node 0x%016" PRIx64 " has no port %u in the subnet",
                         node_guid, port);
    struct port_ref ref = port_ref(node->id, port);
    if (port && !node->ports[port].peer.node)
        return error_set(error, ENOLINK, "%s has no link", port_name(map, ref).text);
    if (!can_spare(store, map, ref))
        return error_set(error, EBUSY, "cannot drain %s: it is the only way to some of the subnet",
                         port_name(map, ref).text);
    put_drain(store, (struct drain){node_guid, port, node->description});
    return 0;
}

void store_undrain(struct store *store, const struct map *map, uint64_t node_guid, uint8_t port)
{
    const struct node *node = map_find_node(map, node_guid);
    struct port_ref peer =
        node && port <= node->port_count ? node->ports[port].peer : port_ref(NO_NODE, 0);
    put_drain(store, (struct drain){node_guid, port, NULL});
    if (peer.node)
        put_drain(store, (struct drain){map_node(map, peer.node)->guid, peer.port, NULL});
}

int store_edit_partitions(struct store *store, const struct policy *policy, const char *change,
                          struct error *error)
{
    const struct order_book *book = store_hold(store, NULL);
    const struct order_book *amended = book_with_partition_change(book, change);
    const struct policy *edited = policy_with_book(policy, amended, error);
    if (edited)
        store_merge(store, amended);
    shared_unref(edited);
    shared_unref(amended);
    shared_unref(book);
    return edited ? 0 : EINVAL;
}
