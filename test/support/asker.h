/* For programs in test/tools: SA requests from the local port, one at a time. */
#pragma once

#include <errno.h>
#include <infiniband/umad.h>

#include "sa/records/path.h"
#include "vendor/umad.h"

struct asker {
    struct transport *transport;
    uint32_t tid;
    uint16_t lid, sm_lid;
    uint8_t gid[GID_SIZE];
};

/* Reads the port's addresses again. False unless it is Active. */
static inline bool asker_read_port(struct asker *asker)
{
    umad_port_t port = {0};
    if (umad_get_port(NULL, 0, &port))
        return false;
    asker->lid = port.base_lid;
    asker->sm_lid = port.sm_lid;
    gid_store(asker->gid, be64toh(port.gid_prefix), be64toh(port.port_guid));
    bool is_active = port.state == PORT_ACTIVE;
    umad_release_port(&port);
    return is_active;
}

/* Sends it to the SM's LID, once. Gives ETIMEDOUT, or ENODEV. The caller frees reply->whole. */
static inline int asker_exchange(struct asker *asker, struct umad_sa_packet request,
                                 unsigned timeout_ms, struct mad *reply)
{
    struct transport *transport = asker->transport;
    struct mad_address to = {.qp = 1, .lid = asker->sm_lid};
    request.mad_hdr.tid = htobe64(++asker->tid);
    reply->whole = NULL;
    int code = transport->ops->send(transport, &to, &request, MAD_SIZE, timeout_ms, 0);
    if (code)
        return code;
    do
        code = transport->ops->receive(transport, reply, timeout_ms);
    while (code == EAGAIN);
    return code ? code : reply->status;
}

static inline struct umad_sa_packet sa_request(uint8_t method, uint16_t attribute, uint64_t mask)
{
    struct umad_sa_packet request = sa_packet(method, attribute);
    request.comp_mask = htobe64(mask);
    return request;
}

/* A join or a leave for the group with that number, with all that it takes to create it. */
static inline struct umad_sa_packet membership_request(const struct asker *asker, uint8_t method,
                                                       unsigned group)
{
    struct umad_sa_mcmember_record record = group_to_record(&(struct group_parameters){
        .qkey = 0x1234, .pkey = 0xffff, .mtu = 4, .rate = 3, .life = 18, .scope = 2});
    gid_store(record.mgid, 0xff124001ffff0000, group);
    memcpy(record.portgid, asker->gid, GID_SIZE);
    record.scope_state |= JOIN_FULL;
    struct umad_sa_packet request = sa_request(method, UMAD_SA_ATTR_MCMEMBER_REC,
                                               method == UMAD_METHOD_SET ? 0x13ff7 : 0x10003);
    memcpy(request.data, &record, sizeof record);
    return request;
}
