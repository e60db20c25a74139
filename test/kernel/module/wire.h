/*
 * What the guest's module and the host's bridge say to each other: a stream of records, each a
 * header and a body. Both ends are x86-64, so numbers are in their own byte order.
 */
#pragma once

#include <linux/types.h>

enum {
    WIRE_ADAPTERS = 16,
    WIRE_PKEYS = 128,
    WIRE_GUIDS = 32,
    WIRE_PAYLOAD_LIMIT = 4096,
    WIRE_ATTRIBUTE_SIZE = 64,
    WIRE_GID_SIZE = 16,
};

enum wire_kind {
    WIRE_PORT,      /* to the guest, a wire_port; the first one adds the adapter */
    WIRE_REMOVED,   /* to the guest, with no body */
    WIRE_PACKET,    /* either way, a wire_packet and its payload */
    WIRE_LOCAL_SMP, /* an SMP for the adapter's own agent; then its reply, or no body for none */
    WIRE_IS_SM,     /* to the host, one byte */
};

struct wire_header {
    __u16 kind, adapter;
    __u32 length; /* of the body */
};

enum wire_event {
    WIRE_LID_CHANGED = 1 << 0,
    WIRE_SM_CHANGED = 1 << 1,
    WIRE_PKEYS_CHANGED = 1 << 2,
    WIRE_GIDS_CHANGED = 1 << 3,
    WIRE_REREGISTER = 1 << 4,
};

struct wire_port {
    __u8 port_info[WIRE_ATTRIBUTE_SIZE];
    __u8 description[WIRE_ATTRIBUTE_SIZE];
    __u64 node_guid, system_guid;
    __u64 guids[WIRE_GUIDS];
    __u16 pkeys[WIRE_PKEYS];
    __u16 guid_count, pkey_count;
    __u32 events;
};

struct wire_packet {
    __u32 source_qp, destination_qp, qkey, flow_label;
    __be32 immediate;
    __u16 lid;        /* of the far end */
    __u16 pkey_index; /* in the adapter's table */
    __u16 pkey;       /* as it arrived, for other queue pairs than 0 and 1 */
    __u8 sl, path_bits, has_immediate, has_grh, gid_index, hop_limit, traffic_class;
    __u8 source_gid[WIRE_GID_SIZE]; /* as it arrived; a sender gives gid_index */
    __u8 destination_gid[WIRE_GID_SIZE];
};

enum { WIRE_BODY_LIMIT = sizeof(struct wire_packet) + WIRE_PAYLOAD_LIMIT };
