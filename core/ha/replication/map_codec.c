#include "core/ha/replication/map_codec.h"

#include "core/base/text.h"
#include "core/ha/replication/block_codec.h"
#include "core/map/draft.h"
#include "core/map/endpoint.h"
#include "core/wire/field.h"
#include "routing/routes.h"

enum { HOLDS_KEY = 1, SHOWS_KEY = 2, IS_READ = 4, HAS_VPORTS = 8 };

enum {
    MFT_LIMIT = MFT_BLOCK_COUNT * ATTRIBUTE_SIZE * (MAX_PORTS / MFT_POSITION_PORTS + 1),
    ARBITRATION_LIMIT = VL_ARBITRATION_BLOCKS * ATTRIBUTE_SIZE,
    /* Whole blocks for the highest PartitionCap and GUIDCap. */
    PKEYS_LIMIT = (UINT16_MAX + 1) * sizeof(uint16_t),
    GUIDS_LIMIT = (UINT8_MAX + 1) * sizeof(uint64_t),
};

static const struct member node_members[] = {
    BYTES_MEMBER(struct node, raw_description),
    BYTES_MEMBER(struct node, switch_info),
    FLAG_MEMBER(struct node, lft_is_fixed),
    {0},
};

static const struct member port_members[] = {
    BYTES_MEMBER(struct port, info),          NUMBER_MEMBER(struct port, fdr10),
    NUMBER_MEMBER(struct port, exclusion),    FLAG_MEMBER(struct port, refuses_qos),
    NUMBER_MEMBER(struct port, agent_faults), {0},
};

static const struct block_member port_blocks[] = {
    {offsetof(struct port, pkeys), {2, 2, PKEYS_LIMIT}},
    {offsetof(struct port, guids), {8, 8, GUIDS_LIMIT}},
    {offsetof(struct port, sl2vl), {1, SL2VL_SIZE, (MAX_PORTS + 1) * SL2VL_SIZE}},
    {offsetof(struct port, arbitration), {1, ATTRIBUTE_SIZE, ARBITRATION_LIMIT}},
    {0},
};

static const struct member vport_members[] = {
    BYTES_MEMBER(struct vport, info),       BYTES_MEMBER(struct vport, description),
    NUMBER_MEMBER(struct vport, node_guid), NUMBER_MEMBER(struct vport, pkey_capacity),
    NUMBER_MEMBER(struct vport, fault),     {0},
};

static const struct block_member vport_blocks[] = {
    {offsetof(struct vport, pkeys), {2, 2, PKEYS_LIMIT}},
    {offsetof(struct vport, guids), {8, 8, GUIDS_LIMIT}},
    {0},
};

/* What both sides know when a node's turn comes. */
struct context {
    const struct map *before;
    const struct routes *routes;
    const struct policy *policy;
    const struct node *old; /* the node that had this id, or NULL */
};

static const struct node *old_node(const struct map *before, uint32_t id)
{
    return before ? map_node(before, id) : NULL;
}

static const struct port *old_port(const struct context *context, unsigned number)
{
    return context->old && number <= context->old->port_count ? &context->old->ports[number] : NULL;
}

static struct known_blocks known_lft(const struct context *context, const struct node *node)
{
    return (struct known_blocks){context->old ? context->old->lft : NULL,
                                 routes_lft(context->routes, node)};
}

static struct known_blocks known_mft(const struct context *context)
{
    return (struct known_blocks){.before = context->old ? context->old->mft : NULL};
}

static struct block_shape mft_shape(const struct node *node)
{
    return (struct block_shape){2, (size_t)ATTRIBUTE_SIZE * node_mft_positions(node), MFT_LIMIT};
}

static void put_ref(struct frame_writer *writer, struct port_ref ref)
{
    frame_put_number(writer, (uint64_t)ref.node << 8 | ref.port, ID_BYTES + 1);
}

static struct port_ref get_ref(struct frame_reader *reader)
{
    uint32_t packed = frame_get_number(reader, ID_BYTES + 1);
    return port_ref(packed >> 8, packed & 0xff);
}

static const struct vport *old_vport(const struct context *context, unsigned number, unsigned index)
{
    return context->old ? node_vport(context->old, number, index) : NULL;
}

static bool has_vports(const struct node *node, unsigned number)
{
    return node_vport_position(node, number, 0) != node_vport_position(node, number + 1, 0);
}

/* They follow a port that has the flag, so a map without them has the form that it always had. */
static void put_vports(struct frame_writer *writer, const struct context *context,
                       const struct node *node, unsigned number)
{
    FOR_EACH_VPORT(vport, node) {
        if (vport->port != number)
            continue;
        frame_put_number(writer, vport->index, sizeof vport->index);
        frame_put_members(writer, vport, vport_members);
        blocks_put(writer, vport, old_vport(context, number, vport->index), NULL, vport_blocks);
        frame_put_number(writer, vport->guid, sizeof vport->guid);
        frame_put_number(writer, vport->lid, sizeof vport->lid);
    }
    frame_put_number(writer, 0, sizeof(uint16_t));
}

static void put_port(struct frame_writer *writer, const struct context *context,
                     const struct node *node, unsigned number)
{
    struct port port = node->ports[number];
    uint64_t key = context->policy ? context->policy->options.m_key : 0;
    unsigned flags = (key && port.m_key == key ? HOLDS_KEY : 0) |
                     (key && field_get64(port.info, IB_PORT_MKEY_F) == key ? SHOWS_KEY : 0) |
                     (port.state ? IS_READ : 0) | (has_vports(node, number) ? HAS_VPORTS : 0);
    field_set64(port.info, IB_PORT_MKEY_F, 0);
    frame_put_number(writer, flags, 1);
    frame_put_members(writer, &port, port_members);
    blocks_put(writer, &port, old_port(context, number), number ? &node->ports[number - 1] : NULL,
               port_blocks);
    frame_put_number(writer, port.guid, sizeof port.guid);
    frame_put_number(writer, port.lid, sizeof port.lid);
    frame_put_number(writer, port.lmc, sizeof port.lmc);
    put_ref(writer, port.peer);
    if (flags & HAS_VPORTS)
        put_vports(writer, context, node, number);
}

static void put_node(struct frame_writer *writer, const struct context *context,
                     const struct node *node)
{
    frame_put_number(writer, node->id, ID_BYTES);
    frame_put(writer, node->info, sizeof node->info);
    frame_put_members(writer, node, node_members);
    block_put(writer, node->lft, known_lft(context, node), LFT_SHAPE);
    block_put(writer, node->unconfirmed_lft, (struct known_blocks){node->lft, NULL}, LFT_SHAPE);
    block_put(writer, node->mft, known_mft(context), mft_shape(node));
    for (unsigned number = 0; number <= node->port_count; number++)
        put_port(writer, context, node, number);
}

/* Every node that changed is first removed, so that no GUID or LID is ever in two places. */
void map_put(struct frame_writer *writer, const struct map *map, const struct map *before)
{
    struct context context = {before, map->routes, map->policy, NULL};
    routes_put(writer, map->routes, before);
    for (uint32_t id = 1; before && id < before->node_limit; id++)
        if (before->nodes[id] && before->nodes[id] != map_node(map, id))
            frame_put_number(writer, id, ID_BYTES);
    frame_put_number(writer, NO_NODE, ID_BYTES);
    for (uint32_t id = 1; id < map->node_limit; id++) {
        context.old = old_node(before, id);
        if (map->nodes[id] && map->nodes[id] != context.old)
            put_node(writer, &context, map->nodes[id]);
    }
    frame_put_number(writer, NO_NODE, ID_BYTES);
    put_ref(writer, map->local);
    frame_put_number(writer, map->generation, sizeof map->generation);
}

struct cable {
    struct port_ref near, far;
};

struct decoder {
    struct frame_reader *reader;
    struct context context;
    struct map *draft;
    VECTOR(struct cable) cables;
};

static bool lids_are_free(const struct map *map, unsigned lid, unsigned lmc)
{
    bool are_free = lmc <= MAX_LMC && lid + (1U << lmc) <= MAX_UNICAST_LID + 1;
    for (unsigned offset = 0; are_free && offset < 1U << lmc; offset++)
        are_free = !map_find_lid(map, lid + offset).node;
    return are_free;
}

static void get_addresses(struct decoder *decoder, const struct node *node, unsigned number)
{
    struct frame_reader *reader = decoder->reader;
    struct port_ref ref = port_ref(node->id, number);
    uint64_t guid = frame_get_number(reader, sizeof guid);
    uint16_t lid = frame_get_number(reader, sizeof lid);
    uint8_t lmc = frame_get_number(reader, sizeof lmc);
    struct port_ref peer = get_ref(reader);
    bool may_be_endport = (node->type == NODE_SWITCH) == (number == 0);
    if (guid && frame_require(reader, may_be_endport && !map_find_port(decoder->draft, guid).node,
                              "a port's GUID"))
        draft_set_port_guid(decoder->draft, ref, guid);
    if (lid && frame_require(reader, guid && lids_are_free(decoder->draft, lid, lmc), "a LID"))
        draft_set_lid(decoder->draft, ref, lid, lmc);
    if (peer.node)
        VECTOR_PUSH(&decoder->cables, (struct cable){ref, peer});
}

static void get_vport(struct decoder *decoder, struct vport_ref ref)
{
    struct frame_reader *reader = decoder->reader;
    struct vport *vport = draft_add_vport(decoder->draft, ref);
    frame_get_members(reader, vport, vport_members);
    text_sanitize(vport->description, vport->description, DESCRIPTION_SIZE);
    frame_require(reader, vport->fault <= VPORT_DISAGREES, "a virtual port's fault");
    blocks_get(reader, vport, old_vport(&decoder->context, ref.port.port, ref.index), NULL,
               vport_blocks);
    uint64_t guid = frame_get_number(reader, sizeof guid);
    uint16_t lid = frame_get_number(reader, sizeof lid);
    if (guid && frame_require(reader, !map_find_endpoint(decoder->draft, guid).guid,
                              "a virtual port's GUID"))
        draft_set_vport_guid(decoder->draft, ref, guid);
    if (lid && frame_require(reader, guid && lids_are_free(decoder->draft, lid, 0), "a LID"))
        draft_set_vport_lid(decoder->draft, ref, lid);
}

static void get_vports(struct decoder *decoder, const struct node *node, unsigned number)
{
    struct frame_reader *reader = decoder->reader;
    bool may_have_any = node->type == NODE_CA && node->ports[number].guid;
    for (unsigned last = 0, index; (index = frame_get_number(reader, sizeof(uint16_t)));
         last = index)
        if (frame_require(reader, may_have_any && index > last && index <= MAX_VPORT_INDEX,
                          "a virtual port") &&
            frame_afford(reader, sizeof(struct vport)))
            get_vport(decoder, (struct vport_ref){port_ref(node->id, number), index});
}

static void get_port(struct decoder *decoder, struct node *node, unsigned number)
{
    struct frame_reader *reader = decoder->reader;
    struct port *port = &node->ports[number];
    uint64_t key = decoder->context.policy->options.m_key;
    unsigned flags = frame_get_number(reader, 1);
    frame_get_members(reader, port, port_members);
    frame_require(reader, port->exclusion <= EXCLUDED_DRAINED, "a port's exclusion");
    port->m_key = flags & HOLDS_KEY ? key : 0;
    field_set64(port->info, IB_PORT_MKEY_F, flags & SHOWS_KEY ? key : 0);
    if (flags & IS_READ)
        port_store_info(node, number, port->info);
    blocks_get(reader, port, old_port(&decoder->context, number), number ? port - 1 : NULL,
               port_blocks);
    get_addresses(decoder, node, number);
    if (flags & HAS_VPORTS)
        get_vports(decoder, node, number);
}

static struct node *add_node(struct decoder *decoder, uint32_t id)
{
    uint8_t info[NODE_INFO_SIZE];
    frame_get(decoder->reader, info, sizeof info);
    unsigned type = field_get(info, IB_NODE_TYPE_F), ports = field_get(info, IB_NODE_NPORTS_F);
    uint64_t guid = field_get64(info, IB_NODE_GUID_F);
    bool is_sound = id < MAX_NODE_ID && !map_node(decoder->draft, id) && guid &&
                    !map_find_node(decoder->draft, guid) && type >= NODE_CA &&
                    type <= NODE_ROUTER && ports <= MAX_PORTS;
    return frame_require(decoder->reader, is_sound, "a node") &&
                   frame_afford(decoder->reader,
                                sizeof(struct node) + (ports + 1) * sizeof(struct port))
               ? draft_add_node_at(decoder->draft, id, info)
               : NULL;
}

static void get_node(struct decoder *decoder, struct node *node)
{
    struct frame_reader *reader = decoder->reader;
    struct context *context = &decoder->context;
    context->old = old_node(context->before, node->id);
    frame_get_members(reader, node, node_members);
    struct node given = *node;
    node_store_description(node, given.raw_description);
    node_store_switch_info(node, given.switch_info);
    const char *name = policy_node_name(context->policy, node->guid);
    if (name)
        snprintf(node->description, sizeof node->description, "%s", name);
    node->lft = block_get(reader, known_lft(context, node), LFT_SHAPE);
    node->unconfirmed_lft = block_get(reader, (struct known_blocks){node->lft, NULL}, LFT_SHAPE);
    node->mft = block_get(reader, known_mft(context), mft_shape(node));
    frame_require(reader, shared_size(node->mft) % mft_shape(node).unit == 0, "a table's size");
    for (unsigned number = 0; number <= node->port_count; number++)
        get_port(decoder, node, number);
}

static bool is_free_for(const struct map *map, struct port_ref end, struct port_ref other)
{
    const struct port *port = map_port(map, end);
    return port && end.port && (!port->peer.node || port_ref_equal(port->peer, other));
}

static void connect_cables(struct decoder *decoder)
{
    VECTOR_FOR_EACH(cable, &decoder->cables)
        if (frame_require(decoder->reader,
                          is_free_for(decoder->draft, cable->near, cable->far) &&
                              is_free_for(decoder->draft, cable->far, cable->near),
                          "a link"))
            draft_link(decoder->draft, cable->near, cable->far);
    VECTOR_FREE(&decoder->cables);
}

const struct map *map_get(struct frame_reader *reader, const struct map *before,
                          const struct policy *policy)
{
    struct map *draft = before ? draft_from(before) : draft_new();
    struct decoder decoder = {
        reader, {before, routes_get(reader, before), policy, NULL}, draft, {0}};
    draft_set_policy(draft, policy);
    draft_set_routes(draft, decoder.context.routes);
    shared_unref(decoder.context.routes);

    for (uint32_t id; (id = frame_get_number(reader, ID_BYTES));)
        if (frame_require(reader, map_node(draft, id), "a node's number"))
            draft_remove_node(draft, id);
    for (uint32_t id; (id = frame_get_number(reader, ID_BYTES));) {
        struct node *node = add_node(&decoder, id);
        if (node)
            get_node(&decoder, node);
    }
    connect_cables(&decoder);
    draft->local = get_ref(reader);
    draft->generation = frame_get_number(reader, sizeof draft->generation);
    const struct port *local = map_port(draft, draft->local);
    frame_require(reader, local && local->guid, "the SM's own port");
    if (before)
        draft_share_unchanged(draft, before);
    return draft;
}
