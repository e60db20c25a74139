/*
 * SMInfoRecord: each SM that the sweeper knows. The key is shown to nobody. Verified standbys see
 * each other's records whatever their partitions, since they must know which is next in line.
 */
#include "sa/records/records.h"

static bool is_verified_standby(const struct sa_known_sm *sm)
{
    return sm->is_verified && sm->state == SM_STANDBY;
}

static void offer(struct request *request, const struct sa_known_sm *sm, bool to_standby)
{
    struct port_ref ref = map_find_port(request->map, sm->port_guid);
    bool is_fellow = to_standby && is_verified_standby(sm) && !request_has(request, BY_LID);
    if (is_fellow ? !ref.node : !request_selects(request, ref))
        return;
    uint8_t record[SM_RECORD_SIZE] = {[SM_RECORD_PRIORITY_AND_STATE] =
                                          sm->priority << 4 | sm->state};
    store16(record, map_port(request->map, ref)->lid);
    store64(record + SM_RECORD_GUID, sm->port_guid);
    store32(record + SM_RECORD_ACTIVITY, sm->activity);
    answer_offer(request, record);
}

static enum sa_status query(struct request *request)
{
    rcu_enter();
    const struct sa_known_sm *sms = rcu_load(&request->sa->known_sms);
    size_t count = shared_size(sms) / sizeof *sms;
    bool to_standby = false;
    for (size_t i = 0; i < count; i++)
        to_standby |= sms[i].port_guid == request->requester.holder && is_verified_standby(&sms[i]);
    for (size_t i = 0; i < count; i++)
        offer(request, &sms[i], to_standby);
    rcu_leave();
    return SA_OK;
}

const struct record_type sm_info_record = {
    .name = "SMInfoRecord",
    .attribute = UMAD_SA_ATTR_SM_INFO_REC,
    .size = SM_RECORD_SIZE,
    .widths = {16, 16, 64, 64, 32, 4, 4},
    .unmatched = BY_LID | BIT(1),
    .query = query,
};
