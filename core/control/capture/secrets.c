#include "core/control/capture/secrets.h"

#include <string.h>
#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/wire/field.h"

enum {
    KEY_SIZE = 8,
    FIRST_VENDOR_ATTRIBUTE = 0xff00,
    FIRST_VIRTUAL_PORT_ATTRIBUTE = 0xffb0,
    LAST_VIRTUAL_PORT_ATTRIBUTE = 0xffb5,

    /* Offsets, as in rdma-core's libibmad/fields.c. */
    PORT_INFO_M_KEY = 0,
    SM_INFO_SM_KEY = 8,
    SM_INFO_TOKEN = 32, /* see core/ha/replication/greeting.c */
    TOKEN_SIZE = 16,
    RECORD_ID_SIZE = 4, /* the LID and port before the attribute in a record */
    SERVICE_RECORD_KEY = 32,
    SERVICE_KEY_SIZE = 16,
    NOTICE_TRAP_NUMBER = 4,
    NOTICE_BAD_M_KEY = 24,

    /* Congestion control has its key in the header, in one attribute, and in its Notice. */
    CC_KEY = 24,
    CC_DATA = 64,
    CC_ATTRIBUTE_KEY_INFO = 0x12,
};

static const struct place {
    bool is_record;
    uint16_t attribute;
    uint8_t offset, size;
} places[] = {
    {false, UMAD_SM_ATTR_PORT_INFO, PORT_INFO_M_KEY, KEY_SIZE},
    {false, UMAD_SM_ATTR_SM_INFO, SM_INFO_SM_KEY, KEY_SIZE},
    {false, UMAD_SM_ATTR_SM_INFO, SM_INFO_TOKEN, TOKEN_SIZE},
    {true, UMAD_SA_ATTR_PORT_INFO_REC, RECORD_ID_SIZE + PORT_INFO_M_KEY, KEY_SIZE},
    {true, UMAD_SA_ATTR_SM_INFO_REC, RECORD_ID_SIZE + SM_INFO_SM_KEY, KEY_SIZE},
    {true, UMAD_SA_ATTR_SERVICE_REC, SERVICE_RECORD_KEY, SERVICE_KEY_SIZE},
};

static void blank_from(struct mad *mad, size_t offset)
{
    memset(mad->bytes + offset, 0, MAD_SIZE - offset);
}

static bool is_unknown(uint16_t attribute)
{
    return attribute >= FIRST_VENDOR_ATTRIBUTE && attribute != UMAD_SM_ATTR_MLNX_EXT_PORT_INFO &&
           (attribute < FIRST_VIRTUAL_PORT_ATTRIBUTE || attribute > LAST_VIRTUAL_PORT_ATTRIBUTE);
}

/* `size` bytes of data hold one attribute, or with a `stride` as many records as fit. */
static void blank_data(uint8_t *data, size_t size, uint16_t attribute, bool is_record,
                       size_t stride)
{
    if (is_unknown(attribute))
        memset(data, 0, size);
    if (attribute == UMAD_ATTR_NOTICE && load16(data + NOTICE_TRAP_NUMBER) == UMAD_SM_BAD_MKEY_TRAP)
        memset(data + NOTICE_BAD_M_KEY, 0, KEY_SIZE);
    for (const struct place *place = places; place < places + ARRAY_SIZE(places); place++) {
        if (place->is_record != is_record || place->attribute != attribute)
            continue;
        for (size_t at = place->offset; at < size; at += stride ? stride : size)
            memset(data + at, 0, MIN(place->size, size - at));
    }
}

void mad_blank_secrets(struct mad *mad)
{
    uint16_t attribute = be16toh(mad->header.attr_id);
    switch (mad->header.mgmt_class) {
    case UMAD_CLASS_SUBN_DIRECTED_ROUTE:
    case UMAD_CLASS_SUBN_LID_ROUTED:
        mad->smp.mkey = 0;
        blank_data(mad->smp.data, sizeof mad->smp.data, attribute, false, 0);
        break;
    case UMAD_CLASS_SUBN_ADM:
        memset(mad->sa.sm_key, 0, sizeof mad->sa.sm_key);
        blank_data(mad->sa.data, sizeof mad->sa.data, attribute, true,
                   be16toh(mad->sa.attr_offset) * sizeof(uint64_t));
        break;
    case UMAD_CLASS_CONG_MGMT:
        memset(mad->bytes + CC_KEY, 0, CC_DATA - CC_KEY);
        if (attribute == CC_ATTRIBUTE_KEY_INFO)
            memset(mad->bytes + CC_DATA, 0, KEY_SIZE);
        if (attribute == UMAD_ATTR_NOTICE)
            blank_from(mad, CC_DATA);
        break;
    case UMAD_CLASS_PERF_MGMT:
        break;
    default:
        blank_from(mad, sizeof mad->header);
    }
}
