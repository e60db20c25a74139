/* InformInfoRecord: the subscriptions in force. */
#include "sa/records/records.h"

enum { BY_SUBSCRIBER = BIT(0) };

static bool sees_issuer(const struct request *request, const uint8_t *inform)
{
    if (gid_is_zero(inform + INFORM_GID))
        return !request_is_denied_lid(request, load16(inform + INFORM_FIRST_LID));
    struct endpoint issuer =
        sa_find_endpoint(request->sa, request->map, gid_guid(inform + INFORM_GID));
    return request_sees(request, &issuer);
}

static void offer(struct request *request, const struct subscription *subscription)
{
    const struct subscriber *subscriber = &subscription->subscriber;
    answer_count_work(request);
    if (!answer_wants_more(request))
        return;
    struct endpoint endpoint = map_find_endpoint(request->map, subscriber->port_guid);
    if (!request_sees(request, &endpoint) ||
        !(request_speaks_for(request, &endpoint) || sees_issuer(request, subscriber->inform)))
        return;
    uint8_t record[INFORM_RECORD_SIZE] = {0};
    gid_store(record, request->options->subnet_prefix, subscriber->port_guid);
    store16(record + INFORM_RECORD_ENUM, subscription->number);
    uint8_t *inform = memcpy(record + INFORM_RECORD_INFO, subscriber->inform, INFORM_SIZE);
    uint32_t qp = request->gave_key ? subscriber->address.qp : 0;
    store32(inform + INFORM_QPN, qp << 8 | inform[INFORM_QPN + 3]);
    answer_offer(request, record);
}

static enum sa_status query(struct request *request)
{
    const struct registry *registry = &request->sa->subscriptions.registry;
    rcu_enter();
    if (!request_has(request, BY_SUBSCRIBER)) {
        REGISTRY_FOR_EACH(const struct subscription, subscription, registry)
            offer(request, subscription);
    } else if (gid_is_local(request->map, request->record)) {
        RCU_LIST_FOR_EACH(const struct subscription, subscription,
                          registry_of_port(registry, gid_guid(request->record)), link)
            offer(request, subscription);
    }
    rcu_leave();
    return SA_OK;
}

const struct record_type inform_info_record = {
    .name = "InformInfoRecord",
    .attribute = UMAD_SA_ATTR_INFORM_INFO_REC,
    .size = INFORM_RECORD_SIZE,
    .widths = {128, 16, 48, 128, 16, 16, 16, 8, 8, 16, 16, 24, 3, 5, 8, 24},
    .unmatched = BY_SUBSCRIBER | BIT(2) | BIT(6) | BIT(12) | BIT(14),
    .query = query,
};
