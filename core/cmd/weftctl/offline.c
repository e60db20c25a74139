/* Makes from a FABRIC the map that a daemon with the default settings would have published. */
#include <errno.h>
#include <inttypes.h>

#include "core/base/log.h"
#include "core/base/thread.h"
#include "core/cmd/weftctl/local.h"
#include "core/map/draft.h"
#include "core/map/from_fabric.h"
#include "core/policy/policy.h"
#include "core/wire/field.h"
#include "routing/routes.h"

/*
 * A topology says how fast each cable runs, but not how fast it could. Every port of a switch is
 * taken to support the rate of its fastest cable, so that a slow link between switches shows.
 */
static void infer_capabilities(struct node *node)
{
    static const enum MAD_FIELDS fields[] = {IB_PORT_LINK_WIDTH_SUPPORTED_F,
                                             IB_PORT_LINK_SPEED_SUPPORTED_F,
                                             IB_PORT_LINK_SPEED_EXT_SUPPORTED_F};
    const struct port *best = NULL;
    FOR_EACH_PORT(number, node) {
        const struct port *port = &node->ports[number];
        if (port->peer.node && (!best || link_rate_mbps(port->rate) > link_rate_mbps(best->rate)))
            best = port;
    }
    for (size_t i = 0; best && i < ARRAY_SIZE(fields); i++)
        FOR_EACH_PORT(number, node)
            field_set(node->ports[number].info, fields[i], field_get(best->info, fields[i]));
}

static bool tells_capabilities(const struct fabric *fabric)
{
    VECTOR_FOR_EACH(node, &fabric->nodes)
        FOR_EACH_PORT(number, node)
            if (node->ports[number].capability.lanes)
                return true;
    return false;
}

static int route(struct map *map, struct error *error)
{
    const struct policy *policy = policy_from_flags((const char *[]){NULL}, error);
    if (!policy)
        return EINVAL;
    draft_set_policy(map, policy);
    shared_unref(policy);
    struct routes *routes = routes_compute(
        &(struct routes_request){.map = map, .policy = map->policy, .threads = thread_cpu_count()},
        error);
    if (!routes)
        return EINVAL;
    draft_set_routes(map, routes);
    FOR_EACH_SWITCH(node, map)
        draft_edit_node(map, node->id)->lft = shared_ref(routes_lft(routes, node));
    shared_unref(routes);
    return 0;
}

struct fabric *offline_load(const struct request *request, const char *source, struct error *error)
{
    struct fabric *fabric = fabric_load(source, request->variation, error);
    if (fabric && request->origin)
        fabric->origin = fabric_find_node(fabric, request->origin);
    if (fabric && fabric->origin == FABRIC_NO_NODE) {
        error_set(error, ENOENT, "--origin: %s has no node with the name or GUID %s", source,
                  request->origin);
        fabric_free(fabric);
        return NULL;
    }
    struct fabric_outside outside = {0};
    if (fabric)
        outside = fabric_outside_subnet(fabric, 0);
    if (outside.count)
        log_warning("%s: %zu of its %zu nodes, such as \"%s\", are not on this subnet and are left "
                    "out; --origin 0x%016" PRIx64 " chooses the subnet of that one",
                    source, outside.count, fabric->nodes.count, outside.example->description,
                    outside.example->guid);
    return fabric;
}

int offline_prepare(struct request *request, const char *source, struct error *error)
{
    struct fabric *fabric = offline_load(request, source, error);
    if (!fabric)
        return EINVAL;
    struct map *map = map_from_fabric(fabric, 0);
    if (!tells_capabilities(fabric))
        FOR_EACH_SWITCH(node, map)
            infer_capabilities(draft_edit_node(map, node->id));
    fabric_free(fabric);
    request->map = map;
    bool needs_routes = request->command->flags & NEEDS_ROUTES || request_option(request, "tables");
    return needs_routes ? route(map, error) : 0;
}
