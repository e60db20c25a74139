/* weftctl partition list. */
#include "core/control/commands/partition/actions.h"
#include "core/control/output.h"

static bool is_absent_member(const struct map *map, const struct grant *grant)
{
    return grant->membership && !map_find_endpoint(map, grant->guid).guid;
}

static json_t *describe_member(const struct map *map, uint64_t guid, enum membership membership,
                               const char *problem)
{
    struct endpoint member = map_find_endpoint(map, guid);
    return json_pack("{so so ss sb ss?}", "port", json_endpoint(map, &member), "port_guid",
                     json_guid(guid), "membership", membership_names[membership], "absent",
                     !member.guid, "problem", problem);
}

static int list_members(struct request *request, uint16_t pkey)
{
    static const struct heading columns[] = {{"port", "PORT"},
                                             {"port_guid", "PORT GUID"},
                                             {"membership", "MEMBERSHIP"},
                                             {"problem", "PROBLEM"},
                                             {0}};
    const struct map *map = request->map;
    struct listing *listing = listing_open(request, columns);
    struct wanted_pkeys scratch = {0};
    node_list nodes = nodes_by_name(map);
    VECTOR_FOR_EACH(node, &nodes) {
        FOR_EACH_ENDPOINT(endpoint, *node) {
            enum membership wanted = wanted_membership(map, &endpoint, pkey, &scratch);
            if (wanted)
                listing_add(listing,
                            describe_member(map, endpoint.guid, wanted,
                                            membership_shortfall(map, &endpoint, pkey, wanted)));
        }
    }
    VECTOR_FREE(&nodes);
    VECTOR_FREE(&scratch.keys);
    VECTOR_FOR_EACH(grant, &map->policy->partitions->grants[GRANT_TO_GUID])
        if (grant->pkey == pkey && is_absent_member(map, grant))
            listing_add(listing, describe_member(map, grant->guid, grant->membership,
                                                 "absent from the subnet"));
    return listing_close(listing, "It has no members.");
}

static const char *source_of(const struct policy *policy, const struct partition *partition)
{
    if (partition->made_by_edit)
        return "weftctl";
    return policy_has_found_partitions(policy) ? "fabric" : "file";
}

static int list_partitions(struct request *request)
{
    static const struct heading columns[] = {
        {"name", "NAME"},       {"pkey", "P_KEY"},    {"full", "FULL"},
        {"limited", "LIMITED"}, {"sl", "SL"},         {"groups", "GROUPS"},
        {"source", "SOURCE"},   {"absent", "ABSENT"}, {0}};
    const struct map *map = request->map;
    const struct policy *policy = map->policy;
    unsigned *members = NEW_ARRAY(unsigned, UINT16_MAX + 1);
    unsigned *absent = NEW_ARRAY(unsigned, PKEY_BASE + 1);
    struct wanted_pkeys wanted = {0};
    FOR_EACH_NODE(node, map) {
        FOR_EACH_ENDPOINT(endpoint, node) {
            policy_endpoint_pkeys(policy, map, &endpoint, &wanted);
            VECTOR_FOR_EACH(key, &wanted.keys)
                members[*key]++;
        }
    }
    VECTOR_FOR_EACH(grant, &policy->partitions->grants[GRANT_TO_GUID])
        absent[grant->pkey] += is_absent_member(map, grant);

    struct listing *listing = listing_open(request, columns);
    for (size_t i = 0; i < policy_partition_count(policy); i++) {
        const struct partition *partition = policy_partition(policy, i);
        uint16_t pkey = partition->pkey;
        listing_add(listing, json_pack("{ss so si si si si si ss}", "name", partition->name, "pkey",
                                       json_pkey(pkey), "full", members[pkey | PKEY_FULL],
                                       "limited", members[pkey], "absent", absent[pkey], "sl",
                                       partition->sl, "groups", (int)partition->groups.count,
                                       "source", source_of(policy, partition)));
    }
    VECTOR_FREE(&wanted.keys);
    free(absent);
    free(members);
    return listing_close(listing, "");
}

int partition_list(struct request *request, struct error *error)
{
    const char *word = request_argument(request, 1);
    if (!word)
        return list_partitions(request);
    const struct partition *partition;
    int code = find_partition(request->map->policy, word, &partition, error);
    return code ? code : list_members(request, partition->pkey);
}
