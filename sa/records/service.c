/* ServiceRecord: registers, finds and deletes services. */
#include "core/base/clock.h"
#include "sa/records/records.h"

enum { BY_ID = BIT(0), BY_GID = BIT(1), BY_PKEY = BIT(2), BY_LEASE = BIT(4), BY_NAME = BIT(6) };

static void hide_key(const struct request *request, uint8_t *record)
{
    if (!request->gave_key)
        memset(record + SERVICE_KEY, 0, SERVICE_NAME - SERVICE_KEY);
}

/* The port of its GID; for a multicast GID, the one that registered it if that is known. */
static struct endpoint owner_of(const struct request *request, const struct service *service)
{
    uint64_t guid = service_owner(service->record + SERVICE_GID);
    return sa_find_endpoint(request->sa, request->map, guid ? guid : service->registrar);
}

static bool may_change(const struct request *request, const struct service *service)
{
    struct endpoint owner = owner_of(request, service);
    return !owner.guid || request_speaks_for(request, &owner);
}

static bool may_see(const struct request *request, const struct service *service)
{
    if (!request_sees_partition(request, load16(service->record + SERVICE_PKEY)))
        return false;
    if (request->trusted || gid_is_multicast(service->record + SERVICE_GID))
        return true;
    struct endpoint owner = owner_of(request, service);
    return request_sees(request, &owner);
}

static bool matches(const struct request *request, const struct service *service, int64_t now)
{
    const uint8_t *held = service->record, *wanted = request->record;
    uint16_t pkey = load16(held + SERVICE_PKEY);
    return service->expires > now && match_record(request, held) && may_see(request, service) &&
           (!request_has(request, BY_PKEY) ||
            !((pkey ^ load16(wanted + SERVICE_PKEY)) & PKEY_BASE)) &&
           (!request_has(request, BY_NAME) ||
            !strncmp((const char *)held + SERVICE_NAME, (const char *)wanted + SERVICE_NAME,
                     SERVICE_DATA - SERVICE_NAME));
}

/* Adds each service that matches, and returns the last. */
static struct service *add_matches(struct request *request, const struct cds_list_head *list)
{
    struct service *last = NULL;
    int64_t now = clock_now();
    RCU_LIST_FOR_EACH(struct service, service, list, link) {
        answer_count_work(request);
        if (!answer_wants_more(request) || !matches(request, service, now))
            continue;
        uint8_t *record = answer_add(request);
        service_read(service, now, record);
        hide_key(request, record);
        last = service;
    }
    return last;
}

static struct service *search(struct request *request)
{
    const struct registry *registry = &request->sa->services.registry;
    if (request_has(request, BY_GID))
        return add_matches(
            request, registry_of_port(registry, service_owner(request->record + SERVICE_GID)));
    struct service *last = NULL, *found;
    RCU_TABLE_FOR_EACH(const struct port_entries, port, &registry->by_port)
        if ((found = add_matches(request, &port->list)))
            last = found;
    return last;
}

static enum sa_status query(struct request *request)
{
    rcu_enter();
    search(request);
    rcu_leave();
    return SA_OK;
}

static enum sa_status set(struct request *request)
{
    struct sa *sa = request->sa;
    if (!request_has(request, BY_ID | BY_GID))
        return SA_INVALID;
    uint8_t *record = memcpy(answer_add(request), request->record, SERVICE_SIZE);
    if (!request_has(request, BY_PKEY))
        store16(record + SERVICE_PKEY, DEFAULT_PKEY | PKEY_FULL);
    if (!request_has(request, BY_LEASE))
        store32(record + SERVICE_LEASE, ENDLESS_LEASE);

    uint16_t pkey = load16(record + SERVICE_PKEY);
    struct endpoint owner = request->requester;
    if (!gid_is_multicast(record + SERVICE_GID))
        owner = sa_find_endpoint(sa, request->map, gid_guid(record + SERVICE_GID));
    if (!endpoint_partition_key(&owner, pkey) || !request_sees_partition(request, pkey) ||
        !(request->trusted || request_sees(request, &owner))) {
        request_hold_if_early(request);
        return SA_INVALID;
    }

    registry_lock(&sa->services.registry);
    const struct service *old = services_find(&sa->services, record), *service = NULL;
    bool is_allowed = request_speaks_for(request, &owner) && (!old || may_change(request, old));
    if (is_allowed && request_port_is_current(request, owner.holder))
        service = services_put(&sa->services, record, owner.holder);
    int64_t expires = service ? service->expires : NEVER;
    registry_unlock(&sa->services.registry);
    if (expires != NEVER)
        timer_fire_by(sa->lease_timer, expires);
    hide_key(request, record);
    return service ? SA_OK : is_allowed ? SA_NO_RESOURCES : SA_DENIED;
}

static enum sa_status remove_one(struct request *request)
{
    struct services *services = &request->sa->services;
    registry_lock(&services->registry);
    struct service *service = search(request);
    enum sa_status status = !service                        ? SA_NO_RECORDS
                            : request->count > 1            ? SA_TOO_MANY_RECORDS
                            : !may_change(request, service) ? SA_DENIED
                                                            : SA_OK;
    if (!status)
        services_remove(services, service);
    registry_unlock(&services->registry);
    return status;
}

const struct record_type service_record = {
    .name = "ServiceRecord",
    .attribute = UMAD_SA_ATTR_SERVICE_REC,
    .size = SERVICE_SIZE,
    /* clang-format off */
    .widths = {64, 128, 16, 16, 32, 128, 512,
               8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8, 8,
               16, 16, 16, 16, 16, 16, 16, 16, 32, 32, 32, 32, 64, 64},
    /* clang-format on */
    .unmatched = BY_PKEY | BIT(3) | BY_NAME,
    .query = query,
    .set = set,
    .remove = remove_one,
};
