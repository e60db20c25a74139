/*
 * A host acts at the instant that it is given a P_Key, before the map that shows the key is
 * published. What fails for that reason is judged again, by the same rules, with the next map.
 */
#include "sa/request.h"

/* Whether the policy gives the requester a key that the map does not show yet. */
static bool awaits_key(const struct request *request)
{
    const struct map *map = request->map;
    struct wanted_pkeys wanted = {0};
    policy_endpoint_pkeys(map->policy, map, &request->requester, &wanted);
    bool lacks_one = false;
    VECTOR_FOR_EACH(key, &wanted.keys) {
        uint16_t held = endpoint_partition_key(&request->requester, *key);
        lacks_one |= !held || *key & ~held;
    }
    bool all_fit = wanted.keys.count <= endpoint_pkey_capacity(map, &request->requester);
    VECTOR_FREE(&wanted.keys);
    return lacks_one && all_fit;
}

bool request_hold_if_early(struct request *request)
{
    if (!request->abandoned && (request->awaits_policy || awaits_key(request)))
        request->abandoned = pipeline_hold(request->sa->pipeline);
    return request->abandoned;
}
