/*
 * The attributes of virtual ports. A physical port works without them, so no outcome counts against
 * its device. Those that say which virtual ports there are have nothing to record: adding one to
 * the map takes more than its node.
 */
#include "core/base/text.h"
#include "core/map/draft.h"
#include "receivers/receivers.h"

const struct receiver general_info_receiver = {
    .name = "GeneralInfo", .attribute = ATTRIBUTE_GENERAL_INFO, .is_optional = true};

/* Another revision may have other layouts. */
static enum result receive_virtualization(struct query *query)
{
    const uint8_t *info = query->smp.reply;
    return result_if_valid(!info[VIRTUALIZATION_REVISION] &&
                           load16(info + VIRTUALIZATION_TOP) <= load16(info + VIRTUALIZATION_CAP));
}

const struct receiver virtualization_receiver = {.name = "VirtualizationInfo",
                                                 .attribute = ATTRIBUTE_VIRTUALIZATION_INFO,
                                                 .receive = receive_virtualization,
                                                 .is_optional = true};

/* Entry 0 is the physical port, which has a link, since it answers. */
static enum result receive_states(struct query *query)
{
    unsigned own = vport_state_get(query->smp.reply, 0);
    return result_if_valid(query->smp.modifier || own == PORT_ACTIVE);
}

const struct receiver vport_state_receiver = {.name = "VPortState",
                                              .attribute = ATTRIBUTE_VPORT_STATE,
                                              .receive = receive_states,
                                              .is_optional = true};

static enum result receive_vport_info(struct query *query)
{
    return result_if_valid(query->smp.reply[VPORT_STATE_AND_FLAGS] >> 4 <= PORT_ACTIVE);
}

const struct receiver vport_info_receiver = {.name = "VPortInfo",
                                             .attribute = ATTRIBUTE_VPORT_INFO,
                                             .receive = receive_vport_info,
                                             .is_optional = true};

/* NULL if it has left the map since. */
static struct vport *vport_of(struct node *node, const struct query *fact)
{
    return node_edit_vport(node, fact->about.port, vport_modifier_index(fact->smp.modifier));
}

static enum result receive_vnode_info(struct query *query)
{
    return result_if_valid(load16(query->smp.reply + VNODE_PARTITION_CAP));
}

static void record_vnode_info(struct node *node, const struct query *fact)
{
    struct vport *vport = vport_of(node, fact);
    if (!vport)
        return;
    vport->pkey_capacity = load16(fact->smp.reply + VNODE_PARTITION_CAP);
    vport->node_guid = load64(fact->smp.reply + VNODE_GUID);
}

const struct receiver vnode_info_receiver = {.name = "VNodeInfo",
                                             .attribute = ATTRIBUTE_VNODE_INFO,
                                             .receive = receive_vnode_info,
                                             .record = record_vnode_info,
                                             .is_optional = true};

static void record_description(struct node *node, const struct query *fact)
{
    struct vport *vport = vport_of(node, fact);
    if (vport)
        text_sanitize(vport->description, fact->smp.reply, DESCRIPTION_SIZE);
}

const struct receiver vnode_description_receiver = {.name = "VNodeDescription",
                                                    .attribute = ATTRIBUTE_VNODE_DESCRIPTION,
                                                    .record = record_description,
                                                    .is_optional = true};

static void record_pkeys(struct node *node, const struct query *fact)
{
    struct vport *vport = vport_of(node, fact);
    if (vport)
        pkey_block_store(&vport->pkeys, vport->pkey_capacity, fact);
}

const struct receiver vport_pkey_receiver = {.name = "VPortPKeyTable",
                                             .attribute = ATTRIBUTE_VPORT_PKEY_TABLE,
                                             .record = record_pkeys,
                                             .is_optional = true};

/* The table counts only once its first entry has shown that the modifier names the right port. */
static void record_guids(struct node *node, const struct query *fact)
{
    struct vport *vport = vport_of(node, fact);
    unsigned block = vport_modifier_block(fact->smp.modifier);
    if (vport && (block ? vport->guids != NULL : load64(fact->smp.reply) == vport->guid))
        guid_block_store(&vport->guids, block, fact);
}

const struct receiver vport_guid_receiver = {.name = "VPortGUIDInfo",
                                             .attribute = ATTRIBUTE_VPORT_GUID_INFO,
                                             .record = record_guids,
                                             .is_optional = true};
