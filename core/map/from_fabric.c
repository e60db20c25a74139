/*
 * A topology says nothing of capacities, so every node is given those of a current device. The
 * attributes are built in wire form and stored as replies would be, so that decoded fields agree.
 */
#include "core/map/from_fabric.h"

#include <sys/param.h>

#include "core/map/draft.h"
#include "core/wire/field.h"

enum {
    PKEY_CAPACITY = 128,
    MFT_CAPACITY = 16383,
    PORT_CAPABILITIES = CAP_TRAPS | CAP_SL_MAPPING | CAP_EXTENDED_SPEEDS | CAP_MASK2,
    PORT_CAPABILITIES2 = CAP2_WIDTH_2X | CAP2_HDR | CAP2_NDR | CAP2_EXTENDED_SPEEDS2 | CAP2_XDR,
};

static void store_rates(uint8_t *info, struct link_rate active, struct link_rate supported)
{
    static const enum MAD_FIELDS fields[][3] = {
        {IB_PORT_LINK_WIDTH_ACTIVE_F, IB_PORT_LINK_SPEED_ACTIVE_F, IB_PORT_LINK_SPEED_EXT_ACTIVE_F},
        {IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_SPEED_ENABLED_F,
         IB_PORT_LINK_SPEED_EXT_ENABLED_F},
        {IB_PORT_LINK_WIDTH_SUPPORTED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
         IB_PORT_LINK_SPEED_EXT_SUPPORTED_F},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        struct link_rate rate = i ? supported : active;
        field_set(info, fields[i][0], width_bit(rate.lanes));
        field_set(info, fields[i][1], 1U << MIN(rate.speed, SPEED_QDR));
        if (rate.speed >= SPEED_FDR)
            field_set(info, fields[i][2], 1U << (MIN(rate.speed, SPEED_NDR) - SPEED_FDR));
    }
    if (supported.speed == SPEED_XDR)
        info[SPEED_EXT2_BYTE] = XDR_SUPPORTED | XDR_ENABLED;
    if (active.speed == SPEED_XDR)
        info[SPEED_EXT2_BYTE] |= XDR_ACTIVE;
}

static void add_port(struct node *node, unsigned number, const struct fabric_port *source)
{
    bool is_up = number == 0 || source->peer != FABRIC_NO_NODE;
    uint8_t info[ATTRIBUTE_SIZE] = {0};
    field_set(info, IB_PORT_LOCAL_PORT_F, number);
    field_set(info, IB_PORT_STATE_F, is_up ? PORT_ACTIVE : PORT_DOWN);
    field_set(info, IB_PORT_PHYS_STATE_F, is_up ? PHYSICAL_UP : PHYSICAL_POLLING);
    field_set(info, IB_PORT_MTU_CAP_F, MTU_4096);
    field_set(info, IB_PORT_NEIGHBOR_MTU_F, MTU_4096);
    field_set(info, IB_PORT_VL_CAP_F, VLS_8);
    field_set(info, IB_PORT_OPER_VLS_F, VLS_8);
    struct link_rate supported = source->capability.lanes ? source->capability : source->rate;
    store_rates(info, source->rate, supported);
    if (node_endport(node, number) == number) {
        field_set64(info, IB_PORT_GID_PREFIX_F, DEFAULT_GID_PREFIX);
        field_set(info, IB_PORT_CAPMASK_F, PORT_CAPABILITIES);
        field_set(info, IB_PORT_CAPMASK2_F, PORT_CAPABILITIES2);
        field_set(info, IB_PORT_GUID_CAP_F, 1);
    }
    if (supported.speed == SPEED_FDR10)
        node->ports[number].fdr10 = FDR10_SUPPORTED | FDR10_ENABLED;
    if (source->rate.speed == SPEED_FDR10)
        node->ports[number].fdr10 = FDR10_SUPPORTED | FDR10_ENABLED | FDR10_ACTIVE;
    port_store_info(node, number, info);
}

static void add_node(struct map *map, const struct fabric_node *source)
{
    unsigned first_endport = fabric_first_endport(source);
    uint8_t info[ATTRIBUTE_SIZE] = {0};
    field_set(info, IB_NODE_BASE_VERS_F, 1);
    field_set(info, IB_NODE_CLASS_VERS_F, 1);
    field_set(info, IB_NODE_TYPE_F, source->type);
    field_set(info, IB_NODE_NPORTS_F, source->port_count);
    field_set64(info, IB_NODE_SYSTEM_GUID_F, source->system_guid);
    field_set64(info, IB_NODE_GUID_F, source->guid);
    field_set64(info, IB_NODE_PORT_GUID_F, source->ports[first_endport].guid);
    field_set(info, IB_NODE_LOCAL_PORT_F, first_endport);
    field_set(info, IB_NODE_PARTITION_CAP_F, PKEY_CAPACITY);
    field_set(info, IB_NODE_DEVID_F, source->device_id);
    field_set(info, IB_NODE_VENDORID_F, source->vendor_id);
    struct node *node = draft_add_node(map, info);

    uint8_t description[DESCRIPTION_SIZE] = {0};
    memcpy(description, source->description, strnlen(source->description, DESCRIPTION_SIZE));
    node_store_description(node, description);
    if (node->type == NODE_SWITCH) {
        uint8_t switch_info[ATTRIBUTE_SIZE] = {0};
        field_set(switch_info, IB_SW_LINEAR_FDB_CAP_F, MAX_UNICAST_LID + 1);
        field_set(switch_info, IB_SW_MCAST_FDB_CAP_F, MFT_CAPACITY);
        field_set(switch_info, IB_SW_PARTITION_ENFORCE_CAP_F, PKEY_BLOCK_SIZE);
        field_set(switch_info, IB_SW_ENHANCED_PORT0_F, source->enhanced_port0);
        node_store_switch_info(node, switch_info);
    }
    for (unsigned number = node_endport(node, 1); number <= node->port_count; number++)
        add_port(node, number, &source->ports[number]);
}

static const struct fabric_port *source_port(const struct fabric *fabric, struct port_ref ref)
{
    return &fabric->nodes.items[ref.node - 1].ports[ref.port];
}

/* Makes an endport of the subnet, and tells whether it is new. */
static bool admit(struct map *map, const struct fabric *fabric, struct port_ref ref)
{
    if (map_port(map, ref)->guid)
        return false;
    draft_set_port_guid(map, ref, source_port(fabric, ref)->guid);
    uint16_t *pkeys = shared_new(PKEY_BLOCK_SIZE * sizeof *pkeys, NULL);
    pkeys[0] = DEFAULT_PKEY | PKEY_FULL;
    struct port *port = draft_edit_port(map, ref);
    shared_unref(port->pkeys);
    port->pkeys = pkeys;
    return true;
}

/* Follows the cables outward from the SM's port, through switches alone, as discovery does. */
static void explore(struct map *map, const struct fabric *fabric)
{
    VECTOR(uint32_t) queue = {0};
    admit(map, fabric, map->local);
    VECTOR_PUSH(&queue, map->local.node);
    for (size_t next = 0; next < queue.count; next++) {
        const struct node *node = map_node(map, queue.items[next]);
        FOR_EACH_PORT(number, node) {
            struct port_ref near = port_ref(node->id, number);
            const struct fabric_port *cable = source_port(fabric, near);
            if (cable->peer == FABRIC_NO_NODE ||
                (node->type != NODE_SWITCH && number != map->local.port))
                continue;
            struct node *peer = draft_edit_node(map, cable->peer + 1);
            draft_link(map, near, port_ref(peer->id, cable->peer_port));
            if (admit(map, fabric, port_ref(peer->id, node_endport(peer, cable->peer_port))) &&
                peer->type == NODE_SWITCH)
                VECTOR_PUSH(&queue, peer->id);
        }
    }
    VECTOR_FREE(&queue);
    for (uint32_t id = 1; id < map->node_limit; id++)
        if (node_next_endport(map_node(map, id), 0) > MAX_PORTS)
            draft_remove_node(map, id);
}

/* Gives the port the LIDs from `lid`, if they are aligned and free. */
static bool try_lid(struct map *map, struct port_ref ref, unsigned lid, unsigned lmc)
{
    unsigned count = 1U << lmc;
    if (!lid || lid % count || lid + count - 1 > MAX_UNICAST_LID)
        return false;
    for (unsigned offset = 0; offset < count; offset++)
        if (map_find_lid(map, lid + offset).node)
            return false;
    draft_set_lid(map, ref, lid, lmc);
    return true;
}

struct endport {
    uint64_t guid;
    struct port_ref ref;
    unsigned lmc;
};

static int compare_endports(const void *a, const void *b)
{
    return COMPARE(((const struct endport *)a)->guid, ((const struct endport *)b)->guid);
}

static void assign_lids(struct map *map, const struct fabric *fabric, unsigned lmc)
{
    VECTOR(struct endport) endports = {0};
    FOR_EACH_NODE(node, map)
        FOR_EACH_ENDPORT(number, node)
            VECTOR_PUSH(&endports, (struct endport){node->ports[number].guid,
                                                    port_ref(node->id, number), number ? lmc : 0});
    VECTOR_SORT(&endports, compare_endports);
    VECTOR_FOR_EACH(endport, &endports)
        try_lid(map, endport->ref, source_port(fabric, endport->ref)->lid, endport->lmc);

    unsigned next_single = 1, next_range = 0;
    VECTOR_FOR_EACH(endport, &endports) {
        unsigned *next = endport->lmc ? &next_range : &next_single;
        struct port *port = draft_edit_port(map, endport->ref);
        while (!port->lid && *next <= MAX_UNICAST_LID &&
               !try_lid(map, endport->ref, *next, endport->lmc))
            *next += 1U << endport->lmc;
        if (!port->lid)
            port->exclusion = EXCLUDED_NO_LID;
    }
    VECTOR_FOR_EACH(endport, &endports) {
        struct port *port = draft_edit_port(map, endport->ref);
        field_set(port->info, IB_PORT_LID_F, port->lid);
        field_set(port->info, IB_PORT_LMC_F, port->lmc);
        field_set(port->info, IB_PORT_SMLID_F, map_port(map, map->local)->lid);
    }
    VECTOR_FREE(&endports);
}

struct map *map_from_fabric(const struct fabric *fabric, unsigned lmc)
{
    struct map *map = draft_new();
    if (fabric->origin >= fabric->nodes.count)
        return map;
    VECTOR_FOR_EACH(node, &fabric->nodes)
        add_node(map, node);
    map->local =
        port_ref(fabric->origin + 1, fabric_first_endport(&fabric->nodes.items[fabric->origin]));
    explore(map, fabric);
    assign_lids(map, fabric, lmc);
    return map;
}

static uint32_t export_node(struct fabric *fabric, const struct node *node)
{
    uint32_t index =
        fabric_add_node(fabric, node->type, node->guid, node->port_count, node->description);
    struct fabric_node *copy = &fabric->nodes.items[index];
    copy->system_guid = field_get64(node->info, IB_NODE_SYSTEM_GUID_F);
    copy->vendor_id = field_get(node->info, IB_NODE_VENDORID_F);
    copy->device_id = field_get(node->info, IB_NODE_DEVID_F);
    copy->enhanced_port0 = node->enhanced_port0;
    FOR_EACH_ENDPORT(number, node) {
        copy->ports[number].guid = node->ports[number].guid;
        copy->ports[number].lid = node->ports[number].lid;
        copy->ports[number].lmc = node->ports[number].lmc;
    }
    return index;
}

struct fabric *map_to_fabric(const struct map *map)
{
    struct fabric *fabric = fabric_new();
    uint32_t *indices = NEW_ARRAY(uint32_t, map->node_limit);
    FOR_EACH_NODE(node, map) {
        indices[node->id] = export_node(fabric, node);
        FOR_EACH_PORT(number, node) {
            const struct port *port = &node->ports[number];
            if (port->peer.node && port->peer.node <= node->id)
                fabric_connect(fabric, indices[node->id], number, indices[port->peer.node],
                               port->peer.port,
                               port->rate.lanes ? port->rate : (struct link_rate){1, SPEED_SDR});
        }
    }
    fabric->origin = indices[map->local.node];
    free(indices);
    return fabric;
}
