#include "test/support/fuzz_policy.h"

#include <assert.h>
#include <string.h>

#include "core/map/from_fabric.h"
#include "test/support/fuzz.h"

static void check_keys(const struct policy *policy, const struct map *map, struct port_ref port)
{
    struct wanted_pkeys wanted = {0};
    policy_wanted_pkeys(policy, map, port, &wanted);
    bool reaches_sa = false;
    VECTOR_FOR_EACH(key, &wanted.keys) {
        assert(policy_find_partition(policy, *key));
        reaches_sa |= (*key & PKEY_BASE) == DEFAULT_PKEY;
    }
    assert(reaches_sa);
    VECTOR_FREE(&wanted.keys);
}

static void ask_everything(const struct policy *policy)
{
    static const struct map *map;
    if (!map) {
        struct fabric *fabric = fabric_load("fattree:4,2", &(struct fabric_variation){0}, NULL);
        map = map_from_fabric(fabric, 0);
        fabric_free(fabric);
    }
    FOR_EACH_NODE(node, map) {
        struct port_ref port = port_ref(node->id, node_endport(node, 1));
        check_keys(policy, map, port);
        struct endpoint own = endpoint_at(map, map->local), other = endpoint_at(map, port);
        struct qos_query query = {&own, &other, true, true, true, 0x10000, node->id, 0xffff};
        const char *rule = NULL;
        const struct qos_level *level = policy_qos_level(policy, map, &query, &rule);
        assert(!policy->qos_policy || (level->sl < SL_COUNT && rule));
        const char *name = policy_node_name(policy, node->guid);
        assert(!name || strlen(name) <= DESCRIPTION_SIZE);
    }
    assert(policy_find_router(policy, map, 1).node == NO_NODE);
}

const struct policy *fuzz_policy(const char *flag, const uint8_t *data, size_t size)
{
    const char *path = fuzz_file(data, size);
    struct error error;
    const struct policy *policy =
        policy_from_flags((const char *[]){"-Q", flag, path, NULL}, &error);
    if (policy)
        ask_everything(policy);
    else
        assert(strstr(error.text, path));
    return policy;
}
