/* A notice that waits to be reported, and who is to get it. */
#pragma once

#include "core/map/endpoint.h"
#include "sa/registry/subscriptions.h"

struct notice {
    uint8_t wire[NOTICE_SIZE];
    /* The port that it is about, with the P_Keys that it had then: a shared block. */
    uint64_t subject_guid;
    const uint16_t *subject_pkeys;
    uint16_t group_pkey; /* in place of those, for a notice about a group */
    uint16_t issuer_lid;
    uint8_t issuer_lmc;
    bool shows_a_key;
};

/* Whether the subscription names it. */
bool notice_is_wanted(const struct notice *notice, const struct subscriber *subscriber);
/* Whether the partitions of the subscriber, whose endpoint this is, and its trust let it know. */
bool notice_is_allowed(const struct notice *notice, const struct subscriber *subscriber,
                       const struct map *map, const struct endpoint *endpoint);
