/* Who may see whom: the partition rules, over the P_Key tables of endports. */
#pragma once

#include "core/map/map.h"

/* The port's key of that partition, as a full member if it is one; 0 if it has none. */
uint16_t port_partition_key(const struct port *port, uint16_t pkey);

/* Whether the two ports can talk within one partition. A port always can with itself. */
bool ports_share_partition(const struct port *a, const struct port *b, uint16_t pkey);

/* Whether they can talk within any partition. */
bool ports_see_each_other(const struct port *a, const struct port *b);
/* The same for a port of which only this shared block of P_Keys is left. */
bool port_sees_holder(const struct port *port, const uint16_t *pkeys);

/* False for the values that every SM has by default, in either byte order. */
bool sa_key_is_secret(uint64_t sa_key);
