/*
 * Alias GUIDs, found by their value or their port. Functions that take a const registry are for
 * readers too; the rest need its lock.
 */
#pragma once

#include "core/base/guid_table.h"
#include "sa/registry/registry.h"

struct alias_slot {
    uint64_t guid, port_guid;
    uint8_t index; /* in the port's GUIDInfo table; never 0 */
};

struct alias {
    rcu_table_node node;
    struct alias_slot slot;
    atomic_bool provisional;
    struct cds_list_head link;
};

struct aliases {
    struct registry registry;
    struct rcu_table by_guid;
    struct guid_table *changed; /* the ports to write, since the sweeper last asked */
    struct waker waker;
};

void aliases_init(struct aliases *aliases, struct waker waker);
/* It must be empty. */
void aliases_destroy(struct aliases *aliases);

struct alias *aliases_find(const struct aliases *aliases, uint64_t guid);
struct alias *aliases_at(const struct aliases *aliases, uint64_t port_guid, unsigned index);

/* The GUID and the index must both be free. */
void aliases_add(struct aliases *aliases, struct alias_slot slot, bool provisional);
void aliases_remove(struct aliases *aliases, struct alias *alias);
/* Has the sweeper compare the port's table with the registry. */
void aliases_touch_port(struct aliases *aliases, uint64_t port_guid);
void aliases_clear(struct aliases *aliases);
