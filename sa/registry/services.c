#include "sa/registry/services.h"

#include <sys/param.h>

#include "core/base/alloc.h"
#include "core/base/clock.h"
#include "sa/limits.h"

struct service *services_find(const struct services *services, const uint8_t *record)
{
    uint64_t owner = service_owner(record + SERVICE_GID);
    RCU_LIST_FOR_EACH(struct service, service, registry_of_port(&services->registry, owner), link)
        if (!memcmp(service->record, record, SERVICE_PKEY) &&
            !((load16(service->record + SERVICE_PKEY) ^ load16(record + SERVICE_PKEY)) & PKEY_BASE))
            return service;
    return NULL;
}

static bool has_room(const struct services *services, uint64_t owner, uint64_t registrar)
{
    unsigned registered = 0;
    if (!owner && registrar)
        RCU_LIST_FOR_EACH(const struct service, service, registry_of_port(&services->registry, 0),
                          link)
            registered += service->registrar == registrar;
    return registered < MAX_PORT_MULTICAST_SERVICES &&
           registry_port_count(&services->registry, owner) < MAX_PORT_SERVICES;
}

const struct service *services_put(struct services *services, const uint8_t *record,
                                   uint64_t registrar)
{
    uint64_t owner = service_owner(record + SERVICE_GID);
    struct service *old = services_find(services, record);
    if (!old && !has_room(services, owner, registrar))
        return NULL;
    struct service *service = NEW(struct service);
    uint32_t lease = load32(record + SERVICE_LEASE);
    memcpy(service->record, record, SERVICE_SIZE);
    service->registrar = registrar;
    service->expires = lease == ENDLESS_LEASE ? NEVER : clock_now() + lease * SECOND;
    if (!old) {
        registry_add(&services->registry, owner, &service->link);
        return service;
    }
    rcu_list_replace(&old->link, &service->link);
    rcu_retire(old, free);
    services->registry.changes++;
    return service;
}

void services_remove(struct services *services, struct service *service)
{
    registry_remove(&services->registry, service_owner(service->record + SERVICE_GID),
                    &service->link);
    rcu_retire(service, free);
}

int64_t services_expire(struct services *services, int64_t now)
{
    int64_t next = NEVER;
    REGISTRY_FOR_EACH(struct service, service, &services->registry) {
        if (service->expires <= now)
            services_remove(services, service);
        else
            next = MIN(next, service->expires);
    }
    return next;
}

void service_read(const struct service *service, int64_t now, uint8_t *record)
{
    memcpy(record, service->record, SERVICE_SIZE);
    if (service->expires != NEVER)
        store32(record + SERVICE_LEASE, howmany(MAX(service->expires - now, 0), SECOND));
}
