/* The SA's statuses, and the wire forms that more than one of its parts handles. */
#pragma once

#include <infiniband/umad_sa_mcm.h>

#include "core/wire/field.h"
#include "core/wire/mad.h"

enum sa_status {
    SA_OK = 0,
    SA_NO_RESOURCES = UMAD_SA_STATUS_NO_RESOURCES << 8,
    SA_INVALID = UMAD_SA_STATUS_REQ_INVALID << 8,
    SA_NO_RECORDS = UMAD_SA_STATUS_NO_RECORDS << 8,
    SA_TOO_MANY_RECORDS = UMAD_SA_STATUS_TOO_MANY_RECORDS << 8,
    SA_INVALID_GID = UMAD_SA_STATUS_INVALID_GID << 8,
    SA_INSUFFICIENT_COMPONENTS = UMAD_SA_STATUS_INSUF_COMPS << 8,
    SA_DENIED = UMAD_SA_STATUS_REQ_DENIED << 8,
    SA_BAD_VERSION = UMAD_STATUS_BAD_VERSION,
    SA_BAD_METHOD = UMAD_STATUS_METHOD_NOT_SUPPORTED,
    SA_BAD_ATTRIBUTE = UMAD_STATUS_ATTR_NOT_SUPPORTED,
};

#define BIT(number) (UINT64_C(1) << (number))

enum {
    SA_HEADER_SIZE = offsetof(struct umad_sa_packet, data),
    GID_SIZE = 16,
    MULTICAST_GID_BYTE = 0xff,
};

static inline uint64_t gid_prefix(const uint8_t *gid)
{
    return load64(gid);
}

static inline uint64_t gid_guid(const uint8_t *gid)
{
    return load64(gid + 8);
}

static inline void gid_store(uint8_t *gid, uint64_t prefix, uint64_t guid)
{
    store64(gid, prefix);
    store64(gid + 8, guid);
}

static inline bool gid_is_zero(const uint8_t *gid)
{
    return !gid_prefix(gid) && !gid_guid(gid);
}

static inline bool gid_is_multicast(const uint8_t *gid)
{
    return gid[0] == MULTICAST_GID_BYTE;
}

/* An MGID of IPoIB, by RFC 4391 section 4. The scope is the low half of its byte. */
enum { MGID_SCOPE = 1, MGID_SIGNATURE = 2, MGID_PKEY = 4, MGID_IPV4_GROUP = 12 };
enum { MGID_TRANSIENT = 0x10 };
/* Linux's rdma_cm makes its MGIDs from those of IPoIB, with these signatures. */
enum { RDMA_CM_IPV4_SIGNATURE = 0x4001, RDMA_CM_IPV6_SIGNATURE = 0x6001 };

static inline bool mgid_is_ipoib(const uint8_t *mgid)
{
    unsigned signature = load16(mgid + MGID_SIGNATURE);
    return signature == IPV4_SIGNATURE || signature == IPV6_SIGNATURE;
}

static inline bool mgid_is_broadcast(const uint8_t *mgid)
{
    return load16(mgid + MGID_SIGNATURE) == IPV4_SIGNATURE &&
           load32(mgid + MGID_IPV4_GROUP) == UINT32_MAX;
}

/* An IP group belongs to the partition that its MGID names. Any other may be in any partition. */
static inline bool mgid_suits_pkey(const uint8_t *mgid, uint16_t pkey)
{
    unsigned signature = load16(mgid + MGID_SIGNATURE);
    bool is_ip = mgid_is_ipoib(mgid) || signature == RDMA_CM_IPV4_SIGNATURE ||
                 signature == RDMA_CM_IPV6_SIGNATURE;
    return !is_ip || !((load16(mgid + MGID_PKEY) ^ pkey) & PKEY_BASE);
}

/* The header of a request that the SA itself sends. */
static inline struct umad_sa_packet sa_packet(uint8_t method, uint16_t attribute)
{
    return (struct umad_sa_packet){
        .mad_hdr = request_header(UMAD_CLASS_SUBN_ADM, UMAD_SA_CLASS_VERSION, method, attribute)};
}

/* Byte offsets and sizes. */
enum { MCMEMBER_SIZE = 52, PROXY_JOIN = 0x80 };

enum {
    SERVICE_ID = 0,
    SERVICE_GID = 8,
    SERVICE_PKEY = 24,
    SERVICE_LEASE = 28,
    SERVICE_KEY = 32,
    SERVICE_NAME = 48,
    SERVICE_DATA = 112,
    SERVICE_SIZE = 176,
};

#define ENDLESS_LEASE UINT32_MAX

enum {
    INFORM_GID = 0,
    INFORM_FIRST_LID = 16,
    INFORM_LAST_LID = 18,
    INFORM_IS_GENERIC = 22,
    INFORM_SUBSCRIBE = 23,
    INFORM_TYPE = 24,
    INFORM_TRAP = 26,
    INFORM_QPN = 28,      /* above a byte that holds the response time */
    INFORM_PRODUCER = 32, /* below a reserved byte */
    INFORM_SIZE = 36,
};

enum { INFORM_RECORD_ENUM = 16, INFORM_RECORD_INFO = 24, INFORM_RECORD_SIZE = 60 };

enum {
    SM_RECORD_GUID = 4,
    SM_RECORD_ACTIVITY = 20,
    SM_RECORD_PRIORITY_AND_STATE = 24,
    SM_RECORD_SIZE = 25,
};

enum { GUID_RECORD_BLOCK = 2, GUID_RECORD_GUIDS = 8, GUID_RECORD_SIZE = 72 };

enum {
    NOTICE_TRAP = 4,
    NOTICE_ISSUER_LID = 6,
    NOTICE_SUBJECT_GID = 16,
    NOTICE_ISSUER_GID = 64,
    NOTICE_SIZE = 80,
    NOTICE_IS_GENERIC = 0x80,
};
