#include "core/map/draft.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/text.h"
#include "core/wire/field.h"

/* A map with what only its editor needs. */
struct draft {
    struct map map;
    uint32_t capacity;   /* of `nodes` */
    uint32_t first_free; /* no id below this is free */
};

static void release_node(void *block)
{
    struct node *node = block;
    shared_unref(node->lft);
    shared_unref(node->mft);
    shared_unref(node->unconfirmed_lft);
    shared_unref(node->vports);
    for (unsigned number = 0; number <= node->port_count; number++)
        port_forget_tables(&node->ports[number]);
}

static struct node *copy_node(const struct node *node)
{
    shared_ref(node->lft);
    shared_ref(node->mft);
    shared_ref(node->unconfirmed_lft);
    shared_ref(node->vports);
    for (const struct port *port = node->ports; port <= node->ports + node->port_count; port++) {
        shared_ref(port->pkeys);
        shared_ref(port->guids);
        shared_ref(port->sl2vl);
        shared_ref(port->arbitration);
    }
    return shared_copy(node);
}

static void release_map(void *block)
{
    struct map *map = block;
    for (uint32_t id = 0; id < map->node_limit; id++)
        shared_unref(map->nodes[id]);
    free(map->nodes);
    free(map->types);
    shared_unref(map->node_guids);
    shared_unref(map->port_guids);
    shared_unref(map->vport_guids);
    shared_unref(map->lids);
    shared_unref(map->policy);
    shared_unref(map->routes);
}

struct map *draft_new(void)
{
    struct draft *draft = shared_new(sizeof *draft, release_map);
    draft->map.nodes = NEW(struct node *);
    draft->map.types = NEW(uint8_t);
    draft->map.node_limit = draft->capacity = draft->first_free = 1;
    return &draft->map;
}

struct map *draft_from(const struct map *map)
{
    struct draft *draft = shared_copy(map);
    draft->capacity = map->node_limit;
    draft->map.nodes = xmemdup(map->nodes, map->node_limit * sizeof *map->nodes);
    draft->map.types = xmemdup(map->types, map->node_limit);
    for (uint32_t id = 0; id < map->node_limit; id++)
        shared_ref(map->nodes[id]);
    shared_ref(map->node_guids);
    shared_ref(map->port_guids);
    shared_ref(map->vport_guids);
    shared_ref(map->lids);
    shared_ref(map->policy);
    shared_ref(map->routes);
    return &draft->map;
}

static void make_room(struct draft *draft, uint32_t id)
{
    struct map *map = &draft->map;
    if (id >= draft->capacity) {
        draft->capacity = 2 * id;
        map->nodes = xreallocarray(map->nodes, draft->capacity, sizeof *map->nodes);
        map->types = xreallocarray(map->types, draft->capacity, 1);
    }
    for (; map->node_limit <= id; map->node_limit++) {
        map->nodes[map->node_limit] = NULL;
        map->types[map->node_limit] = 0;
    }
}

struct node *draft_add_node(struct map *draft, const uint8_t *node_info)
{
    uint32_t *first_free = &((struct draft *)draft)->first_free;
    while (map_node(draft, *first_free))
        ++*first_free;
    return draft_add_node_at(draft, *first_free, node_info);
}

struct node *draft_add_node_at(struct map *draft, uint32_t id, const uint8_t *node_info)
{
    make_room((struct draft *)draft, id);
    unsigned port_count = field_get(node_info, IB_NODE_NPORTS_F);
    struct node *node =
        shared_new(sizeof *node + (port_count + 1) * sizeof(struct port), release_node);
    node->id = id;
    node->type = field_get(node_info, IB_NODE_TYPE_F);
    node->guid = field_get64(node_info, IB_NODE_GUID_F);
    node->port_count = port_count;
    memcpy(node->info, node_info, sizeof node->info);
    draft->nodes[node->id] = node;
    draft->types[node->id] = node->type;
    guid_table_put(&draft->node_guids, node->guid, node->id);
    return node;
}

void draft_remove_node(struct map *draft, uint32_t id)
{
    struct node *node = draft_edit_node(draft, id);
    for (unsigned number = 0; number <= node->port_count; number++) {
        draft_unlink(draft, port_ref(id, number));
        draft_set_port_guid(draft, port_ref(id, number), 0);
    }
    guid_table_remove(&draft->node_guids, node->guid);
    shared_unref(node);
    draft->nodes[id] = NULL;
    draft->types[id] = 0;
    uint32_t *first_free = &((struct draft *)draft)->first_free;
    *first_free = MIN(*first_free, id);
}

struct node *draft_edit_node(struct map *draft, uint32_t id)
{
    struct node *node = draft->nodes[id];
    if (!shared_is_private(node)) {
        draft->nodes[id] = copy_node(node);
        shared_unref(node);
    }
    return draft->nodes[id];
}

struct port *draft_edit_port(struct map *draft, struct port_ref ref)
{
    return &draft_edit_node(draft, ref.node)->ports[ref.port];
}

void draft_set_port_guid(struct map *draft, struct port_ref ref, uint64_t guid)
{
    uint64_t old = map_port(draft, ref)->guid;
    if (old == guid)
        return;
    struct vport_ref rival = map_find_vport(draft, guid);
    if (rival.port.node) {
        draft_set_vport_guid(draft, rival, 0);
        draft_edit_vport(draft, rival)->fault = VPORT_DUPLICATE_GUID;
    }
    draft_remove_vports(draft, ref);
    draft_set_lid(draft, ref, 0, 0);
    guid_table_remove(&draft->port_guids, old);
    guid_table_put(&draft->port_guids, guid, (uint64_t)ref.node << 8 | ref.port);
    draft_edit_port(draft, ref)->guid = guid;
}

static void set_lid_owner(struct map *draft, unsigned first, unsigned lmc, struct port_ref owner)
{
    if (!first)
        return;
    unsigned end = first + (1U << lmc);
    size_t size = MAX(shared_size(draft->lids), roundup(end, 1024) * sizeof *draft->lids);
    draft->lids = shared_edit(draft->lids, size, 0);
    for (unsigned lid = first; lid < end; lid++)
        draft->lids[lid] = owner;
    draft->top_lid = MAX(draft->top_lid, end - 1);
    while (draft->top_lid && !draft->lids[draft->top_lid].node)
        draft->top_lid--;
}

void draft_set_lid(struct map *draft, struct port_ref ref, uint16_t lid, uint8_t lmc)
{
    const struct port *old = map_port(draft, ref);
    if (old->lid == lid && old->lmc == lmc)
        return;
    struct port *port = draft_edit_port(draft, ref);
    set_lid_owner(draft, port->lid, port->lmc, port_ref(NO_NODE, 0));
    port->lid = lid;
    port->lmc = lmc;
    set_lid_owner(draft, lid, lmc, ref);
}

static void release_vports(void *block)
{
    struct vport *vports = block;
    for (size_t i = 0; i < shared_size(block) / sizeof *vports; i++)
        vport_forget_tables(&vports[i]);
}

/* Gives the node a list of its own, with `added` zeroed entries in place of `removed` ones. */
static void splice_vports(struct node *node, size_t position, size_t removed, size_t added)
{
    size_t before = node_vport_count(node), after = before - removed + added;
    struct vport *vports = after ? shared_new(after * sizeof *vports, release_vports) : NULL;
    for (size_t i = 0; vports && i < before; i++) {
        if (i - position < removed)
            continue;
        vports[i < position ? i : i - removed + added] = node->vports[i];
        shared_ref(node->vports[i].pkeys);
        shared_ref(node->vports[i].guids);
    }
    shared_unref(node->vports);
    node->vports = vports;
}

struct vport *node_edit_vport(struct node *node, unsigned port, unsigned index)
{
    if (!node_vport(node, port, index))
        return NULL;
    if (!shared_is_private(node->vports))
        splice_vports(node, 0, 0, 0);
    return &node->vports[node_vport_position(node, port, index)];
}

struct vport *draft_edit_vport(struct map *draft, struct vport_ref ref)
{
    return node_edit_vport(draft_edit_node(draft, ref.port.node), ref.port.port, ref.index);
}

struct vport *draft_add_vport(struct map *draft, struct vport_ref ref)
{
    struct node *node = draft_edit_node(draft, ref.port.node);
    size_t position = node_vport_position(node, ref.port.port, ref.index);
    splice_vports(node, position, 0, 1);
    node->vports[position] = (struct vport){.port = ref.port.port, .index = ref.index};
    return &node->vports[position];
}

static void remove_vports(struct map *draft, struct port_ref ref, unsigned first, unsigned end)
{
    size_t position = node_vport_position(map_node(draft, ref.node), ref.port, first);
    size_t count = node_vport_position(map_node(draft, ref.node), ref.port, end) - position;
    if (!count)
        return;
    struct node *node = draft_edit_node(draft, ref.node);
    for (size_t i = position; i < position + count; i++)
        draft_set_vport_guid(draft, (struct vport_ref){ref, node->vports[i].index}, 0);
    splice_vports(node, position, count, 0);
}

void draft_remove_vport(struct map *draft, struct vport_ref ref)
{
    remove_vports(draft, ref.port, ref.index, ref.index + 1);
}

void draft_remove_vports(struct map *draft, struct port_ref ref)
{
    remove_vports(draft, ref, 0, MAX_VPORT_INDEX + 1);
}

void draft_set_vport_guid(struct map *draft, struct vport_ref ref, uint64_t guid)
{
    uint64_t old = map_vport(draft, ref)->guid;
    if (old == guid)
        return;
    draft_set_vport_lid(draft, ref, 0);
    guid_table_remove(&draft->vport_guids, old);
    guid_table_put(&draft->vport_guids, guid,
                   (uint64_t)ref.index << 32 | (uint64_t)ref.port.node << 8 | ref.port.port);
    draft_edit_vport(draft, ref)->guid = guid;
}

void draft_set_vport_lid(struct map *draft, struct vport_ref ref, uint16_t lid)
{
    if (map_vport(draft, ref)->lid == lid)
        return;
    struct vport *vport = draft_edit_vport(draft, ref);
    set_lid_owner(draft, vport->lid, 0, port_ref(NO_NODE, 0));
    vport->lid = lid;
    set_lid_owner(draft, lid, 0, ref.port);
}

void draft_link(struct map *draft, struct port_ref a, struct port_ref b)
{
    if (port_ref_equal(map_port(draft, a)->peer, b))
        return;
    draft_unlink(draft, a);
    draft_unlink(draft, b);
    draft_edit_port(draft, a)->peer = b;
    draft_edit_port(draft, b)->peer = a;
}

void draft_unlink(struct map *draft, struct port_ref end)
{
    struct port_ref peer = map_port(draft, end)->peer;
    if (!peer.node)
        return;
    draft_edit_port(draft, end)->peer = port_ref(NO_NODE, 0);
    draft_edit_port(draft, peer)->peer = port_ref(NO_NODE, 0);
}

bool draft_share_unchanged(struct map *draft, const struct map *base)
{
    bool differs = draft->node_limit != base->node_limit || draft->policy != base->policy ||
                   draft->routes != base->routes;
    for (uint32_t id = 1; id < MIN(draft->node_limit, base->node_limit); id++) {
        struct node *own = draft->nodes[id], *old = base->nodes[id];
        if (own != old && shared_size(own) == shared_size(old) &&
            memcmp(own, old, shared_size(own)) == 0) {
            draft->nodes[id] = shared_ref(old);
            shared_unref(own);
        }
        differs |= draft->nodes[id] != old;
    }
    return differs;
}

void draft_set_policy(struct map *draft, const struct policy *policy)
{
    shared_ref(policy);
    shared_unref(draft->policy);
    draft->policy = policy;
}

void draft_set_routes(struct map *draft, const struct routes *routes)
{
    shared_ref(routes);
    shared_unref(draft->routes);
    draft->routes = routes;
}

void node_store_description(struct node *node, const uint8_t *description)
{
    memcpy(node->raw_description, description, DESCRIPTION_SIZE);
    text_sanitize(node->description, description, DESCRIPTION_SIZE);
}

void node_store_switch_info(struct node *node, const uint8_t *switch_info)
{
    memcpy(node->switch_info, switch_info, SWITCH_INFO_SIZE);
    node->enhanced_port0 = field_get(switch_info, IB_SW_ENHANCED_PORT0_F);
    /* Some switches start with a top beyond the unicast range. */
    if (field_get(switch_info, IB_SW_LINEAR_FDB_TOP_F) > MAX_UNICAST_LID)
        field_set(node->switch_info, IB_SW_LINEAR_FDB_TOP_F, 0);
}

/* Some devices report 0 for an MTU or VL code on a live link. */
static uint8_t valid_code(unsigned code)
{
    return MIN(MAX(code, 1), 5);
}

void port_store_info(struct node *node, unsigned number, const uint8_t *port_info)
{
    struct port *port = &node->ports[number];
    const struct port *endport = &node->ports[node_endport(node, number)];
    memmove(port->info, port_info, ATTRIBUTE_SIZE);
    /* A one-shot command, which a later Set must not repeat. */
    field_set(port->info, IB_PORT_CLIENT_REREG_F, 0);

    if (port == endport) {
        /* Some ports show a LID beyond the unicast range, whatever they hold. */
        if (field_get(port_info, IB_PORT_LID_F) > MAX_UNICAST_LID)
            field_set(port->info, IB_PORT_LID_F, port->lid);
        port->capabilities = field_get(port_info, IB_PORT_CAPMASK_F);
        port->capabilities2 =
            port->capabilities & CAP_MASK2 ? field_get(port_info, IB_PORT_CAPMASK2_F) : 0;
    }
    bool is_base_port0 = number == 0 && !node->enhanced_port0;
    unsigned state = field_get(port_info, IB_PORT_STATE_F);
    port->state = is_base_port0 ? PORT_ACTIVE : MIN(MAX(state, PORT_DOWN), PORT_ACTIVE);
    port->mtu =
        valid_code(field_get(port_info, number ? IB_PORT_NEIGHBOR_MTU_F : IB_PORT_MTU_CAP_F));
    port->vls = valid_code(field_get(port_info, IB_PORT_OPER_VLS_F));
    port->rate = link_rate_active(port_info, endport->capabilities, endport->capabilities2,
                                  port->fdr10 & FDR10_ACTIVE);
    port->rate_code = link_rate_code(port->rate);
}

void port_forget_qos(struct port *port)
{
    shared_unref(port->sl2vl);
    shared_unref(port->arbitration);
    port->sl2vl = port->arbitration = NULL;
}

void vport_forget_tables(struct vport *vport)
{
    shared_unref(vport->pkeys);
    shared_unref(vport->guids);
    vport->pkeys = NULL;
    vport->guids = NULL;
}

void port_forget_tables(struct port *port)
{
    shared_unref(port->pkeys);
    shared_unref(port->guids);
    port->pkeys = NULL;
    port->guids = NULL;
    port_forget_qos(port);
    port->refuses_qos = false;
}
