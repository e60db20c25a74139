#include "sa/access.h"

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

bool ports_see_each_other(const struct port *a, const struct port *b)
{
    if (a == b)
        return true;
    for (size_t i = 0, count = port_pkey_count(a); i < count; i++)
        if (a->pkeys[i] & PKEY_BASE && pkeys_match(a->pkeys[i], port_partition_key(b, a->pkeys[i])))
            return true;
    return false;
}
