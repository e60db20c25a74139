/* Hands the sweeper what has changed in the registries since it last wrote to the fabric. */
#include "sa/state.h"

void sa_take_changed_mlids(struct sa *sa, struct mlid_set *mlids)
{
    struct groups *groups = &sa->groups;
    registry_lock(&groups->registry);
    for (size_t i = 0; i < ARRAY_SIZE(mlids->words); i++) {
        mlids->words[i] |= groups->changed.words[i];
        groups->changed.words[i] = 0;
    }
    groups->any_changed = false;
    registry_unlock(&groups->registry);
}

void sa_list_mlid_ports(struct sa *sa, const struct map *map, unsigned mlid, port_refs *ports)
{
    ports->count = 0;
    rcu_enter();
    RCU_LIST_FOR_EACH(const struct group, group, groups_with_mlid(&sa->groups, mlid), with_mlid) {
        RCU_LIST_FOR_EACH(const struct membership, membership, &group->members, in_group) {
            struct port_ref ref = map_find_endpoint(map, membership->port_guid).ref;
            if (ref.node)
                VECTOR_PUSH(ports, ref);
        }
    }
    rcu_leave();
}

static void take_ports(struct registry *registry, struct guid_table **from, struct guid_table **to)
{
    registry_lock(registry);
    struct guid_table *taken = *from;
    *from = NULL;
    registry_unlock(registry);
    guid_table_add_keys(to, taken);
    shared_unref(taken);
}

void sa_take_changed_aliases(struct sa *sa, struct guid_table **ports)
{
    take_ports(&sa->aliases.registry, &sa->aliases.changed, ports);
}

void sa_take_reregistrations(struct sa *sa, struct guid_table **ports)
{
    take_ports(&sa->groups.registry, &sa->groups.reregistrations, ports);
}

void sa_read_port_guids(struct sa *sa, uint64_t port_guid, uint64_t *guids)
{
    memset(guids, 0, MAX_PORT_GUIDS * sizeof *guids);
    guids[0] = port_guid;
    rcu_enter();
    RCU_LIST_FOR_EACH(const struct alias, alias, registry_of_port(&sa->aliases.registry, port_guid),
                      link)
        guids[alias->slot.index] = alias->slot.guid;
    rcu_leave();
}
