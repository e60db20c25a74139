#include "sa/access.h"

#include <byteswap.h>

bool endpoints_share_partition(const struct endpoint *a, const struct endpoint *b, uint16_t pkey)
{
    uint16_t key = endpoint_partition_key(a, pkey);
    return key && (a->holder == b->holder || pkeys_match(key, endpoint_partition_key(b, pkey)));
}

bool endpoint_sees_holder(const struct endpoint *endpoint, const uint16_t *pkeys)
{
    for (size_t i = 0, count = shared_size(pkeys) / sizeof *pkeys; i < count; i++)
        if (pkeys[i] & PKEY_BASE &&
            pkeys_match(pkeys[i], endpoint_partition_key(endpoint, pkeys[i])))
            return true;
    return false;
}

bool endpoints_see_each_other(const struct endpoint *a, const struct endpoint *b)
{
    return a->holder == b->holder || endpoint_sees_holder(b, a->pkeys);
}

bool sa_key_is_secret(uint64_t sa_key)
{
    return sa_key > 1 && bswap_64(sa_key) != 1;
}
