#include "core/control/commands/partition/members.h"

#include <errno.h>
#include <string.h>

#include "core/base/text.h"
#include "core/control/values.h"

int find_partition(const struct policy *policy, const char *word, const struct partition **found,
                   struct error *error)
{
    *found = NULL;
    for (size_t i = 0; i < policy_partition_count(policy); i++) {
        const struct partition *partition = policy_partition(policy, i);
        if (strcmp(partition->name, word) != 0)
            continue;
        if (*found)
            return error_set(error, ENOTUNIQ,
                             "two partitions are named %s; give the P_Key, 0x%04x or 0x%04x", word,
                             (*found)->pkey, partition->pkey);
        *found = partition;
    }
    uint64_t pkey;
    if (!*found && text_number(word, UINT16_MAX, &pkey))
        *found = policy_find_partition(policy, pkey);
    if (*found)
        return 0;
    /* A name that is further off is another tenant's. */
    struct suggestion nearest = {.word = word};
    for (size_t i = 0; i < policy_partition_count(policy); i++)
        suggestion_offer(&nearest, policy_partition(policy, i)->name);
    if (suggestion_is_slip(&nearest))
        return error_set(error, ENOENT, "there is no partition '%s'; did you mean '%s'?", word,
                         nearest.best);
    return error_set(error, ENOENT, "there is no partition '%s'", word);
}

static enum membership membership_in(const uint16_t *keys, size_t count, uint16_t pkey)
{
    unsigned membership = MEMBER_NONE;
    for (size_t i = 0; i < count; i++)
        if ((keys[i] & PKEY_BASE) == pkey)
            membership |= keys[i] & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
    return membership;
}

static enum membership held_membership(const uint16_t *table, uint16_t pkey)
{
    return membership_in(table, shared_size(table) / sizeof *table, pkey);
}

enum membership wanted_membership(const struct map *map, const struct endpoint *endpoint,
                                  uint16_t pkey, struct wanted_pkeys *scratch)
{
    policy_endpoint_pkeys(map->policy, map, endpoint, scratch);
    return membership_in(scratch->keys.items, scratch->keys.count, pkey);
}

struct port_ref enforcing_switch_port(const struct map *map, struct port_ref endport)
{
    struct port_ref far = map_port(map, endport)->peer;
    const struct port *peer = map_port(map, far);
    bool enforces = peer && map_node(map, far.node)->type == NODE_SWITCH && peer->pkeys &&
                    map->policy->options.part_enforce != ENFORCE_OFF;
    return enforces ? far : port_ref(NO_NODE, 0);
}

const char *membership_shortfall(const struct map *map, const struct endpoint *endpoint,
                                 uint16_t pkey, enum membership wanted)
{
    const struct port *port = endpoint->port;
    if (endpoint->vport && endpoint->vport->fault == VPORT_DISAGREES)
        return vport_fault_text(VPORT_DISAGREES);
    if (!endpoint->pkeys || held_membership(endpoint->pkeys, pkey) != wanted)
        return port->exclusion   ? exclusion_text(port->exclusion)
               : endpoint->pkeys ? "its P_Key table is full"
                                 : "its P_Key table has not been read";
    const struct port *enforcer = map_port(map, enforcing_switch_port(map, endpoint->ref));
    return enforcer && wanted && !held_membership(enforcer->pkeys, pkey)
               ? "the P_Key table of its switch port is full, so the switch blocks this partition"
               : NULL;
}

json_t *json_pkey(uint16_t pkey)
{
    return json_text("0x%04x", pkey);
}
