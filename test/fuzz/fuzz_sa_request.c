/*
 * Any run of SA requests gets well-formed answers, and one that is refused changes nothing.
 * Each request is a few bytes that choose its kind, and then its record.
 */
#include <assert.h>
#include <sys/param.h>

#include "sa/keep/snapshot.h"
#include "test/support/fuzz.h"
#include "test/support/served.h"

enum { HOSTS = 8, CHOICES = 12, RECORD_SIZE = 64, STEP_SIZE = CHOICES + RECORD_SIZE };

static const uint16_t attributes[] = {0x01, 0x03, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17,
                                      0x18, 0x20, 0x30, 0x30, 0x31, 0x31, 0x33, 0x35,
                                      0x35, 0x36, 0x38, 0x38, 0x38, 0x3a, 0xf3, 0x39};
static const uint8_t methods[] = {0x01, 0x02, 0x02, 0x02, 0x12, 0x12, 0x14, 0x15};

/* Chance alone would seldom name a port or a group that exists. */
static void make_plausible(const struct served *served, struct mad *mad, unsigned host,
                           uint8_t choice)
{
    uint8_t *record = mad->sa.data;
    uint64_t mask = be64toh(mad->sa.comp_mask);
    switch (be16toh(mad->header.attr_id)) {
    case UMAD_SA_ATTR_MCMEMBER_REC: {
        struct umad_sa_mcmember_record member = served_member(served, host, choice % 4, 0);
        memcpy(record, &member, 2 * GID_SIZE);
        store16(record + offsetof(struct umad_sa_mcmember_record, pkey), 0xffff);
        mask = choice & 4 ? mask | CREATE_MASK : LEAVE_MASK;
        break;
    }
    case UMAD_SA_ATTR_SERVICE_REC:
        served_gid(served, host, record + SERVICE_GID);
        mask = (mask & 0xfb) | 3;
        break;
    case UMAD_SA_ATTR_PATH_REC:
        served_gid(served, host, record + PATH_SGID);
        served_gid(served, choice % HOSTS, record + PATH_DGID);
        mask &= ~(uint64_t)(PATH_BY_SLID | PATH_BY_DLID | PATH_BY_PKEY);
        break;
    case UMAD_SA_ATTR_MULTI_PATH_REC:
        record[15] = record[16] = 1 + choice % 5;
        for (unsigned i = 0; i < 10; i++)
            served_gid(served, i % HOSTS, record + 24 + i * GID_SIZE);
        break;
    case UMAD_ATTR_INFORM_INFO:
        memset(record, 0, GID_SIZE);
        record[INFORM_SUBSCRIBE] &= 1;
        break;
    default:
        store16(record, choice % 32);
        record[2] %= 4;
        mask = (mask & 0xff0) | (choice >> 5 & 3);
    }
    mad->sa.comp_mask = htobe64(mask);
}

static void try_request(struct served *served, const uint8_t *step)
{
    served->key = step[2] >> 7;
    uint8_t method = step[1] < 0xf0 ? methods[step[1] % ARRAY_SIZE(methods)] : step[3];
    struct mad mad = served_request(served, step[2] % HOSTS, method,
                                    attributes[step[0] % ARRAY_SIZE(attributes)], load64(step + 4),
                                    step + CHOICES, RECORD_SIZE);
    if (step[2] & 0x60)
        make_plausible(served, &mad, (step[2] + (step[3] == 0xff)) % HOSTS, step[3]);
    else if (step[2] & 0x10)
        mad.length = MAX(step[3], sizeof mad.header);

    uint64_t before = sa_changes(served->sa);
    int status = served_handle(served, &mad);
    if (status)
        assert(sa_changes(served->sa) == before);
    if (status == NO_ANSWER)
        return;
    const struct umad_sa_packet *answer = served->answer;
    assert(answer->mad_hdr.method & UMAD_METHOD_RESP_MASK && !load64(answer->sm_key));
    assert(answer->comp_mask == mad.sa.comp_mask);
    if (answer->rmpp_hdr.rmpp_rtime_flags)
        assert(!status &&
               served->length == SA_HEADER_SIZE + served->count * be16toh(answer->attr_offset) * 8);
    else
        assert(served->length == MAD_SIZE && served->count == !status);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct served *served;
    if (!served)
        served = served_new("fattree:4,2", NULL, (const char *[]){"-l", "1", NULL});
    for (; size >= STEP_SIZE; data += STEP_SIZE, size -= STEP_SIZE)
        try_request(served, data);

    /* Each input starts from empty registries. */
    sa_stop_serving(served->sa);
    shared_unref(served->sa->last_served);
    served->sa->last_served = NULL;
    sa_start_serving(served->sa);
    served->reports.count = 0;
    return 0;
}
