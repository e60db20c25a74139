/* weftctl partition create, delete, add, remove and reset. Each may be repeated. */
#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/commands/partition/actions.h"
#include "core/control/output.h"
#include "core/policy/partition_edits.h"

static json_t *describe(const struct partition_change *change, const char *name, uint16_t pkey,
                        bool has_changed)
{
    return change_fields(change, json_pack("{so so? sb}", "name", json_text("%s", name), "pkey",
                                           pkey ? json_pkey(pkey) : NULL, "changed", has_changed));
}

/* From the top, since the partition file's own choices go up from 1. */
static int choose_key(struct partition_change *change, struct partition_design *design)
{
    const struct policy *policy = change->map->policy;
    const struct partition *owner = policy_find_partition(policy, design->pkey);
    if (owner)
        return error_set(change->error, EEXIST, "P_Key 0x%04x belongs to '%s'", owner->pkey,
                         owner->name);
    for (uint16_t pkey = DEFAULT_PKEY; pkey && !design->pkey; pkey--)
        if (!policy_find_partition(policy, pkey))
            design->pkey = pkey;
    return design->pkey ? 0 : error_set(change->error, EXFULL, "no P_Key is left");
}

int partition_create(struct partition_change *change)
{
    const struct request *request = change->request;
    struct partition_design design = {
        .name = request_argument(request, 1),
        .ipoib = request_option(request, "ipoib"),
        .indx0 = request_option(request, "indx0"),
        .mtu = request_option(request, "mtu"),
        .rate = request_option(request, "rate"),
        .sl = request_option(request, "sl"),
    };
    const struct partition *old;
    if (design_check(change, &design, request_argument(request, 2)))
        return EINVAL;
    find_partition(change->map->policy, design.name, &old, NULL);
    if (old && !design_matches(&design, old))
        return error_set(change->error, EEXIST, "there is a partition '%s' already, %s", old->name,
                         old->made_by_edit ? "with another P_Key or other flags"
                                           : "which weftctl did not create");
    if (old)
        return reply_fields(change->request, describe(change, old->name, old->pkey, false),
                            "Partition %s (0x%04x) is there already.", old->name, old->pkey);
    int code = choose_key(change, &design);
    if (code)
        return code;
    change_create(change, &design);
    code = change_commit(change);
    return code ? code
                : reply_fields(change->request, describe(change, design.name, design.pkey, true),
                               "Partition %s (0x%04x) is created.", design.name, design.pkey);
}

int partition_delete(struct partition_change *change)
{
    const struct policy *policy = change->map->policy;
    const char *word = request_argument(change->request, 1);
    const struct partition *partition;
    int code = find_partition(policy, word, &partition, change->error);
    if (code == ENOENT)
        return reply_fields(change->request, describe(change, word, 0, false),
                            "There is no partition '%s', so nothing is deleted.", word);
    if (code)
        return code;
    if (!partition->made_by_edit)
        return error_set(change->error, EPERM, "'%s' %s", partition->name,
                         policy_has_partition_file(policy)
                             ? "comes from the partition file; remove it there"
                             : "was not created by weftctl; write a partition file without it");
    change_delete(change, partition);
    code = change_commit(change);
    return code ? code
                : reply_fields(
                      change->request, describe(change, partition->name, partition->pkey, true),
                      "Partition %s (0x%04x) is deleted.", partition->name, partition->pkey);
}

/* An absent member is revoked by the GUID that it was given under, even if a node now has that. */
static int find_members(struct partition_change *change, const char *word, struct grant member)
{
    if (member.membership || !text_guid(word, &member.guid) || !text_starts_with(word, "0x") ||
        !partitions_named_membership(change->map->policy->partitions, member.guid, member.pkey))
        return change_find_members(change, word, member, &change->members);
    VECTOR_PUSH(&change->members, member);
    return 0;
}

static int reply_with_members(struct partition_change *change, const struct partition *partition)
{
    const struct map *map = change->map;
    struct wanted_pkeys scratch = {0};
    json_t *members = json_array();
    unsigned absent = 0, changed = 0;
    VECTOR_FOR_EACH(member, &change->members) {
        struct endpoint endpoint = map_find_endpoint(map, member->guid);
        enum membership before =
            endpoint.guid
                ? wanted_membership(map, &endpoint, member->pkey, &scratch)
                : partitions_named_membership(map->policy->partitions, member->guid, member->pkey);
        absent += !endpoint.guid;
        changed += before != member->membership;
        json_array_append_new(members,
                              json_pack("{so ss ss sb}", "port_guid", json_guid(member->guid),
                                        "membership", membership_names[member->membership], "was",
                                        membership_names[before], "absent", !endpoint.guid));
    }
    VECTOR_FREE(&scratch.keys);
    json_t *fields = describe(change, partition->name, partition->pkey, changed);
    json_object_set_new(fields, "members", members);
    char note[96] = "";
    if (absent)
        snprintf(note, sizeof note,
                 " Ports that are not in the subnet, and will follow on joining: %u.", absent);
    return reply_fields(change->request, fields, "Partition %s (0x%04x) is programmed%s.%s",
                        partition->name, partition->pkey, changed ? "" : ", as it was", note);
}

static int set_members(struct partition_change *change, enum membership membership)
{
    const struct partition *partition;
    int code = find_partition(change->map->policy, request_argument(change->request, 1), &partition,
                              change->error);
    if (code)
        return code;
    if (!membership && partition->pkey == DEFAULT_PKEY)
        return error_set(change->error, EPERM,
                         "every port needs the default partition to reach the SA; add it with "
                         "--limited instead");
    const char *word;
    for (size_t i = 2; (word = request_argument(change->request, i)); i++) {
        struct grant member = {.pkey = partition->pkey, .membership = membership};
        code = find_members(change, word, member);
        if (code)
            return code;
    }
    VECTOR_FOR_EACH(member, &change->members)
        change_set_member(change, partition->name, member);
    code = change_commit(change);
    return code ? code : reply_with_members(change, partition);
}

int partition_add(struct partition_change *change)
{
    bool full = request_option(change->request, "full"),
         limited = request_option(change->request, "limited");
    if (full && limited && !change->map->policy->options.allow_both_pkeys)
        return error_set(change->error, EINVAL,
                         "--full with --limited needs the option allow_both_pkeys");
    return set_members(change, !full ? MEMBER_LIMITED : limited ? MEMBER_BOTH : MEMBER_FULL);
}

int partition_remove(struct partition_change *change)
{
    return set_members(change, MEMBER_NONE);
}

int partition_reset(struct partition_change *change)
{
    size_t count = edits_count(policy_edits(change->map->policy));
    if (count && !request_option(change->request, "force"))
        return error_set(change->error, ENOTEMPTY,
                         "this would undo %zu change%s made with weftctl partition; add --force to "
                         "do so",
                         count, count == 1 ? "" : "s");
    if (count)
        change_undo_all(change);
    int code = change_commit(change);
    return code ? code
                : reply_fields(change->request,
                               change_fields(change, json_pack("{sb sI}", "changed", count > 0,
                                                               "undone", (json_int_t)count)),
                               "Every change made with weftctl partition is undone.");
}
