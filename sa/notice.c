#include "sa/notice.h"

#include "core/policy/policy.h"
#include "sa/access.h"

enum { ANY_TYPE = 0xffff, ANY_PRODUCER = 0xffffff };

static bool issuer_fits(const uint8_t *inform, const struct notice *notice)
{
    if (!gid_is_zero(inform + INFORM_GID))
        return gid_guid(inform + INFORM_GID) == gid_guid(notice->wire + NOTICE_ISSUER_GID);
    unsigned first = load16(inform + INFORM_FIRST_LID), last = load16(inform + INFORM_LAST_LID);
    unsigned lid = notice->issuer_lid, lid_count = 1U << notice->issuer_lmc;
    return first == PERMISSIVE_LID || (first < lid + lid_count && lid <= (last ? last : first));
}

static bool fits(unsigned wanted, unsigned any, unsigned actual)
{
    return wanted == any || wanted == actual;
}

bool notice_is_wanted(const struct notice *notice, const struct subscriber *subscriber)
{
    const uint8_t *inform = subscriber->inform, *wire = notice->wire;
    return fits(load16(inform + INFORM_TRAP), ANY_TRAP, load16(wire + NOTICE_TRAP)) &&
           !inform[INFORM_IS_GENERIC] == !(wire[0] & NOTICE_IS_GENERIC) &&
           fits(load16(inform + INFORM_TYPE), ANY_TYPE, wire[0] & ~NOTICE_IS_GENERIC) &&
           fits(load32(inform + INFORM_PRODUCER) & ANY_PRODUCER, ANY_PRODUCER,
                load32(wire) & ANY_PRODUCER) &&
           issuer_fits(inform, notice);
}

bool notice_is_allowed(const struct notice *notice, const struct subscriber *subscriber,
                       const struct map *map, const struct endpoint *endpoint)
{
    /* An inherited subscription may have been trusted for a key that everyone knows. */
    if (notice->shows_a_key &&
        !(subscriber->trusted && sa_key_is_secret(map->policy->options.sa_key)))
        return false;
    if (!notice->subject_guid)
        return endpoint_partition_key(endpoint, notice->group_pkey);
    return endpoint->holder == notice->subject_guid ||
           endpoint_sees_holder(endpoint, notice->subject_pkeys);
}
