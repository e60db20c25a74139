/*
 * ServiceRecords, filed under the GUID of their GID; those of multicast GIDs are all under 0. An
 * entry never changes. Functions that take a const registry are for readers too; the rest need
 * its lock.
 */
#pragma once

#include "sa/registry/registry.h"
#include "sa/wire.h"

struct service {
    uint8_t record[SERVICE_SIZE];
    uint64_t registrar; /* the GUID of the port that it was registered for; 0 if it is inherited */
    int64_t expires;    /* or NEVER */
    struct cds_list_head link;
};

struct services {
    struct registry registry;
};

/* The GUID under which the services of a GID are filed. */
static inline uint64_t service_owner(const uint8_t *gid)
{
    return gid_is_multicast(gid) ? 0 : gid_guid(gid);
}

/* The service with the same ID, GID and partition as the record, or NULL. */
struct service *services_find(const struct services *services, const uint8_t *record);
/* Adds or replaces a service, and starts its lease. NULL if its port has too many. */
const struct service *services_put(struct services *services, const uint8_t *record,
                                   uint64_t registrar);
void services_remove(struct services *services, struct service *service);
/* Removes those whose lease has ended by `now`, and returns when the next one ends. */
int64_t services_expire(struct services *services, int64_t now);

/* Copies the record, with what is left of its lease in whole seconds. */
void service_read(const struct service *service, int64_t now, uint8_t *record);
