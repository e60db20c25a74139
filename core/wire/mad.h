/* A management datagram with its address, as it passes between the transport and the pipeline. */
#pragma once

#include <endian.h>
#include <infiniband/umad_sa.h>
#include <infiniband/umad_sm.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/wire/ib.h"

/* The far end, in host order. The address of a request is also the address for its reply. */
struct mad_address {
    uint32_t qp;
    uint16_t lid;
    uint16_t pkey_index;
    uint8_t sl, path_bits;
    bool has_grh;
    uint8_t gid_index, hop_limit, traffic_class;
    uint32_t flow_label;
    uint8_t gid[16];
};

struct mad {
    struct mad_address address;
    int status;     /* 0, or ETIMEDOUT on the bare header of a request that went unanswered */
    size_t length;  /* an RMPP message may be shorter or longer than MAD_SIZE */
    uint8_t *whole; /* a longer message, from malloc; `bytes` then holds only its start */
    union {
        uint8_t bytes[MAD_SIZE];
        struct umad_hdr header;
        struct umad_smp smp;
        struct umad_sa_packet sa;
    };
};

static inline const uint8_t *mad_message(const struct mad *mad)
{
    return mad->whole ? mad->whole : mad->bytes;
}

static inline bool mad_class_is_smp(uint8_t mgmt_class)
{
    return mgmt_class == UMAD_CLASS_SUBN_DIRECTED_ROUTE || mgmt_class == UMAD_CLASS_SUBN_LID_ROUTED;
}

/* The header of a request, whose transaction ID is left to the sender. */
static inline struct umad_hdr request_header(uint8_t mgmt_class, uint8_t class_version,
                                             uint8_t method, uint16_t attribute)
{
    return (struct umad_hdr){.base_version = UMAD_BASE_VERSION,
                             .mgmt_class = mgmt_class,
                             .class_version = class_version,
                             .method = method,
                             .attr_id = htobe16(attribute)};
}

/* The output ports from the SM to a device; ports[0] is unused, as on the wire. */
struct directed_path {
    uint8_t hops;
    uint8_t ports[MAX_HOPS + 1];
};
