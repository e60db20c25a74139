/* The receiver of each SMP attribute, and the AttributeModifiers that they understand. */
#pragma once

#include "receivers/exchange.h"

/* clang-format off */
#define RECEIVERS(each) \
    each(node_info) each(node_description) each(switch_info) each(port_info) each(extended_port) \
    each(lft) each(mft) each(pkey) each(sl2vl) each(arbitration) each(guid_info) each(sm_info) \
    each(ar_info) \
    each(general_info) each(virtualization) each(vport_state) each(vport_info) each(vnode_info) \
    each(vnode_description) each(vport_pkey) each(vport_guid)
/* clang-format on */

#define DECLARE_RECEIVER(name) extern const struct receiver name##_receiver;
RECEIVERS(DECLARE_RECEIVER)

/* It ends in NULL. */
extern const struct receiver *const all_receivers[];

/* Older devices refuse the extended-speeds bit, so it goes only where the capability has shown. */
static inline uint32_t port_info_modifier(const struct node *node, unsigned port)
{
    bool is_capable = node->ports[node_endport(node, port)].capabilities & CAP_EXTENDED_SPEEDS;
    return port | (is_capable ? MODIFIER_EXTENDED_SPEEDS : 0);
}

static inline uint32_t mft_modifier(unsigned block, unsigned position)
{
    return position << 28 | block;
}

static inline unsigned mft_modifier_block(uint32_t modifier)
{
    return modifier & (MFT_BLOCK_COUNT - 1);
}

static inline unsigned mft_modifier_position(uint32_t modifier)
{
    return modifier >> 28;
}

static inline uint32_t pkey_modifier(const struct node *node, unsigned port, unsigned block)
{
    return (node->type == NODE_SWITCH ? port << 16 : 0) | block;
}

enum { SL2VL_ALL_INPUTS = 1 << 17 };

static inline uint32_t sl2vl_modifier(const struct node *node, unsigned in, unsigned out)
{
    return node->type == NODE_SWITCH ? in << 8 | out : 0;
}

/* Blocks are numbered from 1. */
static inline uint32_t arbitration_modifier(const struct node *node, unsigned port, unsigned block)
{
    return block << 16 | (node->type == NODE_SWITCH ? port : 0);
}

/* Puts the masks of one MulticastForwardingTable attribute, in wire form, into node->mft. */
void mft_store(struct node *node, uint32_t modifier, const uint8_t *masks);

/* Each puts the block of a fact into a shared table of a physical or a virtual port. */
void pkey_block_store(uint16_t **table, size_t capacity, const struct query *fact);
void guid_block_store(uint64_t **table, unsigned block, const struct query *fact);

/* Whether the device is one of those known to have Mellanox's ExtendedPortInfo. */
bool node_has_extended_port_info(const struct node *node);

bool ar_info_is_enabled(const uint8_t *ar_info);

/* Grows a shared table of the node to at least `size` bytes, and makes it the node's own. */
static inline void *table_edit(void *table, size_t size)
{
    return shared_edit(table, size > shared_size(table) ? size : shared_size(table), 0);
}
