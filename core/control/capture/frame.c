/*
 * The kernel gives us a MAD and an address, not a packet, so the headers are made up from those.
 * What it does not tell is zero: the SM's own LID and GID, and the checksums. The P_Key field holds
 * the index of the key. Layouts are those of rdma/ib_hdrs.h and rdma/ib_verbs.h in Linux.
 */
#include "core/control/capture/frame.h"
#include "core/base/clock.h"

#include <string.h>
#include <sys/param.h>
#include <time.h>

#include "core/control/capture/secrets.h"
#include "core/wire/field.h"

struct pcap_header {
    uint32_t magic;
    uint16_t major_version, minor_version;
    uint32_t unused[2], largest_packet, link_type;
};

struct pcap_record {
    uint32_t seconds, nanoseconds, kept_length, length;
};

/* Wireshark reads InfiniBand only inside Endace's record format, which ibdump writes too. */
struct erf_header {
    uint32_t fraction, seconds; /* little-endian, and the rest big-endian */
    uint8_t type, flags;
    uint16_t record_length, losses, wire_length;
};

#define PCAP_NANOSECOND_MAGIC 0xa1b23c4d

enum {
    LINKTYPE_ERF = 197,
    ERF_INFINIBAND = 21,
    ERF_VARYING_LENGTH = 4,
    HEADERS_SIZE = sizeof(struct pcap_record) + sizeof(struct erf_header),

    LRH_VL = 0,
    LRH_SL_AND_NEXT = 1,
    LRH_DLID = 2,
    LRH_WORDS = 4,
    LRH_SLID = 6,
    LRH_SIZE = 8,
    NEXT_IS_BTH = 2,
    NEXT_IS_GRH = 3,
    MANAGEMENT_VL = 15,

    GRH_VERSION_CLASS_FLOW = 0,
    GRH_PAYLOAD_LENGTH = 4,
    GRH_NEXT = 6,
    GRH_HOP_LIMIT = 7,
    GRH_SGID = 8,
    GRH_DGID = 24,
    GRH_SIZE = 40,
    GRH_VERSION = 6,
    GRH_NEXT_IS_BTH = 0x1b,

    BTH_OPCODE = 0,
    BTH_PKEY = 2,
    BTH_DESTINATION_QP = 4,
    BTH_SIZE = 12,
    UD_SEND_ONLY = 0x64,

    DETH_QKEY = 0,
    DETH_SOURCE_QP = 4,
    DETH_SIZE = 8,

    ICRC_SIZE = 4,
    VCRC_SIZE = 2,
    TRANSPORT_SIZE = BTH_SIZE + DETH_SIZE + MAD_SIZE + ICRC_SIZE,
};

_Static_assert(sizeof(struct pcap_header) == PCAP_HEADER_SIZE, "pcap-savefile(5)");
_Static_assert(HEADERS_SIZE + LRH_SIZE + GRH_SIZE + TRANSPORT_SIZE + VCRC_SIZE <= FRAME_SIZE_LIMIT,
               "room for a frame");

void pcap_write_header(uint8_t *header)
{
    struct pcap_header fields = {.magic = PCAP_NANOSECOND_MAGIC,
                                 .major_version = 2,
                                 .minor_version = 4,
                                 .largest_packet = FRAME_SIZE_LIMIT,
                                 .link_type = LINKTYPE_ERF};
    memcpy(header, &fields, sizeof fields);
}

static void write_grh(uint8_t *grh, const struct mad_address *far_end, bool was_received)
{
    store32(grh + GRH_VERSION_CLASS_FLOW,
            GRH_VERSION << 28 | far_end->traffic_class << 20 | far_end->flow_label);
    store16(grh + GRH_PAYLOAD_LENGTH, TRANSPORT_SIZE);
    grh[GRH_NEXT] = GRH_NEXT_IS_BTH;
    grh[GRH_HOP_LIMIT] = far_end->hop_limit;
    memcpy(grh + (was_received ? GRH_SGID : GRH_DGID), far_end->gid, sizeof far_end->gid);
}

static size_t write_headers(uint8_t *frame, size_t packet_size)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    size_t erf_size = sizeof(struct erf_header) + packet_size;
    struct pcap_record record = {now.tv_sec, now.tv_nsec, erf_size, erf_size};
    struct erf_header erf = {.fraction = htole32(((uint64_t)now.tv_nsec << 32) / SECOND),
                             .seconds = htole32(now.tv_sec),
                             .type = ERF_INFINIBAND,
                             .flags = ERF_VARYING_LENGTH,
                             .record_length = htobe16(erf_size),
                             .wire_length = htobe16(packet_size)};
    memcpy(mempcpy(frame, &record, sizeof record), &erf, sizeof erf);
    return HEADERS_SIZE + packet_size;
}

size_t pcap_write_frame(uint8_t *frame, const struct mad_address *far_end, bool was_received,
                        const void *message, size_t length)
{
    struct mad mad = {0};
    memcpy(mad.bytes, message, MIN(length, MAD_SIZE));
    mad_blank_secrets(&mad);
    bool is_smp = mad_class_is_smp(mad.header.mgmt_class);
    uint32_t local_qp = !is_smp;

    memset(frame, 0, FRAME_SIZE_LIMIT);
    uint8_t *lrh = frame + HEADERS_SIZE;
    uint8_t *bth = lrh + LRH_SIZE + (far_end->has_grh ? GRH_SIZE : 0), *deth = bth + BTH_SIZE;
    size_t size = bth + TRANSPORT_SIZE - lrh;
    lrh[LRH_VL] = is_smp ? MANAGEMENT_VL << 4 : 0;
    lrh[LRH_SL_AND_NEXT] = far_end->sl << 4 | (far_end->has_grh ? NEXT_IS_GRH : NEXT_IS_BTH);
    store16(lrh + LRH_WORDS, size / 4);
    store16(lrh + (was_received ? LRH_SLID : LRH_DLID), far_end->lid);
    if (far_end->has_grh)
        write_grh(lrh + LRH_SIZE, far_end, was_received);
    bth[BTH_OPCODE] = UD_SEND_ONLY;
    store16(bth + BTH_PKEY, far_end->pkey_index);
    store32(bth + BTH_DESTINATION_QP, was_received ? local_qp : far_end->qp);
    store32(deth + DETH_QKEY, is_smp ? 0 : UMAD_QKEY);
    store32(deth + DETH_SOURCE_QP, was_received ? far_end->qp : local_qp);
    memcpy(deth + DETH_SIZE, mad.bytes, MAD_SIZE);
    return write_headers(frame, size + VCRC_SIZE);
}
