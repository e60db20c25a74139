/*
 * The subnet map: what the SM has read from the fabric, or had acknowledged by it.
 *
 * A map, its nodes and their tables are shared blocks. A published map never changes; the
 * sweeper edits a draft that shares every untouched node with it (see draft.h). A node keeps its
 * id from map to map for as long as it stays in the subnet, and links are made of ids, so
 * changing one node copies only that node. A freed id may be given to another node later.
 */
#pragma once

#include "core/base/guid_table.h"
#include "core/base/shared.h"
#include "core/wire/ib.h"
#include "core/wire/rate.h"
#include "core/wire/virtual.h"

struct policy;
struct routes;

/* Ids start at 1, so a zeroed reference points nowhere. */
enum { NO_NODE = 0 };

struct port_ref {
    uint32_t node : 24;
    uint32_t port : 8;
};

/* Why a port, and the link on it, is not in full use. On port 0 it speaks for the whole switch. */
enum exclusion {
    NOT_EXCLUDED,
    EXCLUDED_SILENT_PEER,    /* the link is up but the far end does not answer */
    EXCLUDED_BAD_PEER,       /* the far end's NodeInfo makes no sense */
    EXCLUDED_DUPLICATE_GUID, /* the far end claims a GUID that another device has */
    EXCLUDED_PLANE,        /* the far end is one of several ports of an XDR adapter with one GUID */
    EXCLUDED_TOO_FAR,      /* the far end is more than 63 hops away */
    EXCLUDED_REFUSES_SETS, /* it answers Gets but does not take Sets */
    EXCLUDED_NO_LID,       /* the LID space is full */
    EXCLUDED_FLAPPING,     /* held out of the routes until it has been stable for a while */
    EXCLUDED_DRAINED,      /* taken out of the routes by the administrator */
    EXCLUDED_NOT_ADMITTED, /* only in a map that is being routed: it is still being brought up */
};

/* The device has been set aside, and gets no Sets until its retry. */
static inline bool exclusion_bars_writes(enum exclusion exclusion)
{
    return exclusion == EXCLUDED_REFUSES_SETS || exclusion == EXCLUDED_NO_LID;
}

/*
 * Bits that say how a device fails to be managed. It forwards all the same, so they keep nothing
 * out of the routes. On port 0 they speak for the whole switch.
 */
enum agent_fault {
    AGENT_SILENT = 1 << 0,
    AGENT_UNREADABLE_PORT = 1 << 1,
    AGENT_REFUSES_LFT = 1 << 2,
    AGENT_REFUSES_MFT = 1 << 3,
    AGENT_REFUSES_SETTINGS = 1 << 4,
    AGENT_KEEPS_PORT_CHANGE = 1 << 5, /* PortStateChange cannot be cleared */
    AGENT_ODD_VPORTS = 1 << 6,        /* it does not handle virtual ports as expected */
};

enum { FDR10_SUPPORTED = 1, FDR10_ENABLED = 2, FDR10_ACTIVE = 4 };

struct port {
    uint8_t info[ATTRIBUTE_SIZE]; /* PortInfo in wire form; all zeros until it is read */
    uint64_t guid;                /* endports only; 0 for an adapter port outside the subnet */
    uint64_t m_key;               /* the key that this endport is believed to hold */

    /* Shared blocks, NULL while unknown. shared_size gives their length. */
    uint16_t *pkeys;      /* host order, by index; indices past the end hold no key */
    uint64_t *guids;      /* GUIDInfo in host order, likewise */
    uint8_t *sl2vl;       /* wire form: SL2VL_SIZE bytes for each input port, or one row */
    uint8_t *arbitration; /* wire form: VL_ARBITRATION_BLOCKS blocks, for modifiers 1 to 4 */

    struct port_ref peer;
    uint16_t lid; /* endports only: the base LID, once the port has acknowledged it; else 0 */
    uint8_t lmc;

    /* Decoded from `info` by port_store_info. */
    uint32_t capabilities;  /* endports only */
    uint16_t capabilities2; /* 0 unless CAP_MASK2 is set */
    uint8_t state;          /* enum port_state; a base port 0 counts as Active */
    uint8_t mtu;            /* NeighborMTU; on port 0 of a switch, MTUCap */
    uint8_t vls;            /* OperationalVLs */
    struct link_rate rate;
    uint8_t rate_code;

    uint8_t fdr10;        /* FDR10_* bits */
    uint8_t exclusion;    /* enum exclusion */
    bool refuses_qos;     /* it refused an SL2VL or arbitration table */
    uint8_t agent_faults; /* enum agent_fault */
};

/* Index 0 is the physical port, and has no entry. Those above the limit are left Down. */
enum { MAX_VPORT_INDEX = 1023 };

struct vport_ref {
    struct port_ref port;
    uint16_t index;
};

/* Why a virtual port is not brought up. */
enum vport_fault {
    VPORT_IN_ORDER,
    VPORT_DUPLICATE_GUID,
    VPORT_NO_GUID,
    VPORT_NO_LID,
    VPORT_DISAGREES, /* the adapter does not answer for it, or take its Sets, as expected */
};

/* A virtual port that is not Down. */
struct vport {
    uint64_t guid; /* 0 until the GUID that it shows has been admitted */
    uint64_t node_guid;
    uint16_t *pkeys; /* shared blocks, as in a port */
    uint64_t *guids;
    uint16_t index;
    uint16_t lid; /* 0 unless it has been granted one of its own */
    uint16_t pkey_capacity;
    uint8_t port;                           /* the number of its physical port */
    uint8_t fault;                          /* enum vport_fault */
    uint8_t info[VPORT_INFO_SIZE];          /* VPortInfo in wire form; all zeros until it is read */
    char description[DESCRIPTION_SIZE + 1]; /* sanitised */
};

struct node {
    uint32_t id;
    enum node_type type;
    uint64_t guid;
    uint8_t port_count;
    uint8_t info[NODE_INFO_SIZE];              /* NodeInfo in wire form, as first seen */
    uint8_t raw_description[DESCRIPTION_SIZE]; /* as the node sent it: never print this */
    char description[DESCRIPTION_SIZE + 1];    /* sanitised, or from the node name map */

    /* Switches only. */
    uint8_t switch_info[SWITCH_INFO_SIZE]; /* wire form */
    bool enhanced_port0;
    /* Its management agent cannot be relied on for now, so routes must fit the table it has. */
    bool lft_is_fixed;
    uint8_t *lft;  /* shared: the output port for each LID, in whole blocks; NULL while unknown */
    uint16_t *mft; /* shared: node_mft_positions masks for each MLID, in whole blocks */
    /* Shared, or NULL: `lft` with the Sets that were never answered. Each entry may be either. */
    uint8_t *unconfirmed_lft;

    struct vport *vports; /* adapters only. Shared, or NULL: by port, and then by index */

    struct port ports[]; /* 0 .. port_count; only a switch uses port 0 */
};

struct map {
    uint64_t generation;   /* rises with each publication */
    struct port_ref local; /* the SM's own endport */
    uint32_t node_limit;   /* every id is below this */
    struct node **nodes;   /* by id; NULL where an id is free */
    uint8_t *types; /* by id; 0 where it is free. Finds the switches without a look at each host */

    struct guid_table *node_guids, *port_guids, *vport_guids;
    struct port_ref *lids; /* shared: where each LID leads, up to top_lid at least */
    uint16_t top_lid;

    /* Shared blocks that belong to higher layers, or NULL. */
    const struct policy *policy; /* the options and files under which this map was made */
    const struct routes *routes; /* the routing that the switches were given */
};

/* NULL for NO_NODE and for a free id. */
static inline const struct node *map_node(const struct map *map, uint32_t id)
{
    return id < map->node_limit ? map->nodes[id] : NULL;
}

static inline const struct port *map_port(const struct map *map, struct port_ref ref)
{
    const struct node *node = map_node(map, ref.node);
    return node && ref.port <= node->port_count ? &node->ports[ref.port] : NULL;
}

static inline struct port_ref port_ref(uint32_t node, unsigned port)
{
    return (struct port_ref){.node = node, .port = port};
}

static inline bool port_ref_equal(struct port_ref a, struct port_ref b)
{
    return a.node == b.node && a.port == b.port;
}

/* True only if both hold the same. Tables that are equal but not shared count as different. */
bool maps_are_alike(const struct map *a, const struct map *b);

/*
 * The endport that has a LID, anywhere in its LMC range or on one of its virtual ports. Its node is
 * NO_NODE if none does.
 */
static inline struct port_ref map_find_lid(const struct map *map, unsigned lid)
{
    return map->lids && lid <= map->top_lid ? map->lids[lid] : port_ref(NO_NODE, 0);
}

static inline bool map_is_switch(const struct map *map, uint32_t id)
{
    return id < map->node_limit && map->types[id] == NODE_SWITCH;
}

/* Whether the port is one end of a link between switches. */
static inline bool map_joins_switches(const struct map *map, struct port_ref end)
{
    return map_is_switch(map, end.node) && map_port(map, end) &&
           map_is_switch(map, map_port(map, end)->peer.node);
}

/* The endport that holds a port's LID, keys and capabilities. */
static inline struct port_ref map_endport(const struct map *map, struct port_ref ref)
{
    return map_is_switch(map, ref.node) ? port_ref(ref.node, 0) : ref;
}

struct port_ref map_find_port(const struct map *map, uint64_t port_guid);
const struct node *map_find_node(const struct map *map, uint64_t node_guid);

/* The node of its port is NO_NODE if no virtual port has been admitted with this GUID. */
struct vport_ref map_find_vport(const struct map *map, uint64_t guid);

static inline size_t node_vport_count(const struct node *node)
{
    return node->vports ? shared_size(node->vports) / sizeof *node->vports : 0;
}

/* Where in node->vports that virtual port is, or would go. */
size_t node_vport_position(const struct node *node, unsigned port, unsigned index);
/* These two give NULL if there is none. */
const struct vport *node_vport(const struct node *node, unsigned port, unsigned index);
const struct vport *map_vport(const struct map *map, struct vport_ref ref);

static inline enum port_state vport_state(const struct vport *vport)
{
    unsigned state = vport->info[VPORT_STATE_AND_FLAGS] >> 4;
    return state >= PORT_DOWN && state <= PORT_ACTIVE ? state : PORT_DOWN;
}

static inline bool vport_needs_lid(const struct vport *vport)
{
    return vport->info[VPORT_STATE_AND_FLAGS] & VPORT_NEEDS_LID;
}

static inline uint64_t vport_shown_guid(const struct vport *vport)
{
    return load64(vport->info + VPORT_GUID);
}

/* The number of the port that holds a port's LID, keys and capabilities. */
static inline unsigned node_endport(const struct node *node, unsigned port)
{
    return node->type == NODE_SWITCH ? 0 : port;
}

static inline bool node_is_endport(const struct node *node, unsigned port)
{
    return node->ports[port].guid != 0;
}

/* The port by which a switch forwards a LID, or NO_ROUTE. */
static inline uint8_t node_out_port(const struct node *node, unsigned lid)
{
    return lid < shared_size(node->lft) ? node->lft[lid] : NO_ROUTE;
}

static inline unsigned node_mft_positions(const struct node *node)
{
    return node->port_count / MFT_POSITION_PORTS + 1;
}

/* How many P_Keys the device can hold on a port. */
unsigned node_pkey_capacity(const struct node *node, unsigned port);

static inline size_t port_pkey_count(const struct port *port)
{
    return shared_size(port->pkeys) / sizeof *port->pkeys;
}

/* Where a shared table has its key for a partition, preferring full membership; or -1. */
static inline int pkey_table_index(const uint16_t *pkeys, uint16_t pkey)
{
    int found = -1, count = pkey & PKEY_BASE ? (int)(shared_size(pkeys) / sizeof *pkeys) : 0;
    for (int index = 0; index < count; index++) {
        if ((pkeys[index] ^ pkey) & PKEY_BASE)
            continue;
        if (pkeys[index] & PKEY_FULL)
            return index;
        found = found < 0 ? index : found;
    }
    return found;
}

static inline int port_pkey_index(const struct port *port, uint16_t pkey)
{
    return pkey_table_index(port->pkeys, pkey);
}

/* Whether this end of a link is up and is not excluded. */
static inline bool node_port_is_usable(const struct node *node, unsigned port)
{
    return node->ports[port].state >= PORT_INIT && !node->ports[port].exclusion &&
           !node->ports[0].exclusion;
}

/* Whether a switch has an Active link, or for another node whether this port has. */
bool node_endport_is_live(const struct node *node, unsigned endport);

/* Whether routes may cross the link on this port: it has a known far end, and is not excluded. */
bool map_link_is_usable(const struct map *map, struct port_ref end);

/* A sentence part such as "the far end does not answer". */
const char *exclusion_text(enum exclusion exclusion);
/* The same for the gravest of some agent faults. */
const char *agent_fault_text(unsigned faults);
const char *vport_fault_text(enum vport_fault fault);

/* Names for messages, returned by value: printf("%s", port_name(map, ref).text). */
struct name {
    char text[DESCRIPTION_SIZE + 64];
};

/* As in: "leaf01" (0x0002c90300000020), and the same followed by: port 5 */
struct name node_name(const struct node *node);
struct name port_name(const struct map *map, struct port_ref ref);
struct name vport_name(const struct map *map, struct vport_ref ref);
struct name gid_text(const uint8_t *gid);

struct map_counts {
    unsigned switches, cas, routers;
    unsigned endports, lids;
    unsigned links, active_links;
    unsigned excluded_ports;
    unsigned vports, active_vports;
};

struct map_counts map_count(const struct map *map);

/* Each of these declares its loop variable: a const node pointer, or a port number. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_NODE(node_, map)                                                                  \
    for (const struct node *node_ = map_next_node(map, NO_NODE); node_;                            \
         node_ = map_next_node(map, node_->id))
#define FOR_EACH_SWITCH(node_, map)                                                                \
    for (const struct node *node_ = map_next_switch(map, NO_NODE); node_;                          \
         node_ = map_next_switch(map, node_->id))
/* The ports that take cables. */
#define FOR_EACH_PORT(number, node)                                                                \
    for (unsigned number = 1; number <= (node)->port_count; number++)
/* Port 0 of a switch, or the ports of another node that are in the subnet. */
#define FOR_EACH_ENDPORT(number, node)                                                             \
    for (unsigned number = node_next_endport(node, 0); number <= MAX_PORTS;                        \
         number = node_next_endport(node, number + 1))
/* A const pointer to each virtual port of the node, admitted or not. */
#define FOR_EACH_VPORT(vport_, node)                                                               \
    for (const struct vport *vport_ = (node)->vports;                                              \
         vport_ && vport_ < (node)->vports + node_vport_count(node); vport_++)
/* NOLINTEND(bugprone-macro-parentheses) */

const struct node *map_next_node(const struct map *map, uint32_t after);
const struct node *map_next_switch(const struct map *map, uint32_t after);
unsigned node_next_endport(const struct node *node, unsigned from);
