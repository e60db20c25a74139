#include "core/ha/drain.h"

#include <errno.h>
#include <inttypes.h>

#include "core/ha/relay.h"
#include "core/ha/store/kinds.h"
#include "routing/live/live.h"
#include "routing/routes.h"

/* Whether every host, and every switch but a drained one, would still have routes. */
static bool can_spare(const struct map *map, const struct map *drained, struct port_ref ref)
{
    struct graph *before = graph_build(map), *after = graph_build(drained);
    bool can =
        after->host_count == before->host_count &&
        (ref.port ? after->endport_count == before->endport_count
                  : after->switch_count + 1 >= before->switch_count && ref.node != map->local.node);
    graph_free(before);
    graph_free(after);
    return can;
}

/* Routes that came in a copy lack what a drain is planned with. */
static void resume_routes(struct map *map)
{
    struct change change;
    struct error error;
    const struct routes *routes =
        map->routes->upkeep ? NULL
                            : routes_update(&(struct reroute_request){.map = map}, &change, &error);
    if (routes)
        draft_set_routes(map, routes);
    shared_unref(routes);
}

static int check_drain(struct sm *sm, const struct map *map, struct port_ref ref, bool force,
                       struct error *error)
{
    struct name name = port_name(map, ref);
    if (ref.port && !map_port(map, ref)->peer.node)
        return error_set(error, ENOLINK, "%s has no link", name.text);
    struct map *drained = draft_from(map);
    if (!force)
        resume_routes(drained);
    draft_edit_port(drained, ref)->exclusion = EXCLUDED_DRAINED;
    const struct foresight *foresight = NULL;
    struct error why_not;
    int code = 0;
    if (!can_spare(map, drained, ref))
        code = error_set(error, EBUSY, "cannot drain %s: it is the only way to some of the subnet",
                         name.text);
    else if (!force &&
             !routes_can_drain(&(struct reroute_request){.map = drained}, &foresight, &why_not))
        code = error_set(error, ENOTEMPTY, "cannot drain %s without --force: %s", name.text,
                         why_not.text);
    shared_unref(drained);
    shared_unref(atomic_exchange(&sm->subnet->foresight, foresight));
    return code;
}

static void store_drain(struct sm *sm, struct drain drain)
{
    const struct order_book *book = store_hold(sm->store, NULL);
    if (book_has_drain(book, drain.guid, drain.port) != (drain.name != NULL)) {
        const struct order_book *amended = book_with_drain(book, drain);
        store_merge(sm->store, amended);
        shared_unref(amended);
    }
    shared_unref(book);
}

static bool is_drained(struct sm *sm, const struct sm_order *order)
{
    const struct order_book *book = store_hold(sm->store, NULL);
    bool has_drain = book_has_drain(book, order->guid, order->port);
    shared_unref(book);
    return has_drain;
}

static int store_order(struct sm *sm, const struct map *map, const struct sm_order *order,
                       struct error *error)
{
    const struct node *node = map_find_node(map, order->guid);
    bool is_present = node && order->port <= node->port_count;
    if (!is_present && !is_drained(sm, order))
        return error_set(error, ENOENT, "node 0x%016" PRIx64 " has no port %u in the subnet",
                         order->guid, order->port);
    if (order->kind == ORDER_UNDRAIN) {
        struct port_ref peer = is_present ? node->ports[order->port].peer : port_ref(NO_NODE, 0);
        store_drain(sm, (struct drain){order->guid, order->port, NULL});
        if (peer.node)
            store_drain(sm, (struct drain){map_node(map, peer.node)->guid, peer.port, NULL});
        return 0;
    }
    if (is_drained(sm, order))
        return 0;
    struct port_ref ref = port_ref(node->id, order->port);
    int code = check_drain(sm, map, ref, order->force, error);
    if (!code)
        store_drain(sm, (struct drain){order->guid, order->port, node->description});
    return code;
}

int drain_store_order(struct sm *sm, const struct sm_order *order, struct error *error)
{
    if (relay_check(sm, error))
        return EPERM;
    struct master_copy copy = replication_hold_copy(sm->replication);
    const struct map *map = copy.map ? shared_ref(copy.map) : map_hold(&sm->maps);
    int code = map && map->routes ? store_order(sm, map, order, error)
                                  : error_set(error, EAGAIN, "the subnet has not been routed yet");
    master_copy_release(&copy);
    shared_unref(map);
    return code;
}
