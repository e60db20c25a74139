/* ClassPortInfo: what this SA can do. */
#include "sa/records/records.h"

enum {
    CAPABILITY2_SEND_ONLY_FULL_MEMBER = 1 << 12,
    CAPABILITY2_WIDTH_2X = 1 << 13,
    CAPABILITY2_HDR = 1 << 15,
    CAPABILITY2_NDR = 1 << 17,
    RESPONSE_TIME = 16, /* 268 ms */
};

static enum sa_status query(struct request *request)
{
    const struct options *options = request->options;
    uint16_t capabilities = UMAD_SA_CAP_MASK_IS_MULTIPATH_SUP |
                            UMAD_SA_CAP_MASK_IS_PORTINFO_CAP_MASK_MATCH_SUP |
                            (options->disable_multicast ? 0 : UMAD_SA_CAP_MASK_IS_UD_MCAST_SUP);
    uint32_t capabilities2 =
        UMAD_SA_CAP_MASK2_IS_ADDITIONAL_GUID_SUP | UMAD_SA_CAP_MASK2_IS_FULL_PORTINFO_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_EXT_SPEEDS_SUP | UMAD_SA_CAP_MASK2_IS_MCAST_SERVICE_REC_SUP |
        UMAD_SA_CAP_MASK2_IS_PORT_INFO_CAPMASK2_MATCH_SUP | CAPABILITY2_SEND_ONLY_FULL_MEMBER |
        CAPABILITY2_WIDTH_2X | CAPABILITY2_HDR | CAPABILITY2_NDR |
        (options->use_mfttop ? UMAD_SA_CAP_MASK2_IS_MCAST_TOP_SUP : 0) |
        (options->qos ? UMAD_SA_CAP_MASK2_IS_QOS_SUP : 0);
    struct umad_class_port_info info = {
        .base_ver = UMAD_BASE_VERSION,
        .class_ver = UMAD_SA_CLASS_VERSION,
        .cap_mask = htobe16(capabilities),
        .cap_mask2_resp_time = htobe32(capabilities2 << 5 | RESPONSE_TIME),
        .redir_qp = htobe32(1),
        .redir_qkey = htobe32(UMAD_QKEY),
        .trap_qkey = htobe32(UMAD_QKEY),
    };
    answer_offer(request, &info);
    return SA_OK;
}

const struct record_type class_port_info = {
    .name = "ClassPortInfo",
    .attribute = UMAD_ATTR_CLASS_PORT_INFO,
    .size = sizeof(struct umad_class_port_info),
    .single = true,
    .query = query,
};
