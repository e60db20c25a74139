#include "sa/access.h"

#include <byteswap.h>

uint16_t port_partition_key(const struct port *port, uint16_t pkey)
{
    int index = port_pkey_index(port, pkey);
    return index < 0 ? 0 : port->pkeys[index];
}

bool ports_share_partition(const struct port *a, const struct port *b, uint16_t pkey)
{
    uint16_t key = port_partition_key(a, pkey);
    return key && (a == b || pkeys_match(key, port_partition_key(b, pkey)));
}

bool port_sees_holder(const struct port *port, const uint16_t *pkeys)
{
    for (size_t i = 0, count = shared_size(pkeys) / sizeof *pkeys; i < count; i++)
        if (pkeys[i] & PKEY_BASE && pkeys_match(pkeys[i], port_partition_key(port, pkeys[i])))
            return true;
    return false;
}

bool ports_see_each_other(const struct port *a, const struct port *b)
{
    return a == b || port_sees_holder(b, a->pkeys);
}

bool sa_key_is_secret(uint64_t sa_key)
{
    return sa_key > 1 && bswap_64(sa_key) != 1;
}
