/* The routes of a map, without what routing works out again when it resumes them. */
#include <string.h>

#include "core/ha/replication/block_codec.h"
#include "core/ha/replication/map_codec.h"
#include "routing/routes.h"

enum form { NO_ROUTES, SAME_ROUTES, NEW_ROUTES };

enum { LARGE = 1 << 24 };

static const struct member routes_members[] = {
    BYTES_MEMBER(struct routes, engine),
    FLAG_MEMBER(struct routes, uses_sls),
    NUMBER_MEMBER(struct routes, qos_sl_bits),
    FLAG_MEMBER(struct routes, has_tree),
    {0},
};

static const struct block_member routes_blocks[] = {
    {offsetof(struct routes, roots), {8, 8, LARGE}},
    {offsetof(struct routes, host_order), {2, 2, LARGE}},
    {offsetof(struct routes, passed_over), {1, 1, LARGE}},
    {offsetof(struct routes, credit_loop), {1, 1, LARGE}},
    {0},
};

static const struct member switch_members[] = {
    NUMBER_MEMBER(struct switch_routes, guid),
    NUMBER_MEMBER(struct switch_routes, tree_port),
    {0},
};

static const struct block_member switch_blocks[] = {
    {offsetof(struct switch_routes, path_sls), {1, 1, MAX_UNICAST_LID + 1}},
    {offsetof(struct switch_routes, sl2vl), {1, SL2VL_SIZE, LARGE}},
    {0},
};

static const struct switch_routes *switch_before(const struct map *before, uint32_t id)
{
    const struct routes *routes = before ? before->routes : NULL;
    return routes && id < routes->node_limit ? &routes->switches[id] : NULL;
}

static struct known_blocks known_tables(const struct map *before, uint32_t id)
{
    const struct switch_routes *old = switch_before(before, id);
    const struct node *node = before ? map_node(before, id) : NULL;
    return (struct known_blocks){old ? old->lft : NULL, node ? node->lft : NULL};
}

void routes_put(struct frame_writer *writer, const struct routes *routes, const struct map *before)
{
    const struct routes *old = before ? before->routes : NULL;
    enum form form = !routes ? NO_ROUTES : routes == old ? SAME_ROUTES : NEW_ROUTES;
    frame_put_number(writer, form, 1);
    if (form != NEW_ROUTES)
        return;
    frame_put_number(writer, routes->node_limit, ID_BYTES);
    frame_put_members(writer, routes, routes_members);
    blocks_put(writer, routes, old, NULL, routes_blocks);
    for (uint32_t id = 1; id < routes->node_limit; id++) {
        const struct switch_routes *own = &routes->switches[id];
        if (!own->guid)
            continue;
        frame_put_number(writer, id, ID_BYTES);
        frame_put_members(writer, own, switch_members);
        block_put(writer, own->lft, known_tables(before, id), LFT_SHAPE);
        blocks_put(writer, own, switch_before(before, id), NULL, switch_blocks);
    }
    frame_put_number(writer, NO_NODE, ID_BYTES);
}

static bool is_text(const char *block)
{
    return !block || memchr(block, '\0', shared_size(block));
}

const struct routes *routes_get(struct frame_reader *reader, const struct map *before)
{
    const struct routes *old = before ? before->routes : NULL;
    enum form form = frame_get_number(reader, 1);
    if (form != NEW_ROUTES)
        return frame_require(reader, form < NEW_ROUTES, "the routes") && form == SAME_ROUTES
                   ? shared_ref(old)
                   : NULL;
    uint32_t limit = frame_get_number(reader, ID_BYTES);
    if (!frame_require(reader, limit <= MAX_NODE_ID, "the number of switches") ||
        !frame_afford(reader, limit * sizeof(struct switch_routes)))
        return NULL;
    struct routes *routes = routes_new_empty(limit);
    frame_get_members(reader, routes, routes_members);
    blocks_get(reader, routes, old, NULL, routes_blocks);
    frame_require(reader,
                  memchr(routes->engine, '\0', sizeof routes->engine) &&
                      is_text(routes->passed_over) && is_text(routes->credit_loop),
                  "a text of the routes");
    for (uint32_t last = NO_NODE, id; (id = frame_get_number(reader, ID_BYTES)); last = id) {
        if (!frame_require(reader, id > last && id < limit, "a switch's number"))
            break;
        struct switch_routes *own = &routes->switches[id];
        frame_get_members(reader, own, switch_members);
        own->lft = block_get(reader, known_tables(before, id), LFT_SHAPE);
        blocks_get(reader, own, switch_before(before, id), NULL, switch_blocks);
    }
    return routes;
}
