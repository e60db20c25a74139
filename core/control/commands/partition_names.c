#include "core/control/commands/partition_names.h"

#include "core/control/output.h"
#include "core/policy/policy.h"

json_t *json_membership(const struct map *map, uint16_t pkey)
{
    const struct partition *partition =
        map->policy ? policy_find_partition(map->policy, pkey) : NULL;
    return json_text("%s (0x%04x, %s)", partition && *partition->name ? partition->name : "unnamed",
                     pkey & PKEY_BASE, pkey & PKEY_FULL ? "full" : "limited");
}

json_t *json_partitions(const struct map *map, const struct endpoint *endpoint)
{
    json_t *list = json_array();
    for (size_t index = 0; index < endpoint_pkey_count(endpoint); index++)
        if (endpoint->pkeys[index] & PKEY_BASE)
            json_array_append_new(list, json_membership(map, endpoint->pkeys[index]));
    return list;
}
