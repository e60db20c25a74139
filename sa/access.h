/* Who may see whom: the partition rules, over the P_Key tables of endpoints. */
#pragma once

#include "core/map/endpoint.h"

/* Whether the two can talk within one partition. An endpoint always can with itself. */
bool endpoints_share_partition(const struct endpoint *a, const struct endpoint *b, uint16_t pkey);

/* Whether they can talk within any partition. */
bool endpoints_see_each_other(const struct endpoint *a, const struct endpoint *b);
/* The same for one of which only this shared block of P_Keys is left. */
bool endpoint_sees_holder(const struct endpoint *endpoint, const uint16_t *pkeys);

/* False for the values that every SM has by default, in either byte order. */
bool sa_key_is_secret(uint64_t sa_key);
