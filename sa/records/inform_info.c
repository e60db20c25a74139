/* InformInfo: subscribes to notices, or ends a subscription. */
#include <sys/param.h>

#include "sa/records/records.h"

static bool sees_issuers(const struct request *request)
{
    const struct map *map = request->map;
    const uint8_t *inform = request->record;
    if (!gid_is_zero(inform + INFORM_GID)) {
        struct endpoint issuer = sa_find_endpoint(request->sa, map, gid_guid(inform + INFORM_GID));
        return request_sees(request, &issuer);
    }
    unsigned first = load16(inform + INFORM_FIRST_LID), last = load16(inform + INFORM_LAST_LID);
    for (unsigned lid = first; lid <= MIN(last ? last : first, map->top_lid); lid++)
        if (request_is_denied_lid(request, lid))
            return false;
    return true;
}

static enum sa_status change(struct subscriptions *subscriptions,
                             const struct subscriber *subscriber)
{
    if (subscriber->inform[INFORM_SUBSCRIBE])
        return subscriptions_put(subscriptions, subscriber) ? SA_OK : SA_NO_RESOURCES;
    struct subscription *subscription = subscriptions_find(subscriptions, subscriber);
    if (!subscription)
        return SA_INVALID;
    subscriptions_remove(subscriptions, subscription);
    return SA_OK;
}

static enum sa_status set(struct request *request)
{
    const uint8_t *inform = request->record;
    if (inform[INFORM_SUBSCRIBE] > 1 || (inform[INFORM_SUBSCRIBE] && !sees_issuers(request)) ||
        (inform[INFORM_IS_GENERIC] && trap_shows_a_key(load16(inform + INFORM_TRAP)) &&
         !request->trusted))
        return SA_INVALID;
    struct subscriber subscriber = {.port_guid = request->requester.holder,
                                    .address = request->mad->address,
                                    .trusted = request->trusted};
    memcpy(subscriber.inform, inform, INFORM_SIZE);

    struct subscriptions *subscriptions = &request->sa->subscriptions;
    registry_lock(&subscriptions->registry);
    enum sa_status status = change(subscriptions, &subscriber);
    registry_unlock(&subscriptions->registry);
    memcpy(answer_add(request), inform, INFORM_SIZE);
    return status;
}

const struct record_type inform_info = {
    .name = "InformInfo",
    .attribute = UMAD_ATTR_INFORM_INFO,
    .size = INFORM_SIZE,
    .set = set,
};
