#include "core/policy/prefix_routes.h"

#include <string.h>

#include "core/base/text.h"
#include "core/policy/policy.h"

enum { ANY = 0 };

struct prefix_route {
    uint64_t prefix, guid;
};

struct prefix_routes {
    VECTOR(struct prefix_route) list;
};

static void release(void *block)
{
    VECTOR_FREE(&((struct prefix_routes *)block)->list);
}

static bool parse_hex_or_any(const struct source *source, const char *what, const char *text,
                             uint64_t *number)
{
    *number = ANY;
    if (!text)
        return source_error(source, "the %s is missing", what);
    char hex[32];
    snprintf(hex, sizeof hex, "%s%s", strncasecmp(text, "0x", 2) == 0 ? "" : "0x", text);
    return strcmp(text, "*") == 0 || (strlen(text) <= 18 && text_number(hex, UINT64_MAX, number)) ||
           source_error(source, "'%.80s' is not a %s in hex, or '*'", text, what);
}

struct prefix_routes *prefix_routes_parse(struct source source)
{
    struct prefix_routes *routes = shared_new(sizeof *routes, release);
    for (char *line; (line = source_next(&source));) {
        struct prefix_route route;
        if (parse_hex_or_any(&source, "prefix", text_cut(&line, " \t"), &route.prefix) &&
            parse_hex_or_any(&source, "router's GUID", text_cut(&line, ""), &route.guid))
            VECTOR_PUSH(&routes->list, route);
    }
    return routes;
}

/* The one with the lowest GUID, so that the answer does not depend on the order of discovery. */
static uint64_t any_router(const struct map *map)
{
    uint64_t lowest = 0;
    FOR_EACH_NODE(node, map)
        if (node->type == NODE_ROUTER)
            FOR_EACH_ENDPORT(number, node)
                if (node->ports[number].lid && (!lowest || node->ports[number].guid < lowest))
                    lowest = node->ports[number].guid;
    return lowest;
}

struct port_ref policy_find_router(const struct policy *policy, const struct map *map,
                                   uint64_t prefix)
{
    if (!policy->prefix_routes)
        return port_ref(NO_NODE, 0);
    VECTOR_FOR_EACH(route, &policy->prefix_routes->list) {
        if (route->prefix != ANY && route->prefix != prefix)
            continue;
        struct port_ref ref =
            map_find_port(map, route->guid == ANY ? any_router(map) : route->guid);
        if (ref.node && map_node(map, ref.node)->type == NODE_ROUTER && map_port(map, ref)->lid)
            return ref;
    }
    return port_ref(NO_NODE, 0);
}
