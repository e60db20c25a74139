/*
 * Mellanox's attributes and traps for virtual ports. The standard annex has others, which mlx5 does
 * not use. docs/virtual-ports.md tells which of these facts are only inferred.
 */
#pragma once

#include "core/wire/field.h"
#include "core/wire/ib.h"

enum {
    ATTRIBUTE_GENERAL_INFO = 0xff17,
    ATTRIBUTE_VIRTUALIZATION_INFO = 0xffb0,
    ATTRIBUTE_VPORT_INFO,
    ATTRIBUTE_VNODE_INFO,
    ATTRIBUTE_VPORT_STATE,
    ATTRIBUTE_VNODE_DESCRIPTION,
    ATTRIBUTE_VPORT_GUID_INFO,
    ATTRIBUTE_VPORT_PKEY_TABLE,
};

/* A Get of GeneralInfo with this modifier gives capability bits, of which these are in word 0. */
enum { GENERAL_CAPABILITIES = 4 };
enum { GENERAL_VIRTUAL_PORTS = 1 << 15, GENERAL_VPORT_GUIDS = 1 << 22 };

/* Byte offsets. */
enum {
    VIRTUALIZATION_CAP = 0,
    VIRTUALIZATION_TOP = 2,
    VIRTUALIZATION_FLAGS = 4,
    VIRTUALIZATION_REVISION = 6,
    VIRTUALIZATION_SIZE = 8,

    VPORT_STATE_AND_FLAGS = 0,
    VPORT_GUID_CAP = 1,
    VPORT_LID = 8,
    VPORT_LENDER = 10,
    VPORT_GUID = 12,
    VPORT_INFO_SIZE = 28,

    VNODE_PARTITION_CAP = 0,
    VNODE_GUID = 4,

    VIRTUAL_NOTICE_INDEX = 22,
    VIRTUAL_NOTICE_TRAP = 62,
};

enum {
    VIRTUALIZATION_ENABLE = 0x80,
    VIRTUALIZATION_REREGISTER = 0x40,
    VIRTUALIZATION_CHANGE = 0x20,
};
enum { VPORT_REREGISTER = 0x08, VPORT_NEEDS_LID = 0x04 };

enum {
    TRAP_VPORT_CHANGE = 1144,
    TRAP_VPORT_STATE = 1146,
    TRAP_VPORT_BAD_PKEY = 1257,
    TRAP_VPORT_BAD_QKEY = 1258,
};

enum { VPORT_STATE_BLOCK_SIZE = 128 };

static inline uint32_t vport_modifier(unsigned index, unsigned block)
{
    return (uint32_t)index << 16 | block;
}

static inline unsigned vport_modifier_index(uint32_t modifier)
{
    return modifier >> 16;
}

static inline unsigned vport_modifier_block(uint32_t modifier)
{
    return modifier & 0xffff;
}

/* One entry of a block of VPortState, which is packed as a row of an SL2VL table is. */
static inline unsigned vport_state_get(const uint8_t *block, unsigned entry)
{
    return sl2vl_get(block, entry);
}
