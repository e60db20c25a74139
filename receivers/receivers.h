/* The receiver of each SMP attribute, and the AttributeModifiers that they understand. */
#pragma once

#include "receivers/exchange.h"

extern const struct receiver node_info_receiver, node_description_receiver, switch_info_receiver;
extern const struct receiver port_info_receiver, extended_port_receiver, sm_info_receiver;
extern const struct receiver lft_receiver, mft_receiver, pkey_receiver, guid_info_receiver;
extern const struct receiver sl2vl_receiver, arbitration_receiver, multicast_top_receiver;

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

static inline uint32_t pkey_modifier(const struct node *node, unsigned port, unsigned block)
{
    return (node->type == NODE_SWITCH ? port << 16 : 0) | block;
}

/* For the receivers of SL2VL and arbitration tables, whose refusal is noted but is no failure. */
bool lanes_refused(struct query *query);
void lanes_forget(struct query *query);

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

/* For the sweeper, with the node back: puts the blocks written so far into node->lft. */
void lft_record_written(struct visit *visit);

/* Whether the device is one of those known to have Mellanox's ExtendedPortInfo. */
bool node_has_extended_port_info(const struct node *node);

/* Grows a shared table of the node to at least `size` bytes, and makes it the node's own. */
static inline void *table_edit(void *table, size_t size)
{
    return shared_edit(table, size > shared_size(table) ? size : shared_size(table), 0);
}
