#include "core/sweep/ports/desired_port_info.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/random.h"
#include "core/sweep/ports/pkeys.h"
#include "routing/routes.h"

enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };

/* A PortInfo in the making. */
struct builder {
    const struct subnet *subnet;
    const struct options *options;
    const struct node *node;
    const struct port *port;
    struct port_ref ref;
    struct desired_port_info info;
};

static void note_difference(struct builder *builder, enum MAD_FIELDS field, uint64_t shown,
                            uint64_t wanted)
{
    if (!builder->info.digest)
        builder->info.first_difference = field;
    builder->info.digest =
        hash64(hash64(hash64((uint64_t)field << 32 | builder->info.digest) + shown) + wanted) | 1;
}

static void put(struct builder *builder, enum MAD_FIELDS field, uint32_t wanted)
{
    uint32_t shown = field_get(builder->port->info, field);
    if (shown != wanted) {
        field_set(builder->info.data, field, wanted);
        note_difference(builder, field, shown, wanted);
    }
}

static void put64(struct builder *builder, enum MAD_FIELDS field, uint64_t wanted)
{
    uint64_t shown = field_get64(builder->port->info, field);
    field_set64(builder->info.data, field, wanted);
    if (shown != wanted)
        note_difference(builder, field, shown, wanted);
}

/* For the fields of enabled widths and speeds, where 0 means no change and `all` all supported. */
static void put_enabled(struct builder *builder, enum MAD_FIELDS field,
                        enum MAD_FIELDS supported_field, unsigned option, unsigned all)
{
    unsigned supported = field_get(builder->port->info, supported_field);
    unsigned shown = field_get(builder->port->info, field);
    bool turns_off = all == ALL_EXTENDED_SPEEDS && option == NO_EXTENDED_SPEEDS;
    unsigned wanted = turns_off ? 0 : option == all ? supported : option & supported;
    if (!option || (!wanted && !turns_off) || shown == wanted || shown == option)
        return;
    field_set(builder->info.data, field, option == all || turns_off ? option : wanted);
    note_difference(builder, field, shown, wanted);
}

/* The SL of the port's route to the SM, which only the routes can tell. */
static void put_sm_sl(struct builder *builder, uint16_t sm_lid)
{
    const struct map *map = builder->subnet->draft;
    const struct routes *routes = map->routes;
    if (routes && routes->uses_sls)
        put(builder, IB_PORT_SMSL_F,
            routes_path_sl(routes, map, builder->ref, sm_lid) |
                (builder->options->sm_sl & routes->qos_sl_bits));
    else if (routes || !builder->options->routing_engine.count)
        put(builder, IB_PORT_SMSL_F, builder->options->sm_sl);
}

static void put_endport(struct builder *builder, struct port_needs needs)
{
    const struct options *options = builder->options;
    uint16_t sm_lid = lids_granted(builder->subnet, builder->subnet->draft->local).lid;
    put64(builder, IB_PORT_GID_PREFIX_F, options->subnet_prefix);
    put(builder, IB_PORT_LID_F, needs.lid.lid);
    put(builder, IB_PORT_SMLID_F, sm_lid);
    put(builder, IB_PORT_LMC_F, needs.lid.lmc);
    if (needs.m_key) {
        put64(builder, IB_PORT_MKEY_F, options->m_key);
        put(builder, IB_PORT_MKEY_PROT_BITS_F, options->m_key_protection_level);
        put(builder, IB_PORT_MKEY_LEASE_F, options->m_key_lease_period);
    }
    put_sm_sl(builder, sm_lid);
    put(builder, IB_PORT_SUBN_TIMEOUT_F, options->subnet_timeout);
}

static unsigned capability(const struct port *port, enum MAD_FIELDS field)
{
    return MIN(MAX(field_get(port->info, field), 1), 5);
}

struct link_size link_size_desired(const struct subnet *subnet, struct port_ref ref,
                                   bool has_one_vl)
{
    const struct port *port = subnet_port(subnet, ref);
    const struct port *peer = ref.port ? subnet_port(subnet, port->peer) : port;
    unsigned mtu = MIN(capability(port, IB_PORT_MTU_CAP_F), capability(peer, IB_PORT_MTU_CAP_F));
    unsigned vls = MIN(capability(port, IB_PORT_VL_CAP_F), capability(peer, IB_PORT_VL_CAP_F));
    const struct options *options = subnet_options(subnet);
    vls = MIN(vls, options_max_vls(options, map_node(subnet->draft, ref.node)->type));
    if (ref.port)
        vls = MIN(vls, options_max_vls(options, map_node(subnet->draft, port->peer.node)->type));
    if (ref.port && options->max_neighbor_mtu)
        mtu = MIN(mtu, options->max_neighbor_mtu);
    vls = has_one_vl ? 1 : vls;
    /* As in OpenSM, the VLs of an enhanced port 0 are only ever lowered. */
    if (!ref.port)
        return (struct link_size){mtu, MIN(vls, port->vls)};
    /* A change would bounce the link, so one that works is left as it is. */
    if (port->state > PORT_INIT && peer->state > PORT_INIT && port->mtu == peer->mtu &&
        port->vls == peer->vls)
        return (struct link_size){MIN(mtu, port->mtu), MIN(vls, port->vls)};
    return (struct link_size){mtu, vls};
}

static bool has_extended_speeds(const struct node *node, unsigned port)
{
    return port_info_modifier(node, port) & MODIFIER_EXTENDED_SPEEDS;
}

/* Ends that differ in whether they know XDR keep what they have, as with extended speeds. */
static void put_xdr(struct builder *builder, const struct node *peer)
{
    const struct port *own = &builder->node->ports[node_endport(builder->node, builder->ref.port)];
    const struct port *far = &peer->ports[node_endport(peer, builder->port->peer.port)];
    unsigned option = builder->options->force_link_speed_ext2;
    uint8_t shown = builder->port->info[SPEED_EXT2_BYTE];
    if (!(own->capabilities2 & far->capabilities2 & CAP2_EXTENDED_SPEEDS2) ||
        !(option & XDR_ENABLED) || !(shown & XDR_SUPPORTED) || shown & XDR_ENABLED)
        return;
    builder->info.data[SPEED_EXT2_BYTE] |= option == SPEED_EXT2_ENABLED ? option : XDR_ENABLED;
    note_difference(builder, IB_PORT_LINK_SPEED_EXT_ENABLED_F, 0, XDR_ENABLED);
}

static void put_tuning(struct builder *builder, const struct node *peer)
{
    const struct options *options = builder->options;
    bool faces_switch = peer->type == NODE_SWITCH;
    put(builder, IB_PORT_LINK_DOWN_DEF_F, PHYSICAL_POLLING);
    put(builder, IB_PORT_LOCAL_PHYS_ERR_F, options->local_phy_errors_threshold);
    put(builder, IB_PORT_OVERRUN_ERR_F, options->overrun_errors_threshold);
    put_enabled(builder, IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F,
                options->force_link_width, ALL_WIDTHS);
    put_enabled(builder, IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
                options->force_link_speed, ALL_SPEEDS);
    if (has_extended_speeds(builder->node, builder->ref.port) &&
        has_extended_speeds(peer, builder->port->peer.port))
        put_enabled(builder, IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
                    options->force_link_speed_ext, ALL_EXTENDED_SPEEDS);
    put_xdr(builder, peer);

    if (builder->node->type == NODE_ROUTER)
        put(builder, IB_PORT_HOQ_LIFE_F, options->leaf_head_of_queue_lifetime);
    if (builder->node->type != NODE_SWITCH)
        return;
    put(builder, IB_PORT_HOQ_LIFE_F,
        faces_switch ? options->head_of_queue_lifetime : options->leaf_head_of_queue_lifetime);
    put(builder, IB_PORT_VL_STALL_COUNT_F,
        faces_switch ? options->vl_stall_count : options->leaf_vl_stall_count);
}

static void put_enforcement(struct builder *builder)
{
    unsigned enforce = pkeys_are_enforced(builder->subnet, builder->ref)
                           ? builder->options->part_enforce
                           : ENFORCE_OFF;
    put(builder, IB_PORT_PART_EN_INB_F,
        enforce & ENFORCE_IN && field_get(builder->node->switch_info, IB_SW_PARTITION_ENF_INB_F));
    put(builder, IB_PORT_PART_EN_OUTB_F,
        enforce & ENFORCE_OUT && field_get(builder->node->switch_info, IB_SW_PARTITION_ENF_OUTB_F));
}

struct desired_port_info port_info_unchanged(const struct port *port)
{
    static const enum MAD_FIELDS commands[] = {
        IB_PORT_STATE_F,
        IB_PORT_PHYS_STATE_F,
        IB_PORT_LINK_DOWN_DEF_F,
        IB_PORT_LINK_WIDTH_ENABLED_F,
        IB_PORT_LINK_SPEED_ENABLED_F,
        IB_PORT_LINK_SPEED_EXT_ENABLED_F,
    };
    struct desired_port_info info = {.digest = 0};
    memcpy(info.data, port->info, sizeof info.data);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        field_set(info.data, commands[i], 0);
    info.data[SPEED_EXT2_BYTE] &= ~SPEED_EXT2_ENABLED;
    /* These two stay right even if the port has been reset since. Some ports show a 0 for them. */
    field_set(info.data, IB_PORT_OPER_VLS_F, port->vls);
    field_set(info.data, IB_PORT_NEIGHBOR_MTU_F, capability(port, IB_PORT_NEIGHBOR_MTU_F));
    /* A protected port shows no key, and an echo of that would take its key away. */
    if (port->guid && field_get(port->info, IB_PORT_MKEY_PROT_BITS_F) &&
        !field_get64(port->info, IB_PORT_MKEY_F) && port->m_key)
        field_set64(info.data, IB_PORT_MKEY_F, port->m_key);
    return info;
}

struct desired_port_info port_info_for_new_sm(const struct subnet *subnet, struct port_ref ref)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    struct builder builder = {subnet, subnet_options(subnet),   node, port,
                              ref,    port_info_unchanged(port)};
    uint16_t sm_lid = subnet_port(subnet, subnet->draft->local)->lid;
    put(&builder, IB_PORT_SMLID_F, sm_lid);
    put_sm_sl(&builder, sm_lid);
    put(&builder, IB_PORT_CLIENT_REREG_F,
        port->capabilities & CAP_CLIENT_REREGISTER && !builder.options->no_clients_rereg);
    return builder.info;
}

struct desired_port_info port_info_desired(const struct subnet *subnet, struct port_ref ref,
                                           struct port_needs needs)
{
    const struct node *node = map_node(subnet->draft, ref.node);
    const struct port *port = &node->ports[ref.port];
    const struct node *peer = map_node(subnet->draft, port->peer.node);
    struct builder builder = {subnet, subnet_options(subnet),   node, port,
                              ref,    port_info_unchanged(port)};
    if (port->guid)
        put_endport(&builder, needs);
    if (peer && needs.tuning)
        put_tuning(&builder, peer);
    if (peer && node->type == NODE_SWITCH && needs.enforcement)
        put_enforcement(&builder);
    if (builder.options->qos && (ref.port ? peer != NULL : node->enhanced_port0))
        put(&builder, IB_PORT_VL_HIGH_LIMIT_F,
            policy_port_qos(subnet->draft, node, ref.port)->high_limit);
    return builder.info;
}
