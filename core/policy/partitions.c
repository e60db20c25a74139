#include "core/policy/partitions.h"

#include <byteswap.h>
#include <string.h>

#include "core/base/text.h"

const char *const membership_names[] = {"none", "limited", "full", "both"};

static void release(void *block)
{
    struct partitions *partitions = block;
    VECTOR_FOR_EACH(partition, &partitions->list)
        VECTOR_FREE(&partition->groups);
    VECTOR_FREE(&partitions->list);
    for (unsigned grantee = 0; grantee < GRANTEE_COUNT; grantee++)
        VECTOR_FREE(&partitions->grants[grantee]);
    shared_unref(partitions->first_grants);
    shared_unref(partitions->keys_by_name);
    shared_unref(partitions->found);
    free(partitions->text);
    free(partitions->edits);
    free(partitions->displaced);
}

struct partitions *partitions_new(void)
{
    return shared_new(sizeof(struct partitions), release);
}

struct partition *partitions_define(struct partitions *partitions, uint16_t pkey, const char *name)
{
    if (!partitions->positions[pkey]) {
        struct partition partition = {.pkey = pkey};
        text_sanitize(partition.name, name, sizeof partition.name - 1);
        if (!guid_table_find(partitions->keys_by_name, text_hash(partition.name), NULL))
            guid_table_put(&partitions->keys_by_name, text_hash(partition.name), pkey);
        VECTOR_PUSH(&partitions->list, partition);
        partitions->positions[pkey] = partitions->list.count;
    }
    return &partitions->list.items[partitions->positions[pkey] - 1];
}

/*
 * By low byte, then high byte. OpenSM fills an empty table in this order, after index 0, so a host
 * that reboots finds its keys at the indices it is used to.
 */
static unsigned table_rank(uint16_t pkey)
{
    return bswap_16(pkey);
}

static uint64_t grant_order(const struct grant *grant)
{
    return (uint64_t)table_rank(grant->pkey) << 32 | grant->sequence;
}

static int compare_grants(const void *left, const void *right)
{
    const struct grant *a = left, *b = right;
    return a->guid != b->guid ? COMPARE(a->guid, b->guid) : COMPARE(grant_order(a), grant_order(b));
}

/* Sorts the list, and drops each grant that a later one overrides. */
static void settle(grant_list *grants)
{
    VECTOR_SORT(grants, compare_grants);
    size_t kept = 0;
    for (size_t i = 0; i < grants->count; i++) {
        const struct grant *grant = &grants->items[i];
        if (i + 1 == grants->count || grant[1].guid != grant->guid || grant[1].pkey != grant->pkey)
            grants->items[kept++] = *grant;
    }
    grants->count = kept;
}

void partitions_index(struct partitions *partitions)
{
    for (unsigned grantee = 0; grantee < GRANTEE_COUNT; grantee++)
        settle(&partitions->grants[grantee]);
    const grant_list *by_guid = &partitions->grants[GRANT_TO_GUID];
    for (size_t i = by_guid->count; i--;)
        guid_table_put(&partitions->first_grants, by_guid->items[i].guid, i);
}

bool policy_has_partition_file(const struct policy *policy)
{
    return policy->partitions->text != NULL;
}

const char *policy_displaced_partition(const struct policy *policy)
{
    return policy->partitions->displaced;
}

bool policy_has_found_partitions(const struct policy *policy)
{
    return policy->partitions->found != NULL;
}

size_t policy_partition_count(const struct policy *policy)
{
    return policy->partitions->list.count;
}

const struct partition *policy_partition(const struct policy *policy, size_t index)
{
    return &policy->partitions->list.items[index];
}

const struct partition *policy_find_partition(const struct policy *policy, uint16_t pkey)
{
    unsigned position = policy->partitions->positions[pkey & PKEY_BASE];
    return position ? policy_partition(policy, position - 1) : NULL;
}

/* The grants that reach one port: by its GUID, by its node's type, and as the SM's port. */
struct grant_runs {
    struct run {
        const struct grant *next;
        size_t count;
    } runs[3];
};

static struct run guid_run(const struct partitions *partitions, uint64_t guid)
{
    const grant_list *grants = &partitions->grants[GRANT_TO_GUID];
    uint64_t first;
    if (!guid || !guid_table_find(partitions->first_grants, guid, &first))
        return (struct run){0};
    size_t end = first;
    while (end < grants->count && grants->items[end].guid == guid)
        end++;
    return (struct run){grants->items + first, end - first};
}

enum membership partitions_named_membership(const struct partitions *partitions, uint64_t guid,
                                            uint16_t pkey)
{
    struct run run = guid_run(partitions, guid);
    for (size_t i = 0; i < run.count; i++)
        if (run.next[i].pkey == pkey)
            return run.next[i].membership;
    return MEMBER_NONE;
}

/* The grant that counts for the next partition, or NULL. */
static const struct grant *next_grant(struct grant_runs *all)
{
    const struct grant *best = NULL;
    for (struct run *run = all->runs; run < all->runs + ARRAY_SIZE(all->runs); run++) {
        if (!run->count)
            continue;
        if (!best ||
            (run->next->pkey == best->pkey ? run->next->sequence > best->sequence
                                           : table_rank(run->next->pkey) < table_rank(best->pkey)))
            best = run->next;
    }
    for (struct run *run = all->runs; best && run < all->runs + ARRAY_SIZE(all->runs); run++) {
        if (run->count && run->next->pkey == best->pkey) {
            run->next++;
            run->count--;
        }
    }
    return best;
}

void partitions_wanted_pkeys(const struct partitions *partitions, const struct map *map,
                             const struct endpoint *endpoint, struct wanted_pkeys *wanted)
{
    const grant_list *by_type =
        &partitions
             ->grants[endpoint->vport ? GRANT_TO_VIRTUAL_PORTS : map->types[endpoint->ref.node]];
    const grant_list *to_self = &partitions->grants[GRANT_TO_SELF];
    bool is_self = !endpoint->vport && port_ref_equal(endpoint->ref, map->local);
    struct grant_runs runs = {{
        guid_run(partitions, endpoint->holder),
        {by_type->items, by_type->count},
        {to_self->items, is_self ? to_self->count : 0},
    }};

    wanted->keys.count = 0;
    const struct grant *pin = NULL;
    size_t pin_index = 0, default_index = 0;
    for (const struct grant *grant; (grant = next_grant(&runs));) {
        unsigned membership = grant->membership;
        /* Every port must reach the SA, and the SA every port. */
        if (grant->pkey == DEFAULT_PKEY && membership < MEMBER_FULL)
            membership = is_self ? MEMBER_FULL : MEMBER_LIMITED;
        if (membership == MEMBER_LIMITED || (membership == MEMBER_BOTH && partitions->allow_both))
            VECTOR_PUSH(&wanted->keys, grant->pkey);
        if (membership & MEMBER_FULL)
            VECTOR_PUSH(&wanted->keys, grant->pkey | PKEY_FULL);
        if (grant->pkey == DEFAULT_PKEY)
            default_index = wanted->keys.count - 1;
        if (membership && grant->pinned && (!pin || grant->sequence > pin->sequence)) {
            pin = grant;
            pin_index = wanted->keys.count - 1;
        }
    }

    wanted->first_is_pinned = pin != NULL;
    uint16_t *keys = wanted->keys.items, first = keys[pin ? pin_index : default_index];
    memmove(keys + 1, keys, (pin ? pin_index : default_index) * sizeof *keys);
    keys[0] = first;
}

void policy_endpoint_pkeys(const struct policy *policy, const struct map *map,
                           const struct endpoint *endpoint, struct wanted_pkeys *wanted)
{
    partitions_wanted_pkeys(policy->partitions, map, endpoint, wanted);
}

void policy_wanted_pkeys(const struct policy *policy, const struct map *map,
                         struct port_ref endport, struct wanted_pkeys *wanted)
{
    struct endpoint endpoint = endpoint_at(map, endport);
    endpoint.ref = endport; /* one that is not in the subnet has the keys of its kind */
    policy_endpoint_pkeys(policy, map, &endpoint, wanted);
}
