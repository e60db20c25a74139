/* The last refused join of each port, kept for an administrator who asks why. */
#pragma once

#include "sa/inspect.h"
#include "sa/registry/registry.h"

struct refusals {
    struct registry registry; /* one entry for each port */
};

/* Each of these takes the lock itself. */

/* False if the port is known to be without IPoIB already. */
bool refusals_note(struct refusals *refusals, uint64_t port_guid, const uint8_t *mgid,
                   const char *reason);
/* Forgets a refusal that this join has overcome. */
void refusals_note_join(struct refusals *refusals, uint64_t port_guid, const uint8_t *mgid);
void refusals_drop_port(struct refusals *refusals, uint64_t port_guid);
void refusals_clear(struct refusals *refusals);

bool refusals_find(const struct refusals *refusals, uint64_t port_guid, struct sa_refusal *refusal);
sa_refusal_list refusals_of_ipoib(const struct refusals *refusals);
