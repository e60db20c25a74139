/* What the queries of MCMemberRecord share with its joins and leaves. */
#pragma once

#include "sa/records/records.h"
#include "sa/selector.h"

enum {
    MEMBER_BY_MGID = UMAD_SA_MCM_COMP_MASK_MGID,
    MEMBER_BY_PORT_GID = UMAD_SA_MCM_COMP_MASK_PORT_GID,
    MEMBER_BY_QKEY = UMAD_SA_MCM_COMP_MASK_QKEY,
    MEMBER_BY_MLID = UMAD_SA_MCM_COMP_MASK_MLID,
    MEMBER_BY_TRAFFIC_CLASS = UMAD_SA_MCM_COMP_MASK_TCLASS,
    MEMBER_BY_PKEY = UMAD_SA_MCM_COMP_MASK_PKEY,
    MEMBER_BY_SL = UMAD_SA_MCM_COMP_MASK_SL,
    MEMBER_BY_FLOW_LABEL = UMAD_SA_MCM_COMP_MASK_FLOW_LABEL,
    MEMBER_BY_HOP_LIMIT = UMAD_SA_MCM_COMP_MASK_HOP_LIMIT,
    MEMBER_BY_SCOPE = UMAD_SA_MCM_COMP_MASK_SCOPE,
    MEMBER_BY_JOIN_STATE = UMAD_SA_MCM_COMP_MASK_JOIN_STATE,
    MEMBER_BY_PROXY = UMAD_SA_MCM_COMP_MASK_PROXY_JOIN,
};

/* The request's record, decoded. */
struct member_request {
    struct group_parameters group;
    const uint8_t *port_gid;
    uint8_t mtu, rate, life; /* constraints */
    uint8_t join_state;
    bool proxy;
};

struct member_request member_request_read(const struct request *request);

request_handler join_group, leave_group;
