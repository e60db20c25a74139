#include "core/sweep/reconcile/port_settings.h"

#include <sys/param.h>

#include "core/base/journal.h"
#include "core/base/random.h"
#include "core/wire/field.h"

enum { ALL_WIDTHS = 255, ALL_SPEEDS = 15, ALL_EXTENDED_SPEEDS = 31, NO_EXTENDED_SPEEDS = 30 };

/* A PortInfo in the making. */
struct wish {
    const struct sweep *sweep;
    const struct options *options;
    const struct node *node;
    const struct port *port;
    struct port_ref ref;

    uint8_t data[ATTRIBUTE_SIZE];
    uint32_t digest; /* of the fields that differ; 0 if none does */
    enum MAD_FIELDS first_difference;
    bool resizes;
};

static void note_difference(struct wish *wish, enum MAD_FIELDS field, uint64_t shown,
                            uint64_t wanted)
{
    if (!wish->digest)
        wish->first_difference = field;
    wish->digest =
        hash64(hash64(hash64((uint64_t)field << 32 | wish->digest) + shown) + wanted) | 1;
}

static bool put(struct wish *wish, enum MAD_FIELDS field, uint32_t wanted)
{
    uint32_t shown = field_get(wish->port->info, field);
    if (shown != wanted) {
        field_set(wish->data, field, wanted);
        note_difference(wish, field, shown, wanted);
    }
    return shown != wanted;
}

static void put64(struct wish *wish, enum MAD_FIELDS field, uint64_t wanted)
{
    uint64_t shown = field_get64(wish->port->info, field);
    field_set64(wish->data, field, wanted);
    if (shown != wanted)
        note_difference(wish, field, shown, wanted);
}

/* For the fields of enabled widths and speeds, where 0 means no change and `all` all supported. */
static void put_enabled(struct wish *wish, enum MAD_FIELDS field, enum MAD_FIELDS supported_field,
                        unsigned option, unsigned all)
{
    unsigned supported = field_get(wish->port->info, supported_field);
    unsigned shown = field_get(wish->port->info, field);
    bool turns_off = all == ALL_EXTENDED_SPEEDS && option == NO_EXTENDED_SPEEDS;
    unsigned wanted = turns_off ? 0 : option == all ? supported : option & supported;
    if (!option || (!wanted && !turns_off) || shown == wanted || shown == option)
        return;
    field_set(wish->data, field, option == all || turns_off ? option : wanted);
    note_difference(wish, field, shown, wanted);
}

static void wish_endport(struct wish *wish)
{
    const struct options *options = wish->options;
    const struct map *map = wish->sweep->draft;
    put64(wish, IB_PORT_GID_PREFIX_F, options->subnet_prefix);
    put(wish, IB_PORT_LID_F, wish->port->lid);
    put(wish, IB_PORT_SMLID_F, map_port(map, map->local)->lid);
    put(wish, IB_PORT_LMC_F, wish->port->lmc);
    if (wish->sweep->may_change_keys) {
        put64(wish, IB_PORT_MKEY_F, options->m_key);
        put(wish, IB_PORT_MKEY_PROT_BITS_F, options->m_key_protection_level);
        put(wish, IB_PORT_MKEY_LEASE_F, options->m_key_lease_period);
    }
    put(wish, IB_PORT_SMSL_F, options->sm_sl);
    put(wish, IB_PORT_SUBN_TIMEOUT_F, options->subnet_timeout);
}

static unsigned capability(const struct port *port, enum MAD_FIELDS field)
{
    return MIN(MAX(field_get(port->info, field), 1), 5);
}

/* Some ports show 0 for OperationalVLs whatever they are given. They count as having one VL. */
static unsigned usable_vls(const struct sweep *sweep, struct port_ref ref)
{
    const struct port *port = map_port(sweep->draft, ref);
    bool was_given_some = port->state > PORT_INIT || port_work(sweep, ref)->written;
    return was_given_some && !field_get(port->info, IB_PORT_OPER_VLS_F)
               ? 1
               : capability(port, IB_PORT_VL_CAP_F);
}

static void wish_size(struct wish *wish, struct port_ref far)
{
    const struct port *port = wish->port, *peer = map_port(wish->sweep->draft, far);
    unsigned mtu = MIN(capability(port, IB_PORT_MTU_CAP_F), capability(peer, IB_PORT_MTU_CAP_F));
    unsigned vls = MIN(usable_vls(wish->sweep, wish->ref), usable_vls(wish->sweep, far));
    vls = MIN(vls, wish->options->max_op_vls);
    /* A change would bounce the link, so one that works is left as it is. */
    if (port != peer && port->state > PORT_INIT && peer->state > PORT_INIT &&
        port->mtu == peer->mtu && port->vls == peer->vls) {
        mtu = MIN(mtu, port->mtu);
        vls = MIN(vls, port->vls);
    }
    wish->resizes |= put(wish, IB_PORT_NEIGHBOR_MTU_F, mtu);
    wish->resizes |= vls != port->vls && put(wish, IB_PORT_OPER_VLS_F, vls);
}

static bool has_extended_speeds(const struct node *node, unsigned port)
{
    return port_info_modifier(node, port) & MODIFIER_EXTENDED_SPEEDS;
}

static void wish_tuning(struct wish *wish, const struct node *peer)
{
    const struct options *options = wish->options;
    bool faces_switch = peer->type == NODE_SWITCH;
    put(wish, IB_PORT_LINK_DOWN_DEF_F, PHYSICAL_POLLING);
    put(wish, IB_PORT_LOCAL_PHYS_ERR_F, options->local_phy_errors_threshold);
    put(wish, IB_PORT_OVERRUN_ERR_F, options->overrun_errors_threshold);
    put_enabled(wish, IB_PORT_LINK_WIDTH_ENABLED_F, IB_PORT_LINK_WIDTH_SUPPORTED_F,
                options->force_link_width, ALL_WIDTHS);
    put_enabled(wish, IB_PORT_LINK_SPEED_ENABLED_F, IB_PORT_LINK_SPEED_SUPPORTED_F,
                options->force_link_speed, ALL_SPEEDS);
    if (has_extended_speeds(wish->node, wish->ref.port) &&
        has_extended_speeds(peer, wish->port->peer.port))
        put_enabled(wish, IB_PORT_LINK_SPEED_EXT_ENABLED_F, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F,
                    options->force_link_speed_ext, ALL_EXTENDED_SPEEDS);

    if (wish->node->type == NODE_ROUTER)
        put(wish, IB_PORT_HOQ_LIFE_F, options->leaf_head_of_queue_lifetime);
    if (wish->node->type != NODE_SWITCH)
        return;
    put(wish, IB_PORT_HOQ_LIFE_F,
        faces_switch ? options->head_of_queue_lifetime : options->leaf_head_of_queue_lifetime);
    put(wish, IB_PORT_VL_STALL_COUNT_F,
        faces_switch ? options->vl_stall_count : options->leaf_vl_stall_count);
}

static void wish_enforcement(struct wish *wish)
{
    unsigned enforce = port_work(wish->sweep, wish->ref)->enforce;
    put(wish, IB_PORT_PART_EN_INB_F,
        enforce & ENFORCE_IN && field_get(wish->node->switch_info, IB_SW_PARTITION_ENF_INB_F));
    put(wish, IB_PORT_PART_EN_OUTB_F,
        enforce & ENFORCE_OUT && field_get(wish->node->switch_info, IB_SW_PARTITION_ENF_OUTB_F));
}

/* Starts from what the port shows, with each field that has a value for "no change" set to it. */
static struct wish wish_nothing(const struct sweep *sweep, struct port_ref ref)
{
    static const enum MAD_FIELDS commands[] = {
        IB_PORT_STATE_F,
        IB_PORT_PHYS_STATE_F,
        IB_PORT_LINK_DOWN_DEF_F,
        IB_PORT_LINK_WIDTH_ENABLED_F,
        IB_PORT_LINK_SPEED_ENABLED_F,
        IB_PORT_LINK_SPEED_EXT_ENABLED_F,
    };
    const struct node *node = map_node(sweep->draft, ref.node);
    struct wish wish = {sweep, sweep_options(sweep), node, &node->ports[ref.port],
                        ref,   .digest = 0};
    memcpy(wish.data, wish.port->info, sizeof wish.data);
    for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
        field_set(wish.data, commands[i], 0);
    wish.data[SPEED_EXT2_BYTE] &= ~SPEED_EXT2_ENABLED;
    /* These two stay right even if the port has been reset since. Some ports show a 0 for them. */
    field_set(wish.data, IB_PORT_OPER_VLS_F, wish.port->vls);
    field_set(wish.data, IB_PORT_NEIGHBOR_MTU_F, capability(wish.port, IB_PORT_NEIGHBOR_MTU_F));
    return wish;
}

/* Without `with_size`, the MTU and VLs stay, so that the Set cannot bounce the link. */
static struct wish wish_for(const struct sweep *sweep, struct port_ref ref, bool with_size)
{
    struct wish wish = wish_nothing(sweep, ref);
    const struct node *peer = map_node(sweep->draft, wish.port->peer.node);
    if (node_is_endport(wish.node, ref.port))
        wish_endport(&wish);
    if (peer && !port_work(sweep, ref)->refuses_tuning)
        wish_tuning(&wish, peer);
    if (peer && wish.node->type == NODE_SWITCH)
        wish_enforcement(&wish);
    if (wish.options->qos && (ref.port ? peer != NULL : wish.node->enhanced_port0))
        put(&wish, IB_PORT_VL_HIGH_LIMIT_F,
            policy_port_qos(sweep->policy, wish.node, ref.port)->high_limit);
    if (peer && with_size)
        wish_size(&wish, wish.port->peer);
    else if (ref.port == 0 && wish.node->enhanced_port0 && with_size)
        wish_size(&wish, ref);
    return wish;
}

static void plan(struct sweep *sweep, const struct wish *wish)
{
    port_work(sweep, wish->ref)->written = true;
    sweep_set(sweep, &port_info_receiver, wish->ref, port_info_modifier(wish->node, wish->ref.port),
              wish->data, sizeof wish->data);
}

static bool is_settled(const struct sweep *sweep, const struct wish *wish)
{
    return !wish->digest || wish->digest == port_work(sweep, wish->ref)->accepted;
}

void port_settings_plan_endport(struct sweep *sweep, struct port_ref ref)
{
    const struct port_work *work = port_work(sweep, ref);
    struct wish whole = wish_for(sweep, ref, true);
    if (work->introduced && !work->lid_is_new && is_settled(sweep, &whole))
        return;
    /* In Init the link can be resized in the same Set. */
    struct wish wish = whole.port->state == PORT_INIT ? whole : wish_for(sweep, ref, false);
    port_work(sweep, ref)->resized |= wish.resizes;
    bool has_new_sm = !work->introduced || field_get(wish.port->info, IB_PORT_SMLID_F) !=
                                               field_get(wish.data, IB_PORT_SMLID_F);
    if (has_new_sm && wish.port->capabilities & CAP_CLIENT_REREGISTER &&
        !wish.options->no_clients_rereg)
        field_set(wish.data, IB_PORT_CLIENT_REREG_F, 1);
    plan(sweep, &wish);
}

void port_settings_plan_link(struct sweep *sweep, struct port_ref ref)
{
    struct port_work *work = port_work(sweep, ref);
    struct wish wish = wish_for(sweep, ref, true);
    bool has_other_set = wish.port->state == PORT_INIT || node_is_endport(wish.node, ref.port);
    if (work->resized || is_settled(sweep, &wish) || (has_other_set && !wish.resizes))
        return;
    /* An adapter takes a new size only when its link trains again. */
    if (wish.resizes && wish.node->type != NODE_SWITCH && wish.port->state > PORT_INIT)
        field_set(wish.data, IB_PORT_STATE_F, PORT_DOWN);
    work->resized |= wish.resizes;
    plan(sweep, &wish);
}

void port_settings_plan_state(struct sweep *sweep, struct port_ref ref, enum port_state state)
{
    struct wish wish = state == PORT_DOWN ? wish_nothing(sweep, ref) : wish_for(sweep, ref, false);
    field_set(wish.data, IB_PORT_STATE_F, state);
    plan(sweep, &wish);
}

void port_settings_plan_disable(struct sweep *sweep, struct port_ref ref)
{
    struct wish wish = wish_nothing(sweep, ref);
    field_set(wish.data, IB_PORT_PHYS_STATE_F, PHYSICAL_DISABLED);
    plan(sweep, &wish);
}

void port_settings_review(struct sweep *sweep)
{
    unsigned count = 0;
    struct port_ref example = {0};
    enum MAD_FIELDS field = IB_NO_FIELD;
    FOR_EACH_TOUCHED(node, sweep) {
        for (unsigned number = 0; number <= node->port_count; number++) {
            struct port_ref ref = port_ref(node->id, number);
            struct port_work *work = port_work(sweep, ref);
            if (!work->written)
                continue;
            work->written = false;
            struct wish wish = wish_for(sweep, ref, true);
            bool is_news = !is_settled(sweep, &wish) && wish.port->state == PORT_ACTIVE;
            work->accepted = wish.port->state == PORT_ACTIVE ? wish.digest : 0;
            count += is_news;
            /* Fields are in order of importance, the subnet prefix first. */
            if (is_news && (!example.node || wish.first_difference == IB_PORT_GID_PREFIX_F)) {
                example = ref;
                field = wish.first_difference;
            }
        }
    }
    if (count && !sweep_options(sweep)->dry_run)
        journal_add(LEVEL_ERROR, "ignored-setting", map_node(sweep->draft, example.node)->guid,
                    example.port,
                    "%u %s acknowledged a setting yet %s another value, such as %s of %s", count,
                    count == 1 ? "port" : "ports", count == 1 ? "shows" : "show",
                    mad_field_name(field), port_name(sweep->draft, example).text);
}
