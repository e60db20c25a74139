/* InformInfoRecord: the subscriptions in force. */
#include "sa/records/records.h"

enum { BY_SUBSCRIBER = BIT(0) };

static void offer(struct request *request, const struct subscription *subscription)
{
    const struct subscriber *subscriber = &subscription->subscriber;
    const struct port *port =
        map_port(request->map, map_find_port(request->map, subscriber->port_guid));
    if (!request->sees_all && !(port && request_sees(request, port)))
        return;
    uint8_t record[INFORM_RECORD_SIZE] = {0};
    gid_store(record, request->options->subnet_prefix, subscriber->port_guid);
    store16(record + INFORM_RECORD_ENUM, subscription->number);
    uint8_t *inform = memcpy(record + INFORM_RECORD_INFO, subscriber->inform, INFORM_SIZE);
    uint32_t qp = request->trusted ? subscriber->address.qp : 0;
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
                          registry_of_port(registry, gid_guid(request->record)))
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
