/* The numbers of InfiniBand subnet management that rdma-core's headers do not name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define DEFAULT_GID_PREFIX UINT64_C(0xfe80000000000000)

enum {
    MAD_SIZE = 256,
    ATTRIBUTE_SIZE = 64, /* the data of one SMP */
    NODE_INFO_SIZE = 40,
    SWITCH_INFO_SIZE = 20,
    DESCRIPTION_SIZE = 64,
    MAX_HOPS = 63,
    MAX_PORTS = 254,
    MAX_SM_PRIORITY = 15,
    SL_COUNT = 16,
    DROP_VL = 15, /* in an SL2VL table: discard the packet */

    MAX_LMC = 7,
    MAX_UNICAST_LID = 0xbfff,
    FIRST_MLID = 0xc000,
    LAST_MLID = 0xfffe,
    PERMISSIVE_LID = 0xffff,

    NO_ROUTE = 255,
    LFT_BLOCK_SIZE = 64,
    MFT_BLOCK_SIZE = 32,
    MFT_BLOCK_COUNT = 512,
    MFT_POSITION_PORTS = 16,
    PKEY_BLOCK_SIZE = 32,
    GUID_BLOCK_SIZE = 8,
    SL2VL_SIZE = 8,
    VL_ARBITRATION_BLOCKS = 4,

    PKEY_FULL = 0x8000,
    PKEY_BASE = 0x7fff,
    DEFAULT_PKEY = 0x7fff,

    /* In bytes 2 and 3 of an MGID. */
    IPV4_SIGNATURE = 0x401b,
    IPV6_SIGNATURE = 0x601b,

    VENDOR_IBM = 0x5076,
    VENDOR_MELLANOX = 0x0002c9,
    ATTRIBUTE_AR_INFO = 0xff20, /* Mellanox's, on adaptive routing */
};

/* In the AttributeModifier of PortInfo: "this SM knows extended speeds". */
#define MODIFIER_EXTENDED_SPEEDS UINT32_C(0x80000000)

enum node_type { NODE_CA = 1, NODE_SWITCH, NODE_ROUTER };

enum port_state { PORT_NO_CHANGE, PORT_DOWN, PORT_INIT, PORT_ARMED, PORT_ACTIVE };

enum physical_state { PHYSICAL_SLEEP = 1, PHYSICAL_POLLING, PHYSICAL_DISABLED, PHYSICAL_UP = 5 };

enum sm_state { SM_NOT_ACTIVE, SM_DISCOVERING, SM_STANDBY, SM_MASTER };

enum mtu_code { MTU_256 = 1, MTU_512, MTU_1024, MTU_2048, MTU_4096 };

enum vls_code { VLS_1 = 1, VLS_2, VLS_4, VLS_8, VLS_15 };

enum port_capability {
    CAP_IS_SM = 1 << 1,
    CAP_TRAPS = 1 << 3,
    CAP_SL_MAPPING = 1 << 6,
    CAP_SM_DISABLED = 1 << 10,
    CAP_EXTENDED_SPEEDS = 1 << 14,
    CAP_MASK2 = 1 << 15,
    CAP_DEVICE_MANAGEMENT = 1 << 19,
    CAP_MASK_NOTICE = 1 << 22,
    CAP_CLIENT_REREGISTER = 1 << 25,
    CAP_LOCAL_CHANGES_NOTICE = 1 << 26,
    CAP_MULTICAST_TOP = 1 << 30,
};

enum port_capability2 {
    CAP2_VIRTUAL_PORTS = 1 << 2,
    CAP2_WIDTH_2X = 1 << 4,
    CAP2_HDR = 1 << 5,
    CAP2_NDR = 1 << 10,
    CAP2_EXTENDED_SPEEDS2 = 1 << 11,
    CAP2_XDR = 1 << 12,
};

/* "ca", "switch" or "router". */
const char *node_type_name(enum node_type type);
/* "Down", "Init", "Armed" or "Active". */
const char *port_state_name(enum port_state state);
const char *sm_state_name(enum sm_state state);

/* Two keys let their ports talk when they name one partition and at least one is a full member. */
static inline bool pkeys_match(uint16_t a, uint16_t b)
{
    return (a & PKEY_BASE) && !((a ^ b) & PKEY_BASE) && ((a | b) & PKEY_FULL);
}

/* The size that an mtu_code stands for. */
static inline unsigned mtu_bytes(unsigned code)
{
    return 128U << code;
}

/* The number of data VLs that a vls_code stands for. */
static inline unsigned vl_count(unsigned code)
{
    return code >= VLS_15 ? 15 : code ? 1U << (code - 1) : 1;
}

/* One entry of a row of an SL2VL table, in wire form. */
static inline unsigned sl2vl_get(const uint8_t *row, unsigned sl)
{
    return row[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf;
}

static inline void sl2vl_put(uint8_t *row, unsigned sl, unsigned vl)
{
    row[sl / 2] = sl % 2 ? (row[sl / 2] & 0xf0) | vl : (row[sl / 2] & 0x0f) | vl << 4;
}
